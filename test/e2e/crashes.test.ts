// kill -9 of the agent in mid-post, and of a real API server in mid-churn: both converge and lose nothing.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { namespace, range } from '../support/builders.ts';
import { startCluster } from '../support/cluster.ts';
import { createTeam, runPodOf, startAgentOn } from '../support/estate.ts';
import { removePod } from '../support/kubelet.ts';
import { programsMissing } from '../support/programs.ts';
import { settled, warning } from '../support/reports.ts';
import { startAppliance } from '../support/stage.ts';
import { poolOf } from '../support/tenants.ts';

const TEAMS = ['one', 'two', 'three', 'quiet'];
const BUSY = TEAMS.slice(0, 3);
/** Each team has one pod that stays throughout. */
const addressOf = (name, pod = 0) => `10.${TEAMS.indexOf(name) + 1}.0.${pod + 1}`;
/** The controller manager backs off for up to half a minute after losing its server. */
const RECOVERY_MS = 120_000;

describe.skipIf(programsMissing)('after kill -9', () => {
  let cluster, api;

  beforeAll(async () => {
    cluster = await startCluster({ controllers: ['endpointslice'] });
    api = cluster.api;
    await api.create(namespace('hub'));
    for (const name of TEAMS) await createTeam(api, name, [addressOf(name)]);
  });
  afterAll(() => cluster?.stop());

  async function startSynced() {
    const bigip = await startAppliance();
    const start = () => startAgentOn(cluster, [...bigip.args, '--namespace=hub', '--delete-delay=0']);
    async function converged() {
      for (const name of TEAMS) {
        // A deletion is two writes, so a server that is killed between them leaves the pod terminating.
        const pods = (await api.list('Pod', { namespace: name })).filter(({ metadata }) => !metadata.deletionTimestamp);
        const running = pods.flatMap(({ status }) => status.podIP ?? []);
        await bigip.holds(poolOf(name), running, RECOVERY_MS);
      }
    }
    const agent = await start();
    await converged();
    await settled(agent);
    const lost = [];
    bigip.appliance.onApply((name) => bigip.addresses(poolOf(name)).includes(addressOf(name)) || lost.push(name));
    const posts = bigip.appliance.posts.length;
    return { ...bigip, agent, start, converged, lost, posted: () => bigip.postedSince(posts).flat() };
  }

  it('of the agent in mid-post, its successor undoes a post that lands late and is out of date', async () => {
    const { agent, appliance, start, holds, converged, lost, posted } = await startSynced();
    appliance.options.requestMs = 5000;
    const shortLived = await runPodOf(api, 'one', addressOf('one', 1));
    await agent.until(() => appliance.busy);
    await agent.kill();
    appliance.options.requestMs = 0;

    const landed = holds(poolOf('one'), [addressOf('one'), addressOf('one', 1)]);
    await removePod(api, shortLived);
    await Promise.all([start(), landed]);
    await converged();
    expect(lost).toEqual([]);
    expect(new Set(posted())).toEqual(new Set(['one']));
  });

  it('of the API server in mid-churn, the same agent catches up', { timeout: 300_000 }, async () => {
    const { agent, appliance, converged, lost, posted } = await startSynced();
    const churn = async (name) => {
      let previous;
      for (const index of range(200)) {
        const next = await runPodOf(api, name, addressOf(name, index + 10));
        if (previous) await removePod(api, previous);
        previous = next;
      }
    };
    const churning = Promise.allSettled(BUSY.map(churn));
    await agent.until(() => BUSY.every((name) => posted().includes(name)));
    await cluster.killApiServer();
    expect((await churning).map(({ status }) => status)).toEqual(BUSY.map(() => 'rejected'));
    await warning(agent, 'ApiServerUnavailable');
    expect((await agent.get('/healthz')).status).toBe(200);

    await cluster.startApiServer();
    for (const name of BUSY) await runPodOf(api, name, addressOf(name, 250));
    await converged();
    await agent.until(async () => (await agent.get('/status')).json.problems.length === 0, { timeoutMs: RECOVERY_MS });
    expect(lost).toEqual([]);
    expect(posted()).not.toContain('quiet');
    expect(appliance.tenants()).toEqual(TEAMS.toSorted());
  });
});
