// Two slow appliances behind a gated Deployment, one of which goes down and comes back.
import { describe, expect, it, onTestFinished } from 'vitest';
import { SLOW_APPLIANCE, startPeer } from '../support/appliances.ts';
import { deployment } from '../support/builders.ts';
import { startCluster } from '../support/cluster.ts';
import { site, startAgentOn } from '../support/estate.ts';
import { startKubelet } from '../support/kubelet.ts';
import { programsMissing } from '../support/programs.ts';
import { statusOf } from '../support/reports.ts';
import { startAppliance } from '../support/stage.ts';
import { poolOf } from '../support/tenants.ts';

describe.skipIf(programsMissing)('one of two appliances down', () => {
  it('stops neither the other nor a scale-up, and catches up on only what it missed', async () => {
    const cluster = await startCluster({ controllers: true });
    onTestFinished(() => cluster.stop());
    const { api } = cluster;
    const kubelet = await startKubelet(api);
    onTestFinished(() => kubelet.stop());
    await api.createAll(['shop', 'quiet'].flatMap((name) => site(name, { hub: 'shop' })));
    const steady = await startAppliance(SLOW_APPLIANCE);
    const flaky = await startPeer(steady, SLOW_APPLIANCE);
    const flags = ['--namespace=shop', '--readiness-gate', '--readiness-gate-timeout=6'];
    const agent = await startAgentOn(cluster, [...steady.args, ...flaky.args, ...flags]);

    async function scaleTo(replicas) {
      await api.apply(deployment('shop', 'web', { replicas, gate: true }));
      const isReady = async () => (await api.get('Deployment/shop/web')).status.readyReplicas === replicas;
      await agent.until(isReady, { intervalMs: 100 });
    }
    const sizes = () => [steady, flaky].map(({ addresses }) => addresses(poolOf('shop')).length);
    const areUp = async () => (await statusOf(agent)).appliances.map(({ up }) => up);

    await scaleTo(2);
    expect(sizes()).toEqual([2, 2]);

    flaky.appliance.inject('down', { times: Infinity });
    await scaleTo(4);
    expect(sizes()).toEqual([4, 2]);
    expect(await areUp()).toEqual([true, false]);
    expect((await agent.get('/readyz')).status).toBe(200);

    const [steadyPosts, flakyPosts] = [steady, flaky].map(({ appliance }) => appliance.posts.length);
    flaky.appliance.clearFaults();
    await flaky.holds(poolOf('shop'), [...kubelet.alive], 60_000);
    await agent.until(async () => (await areUp()).every(Boolean));
    expect(new Set(flaky.postedSince(flakyPosts).flat())).toEqual(new Set(['shop']));
    expect(steady.postedSince(steadyPosts)).toEqual([]);
  });
});
