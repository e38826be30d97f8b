// Two replicas on a real Lease: the leader ends in mid-post while pods come and go.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { SLOW_APPLIANCE } from '../support/appliances.ts';
import { podAddress } from '../support/builders.ts';
import { startCluster } from '../support/cluster.ts';
import { site, startAgentOn } from '../support/estate.ts';
import { removePod, runPod } from '../support/kubelet.ts';
import { startReplicas } from '../support/launch.ts';
import { programsMissing } from '../support/programs.ts';
import { startAppliance } from '../support/stage.ts';
import { poolOf } from '../support/tenants.ts';

const CHURN_PAUSE_MS = 300;

/** Replaces the one pod of a namespace again and again. The returned function stops, and gives the last address. */
function churn(api, namespace) {
  const stop = new AbortController();
  const last = (async () => {
    for (let index = 1; ; index++) {
      await runPod(api, namespace, `web-${index}`, { app: 'web', address: podAddress(index) });
      await removePod(api, `Pod/${namespace}/web-${index - 1}`);
      if (stop.signal.aborted) return podAddress(index);
      await sleep(CHURN_PAUSE_MS);
    }
  })();
  const end = () => {
    stop.abort();
    return last;
  };
  onTestFinished(end);
  return end;
}

describe.skipIf(programsMissing)('the standby', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ controllers: true });
  });
  afterAll(() => cluster?.stop());

  it.each([
    { end: 'kill', withinMs: 20_000, code: null },
    { end: 'stop', withinMs: 3000, code: 0 },
  ])('posts only what changed, alone, within $withinMs ms of a $end', async ({ end, withinMs, code }) => {
    const { api } = cluster;
    const [busy, quiet] = [`${end}-busy`, `${end}-quiet`];
    await api.createAll([busy, quiet].flatMap((name) => site(name, { hub: busy })));
    await runPod(api, quiet, 'web', { app: 'web', address: podAddress(0) });
    const { appliance, args, holds } = await startAppliance(SLOW_APPLIANCE);
    const start = (flags) => startAgentOn(cluster, [...args, `--namespace=${busy}`, ...flags]);
    const { leader, standby } = await startReplicas(start, [], busy);
    await holds(poolOf(quiet), [podAddress(0)]);
    await leader.until(() => appliance.storedTenants().length === 2 && !appliance.busy);
    const settled = appliance.posts.length;

    const stopChurn = churn(api, busy);
    await leader.until(() => appliance.posts.length > settled && appliance.busy);
    const endedAt = performance.now();
    expect(await leader[end]()).toBe(code);
    const isSuccessors = ({ token }) => token !== appliance.posts[0].token;
    const first = await standby.until(() => appliance.posts.find(isSuccessors));
    await holds(poolOf(busy), [await stopChurn()]);

    expect(first.startedAt).toBeGreaterThan(endedAt);
    expect(first.startedAt - endedAt).toBeLessThan(withinMs);
    const predecessors = appliance.posts.filter((post) => !isSuccessors(post));
    expect(Math.max(...predecessors.map(({ endedAt }) => endedAt))).toBeLessThan(first.startedAt);
    for (const { results } of appliance.posts.slice(settled)) {
      expect(results).toMatchObject([{ tenant: busy, message: 'success' }]);
    }
    expect((await api.get(`Lease/${busy}/hubsync`)).spec.leaseTransitions).toBe(1);
  });
});
