// A rolling update by the real controllers, against a slow appliance, with and without the settings of docs/rollouts.md.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { SLOW_APPLIANCE, statesOf } from '../support/appliances.ts';
import { deployment, namespace } from '../support/builders.ts';
import { startCluster } from '../support/cluster.ts';
import { startAgentOn } from '../support/estate.ts';
import { startKubelet } from '../support/kubelet.ts';
import { programsMissing } from '../support/programs.ts';
import { gateOf } from '../support/reports.ts';
import { startAppliance } from '../support/stage.ts';
import { hubOf, poolOf, serviceOf, withPool } from '../support/tenants.ts';

const REPLICAS = 10;
/** As documented: three posts and a margin of 4 s. */
const PRE_STOP_SECONDS = (3 * SLOW_APPLIANCE.requestMs) / 1000 + 4;
/** Its posts take 5 s, with their tenant, and it turns direct updates away during a script or a save. */
const SLOWER_APPLIANCE = { requestMs: 3000, tenantMs: 2000, saveMs: 2000, restMs: 20 };
const SHORT_PRE_STOP_SECONDS = 4;
const EMPTY = 'no live enabled member';
const DEAD = 'a dead pod is enabled';

describe.skipIf(programsMissing)('a rolling update of ten replicas', () => {
  let cluster;
  let kubelet;
  beforeAll(async () => {
    cluster = await startCluster({ controllers: true });
    kubelet = await startKubelet(cluster.api);
  });
  afterAll(async () => {
    await kubelet?.stop();
    await cluster?.stop();
  });

  /** Runs the first version, and from then on notes every hole, at each change of the pool and of the live pods. */
  async function deploy(name, { flags, maxSurge, template, costs = SLOW_APPLIANCE, ...podOptions }, finished) {
    const { api } = cluster;
    const { appliance, args, addresses } = await startAppliance(costs, finished);
    await api.createAll([namespace(name), hubOf(name, template, { hub: name }), serviceOf(name)]);
    const agent = await startAgentOn(cluster, [...args, `--namespace=${name}`, ...flags], { finished });
    const pods = () => api.list('Pod', { namespace: name });

    async function rollTo(image) {
      const rollingUpdate = { maxSurge, maxUnavailable: 0 };
      await api.apply(deployment(name, 'web', { replicas: REPLICAS, rollingUpdate, image, ...podOptions }));
      const isDone = async () => {
        const all = await pods();
        const members = addresses(poolOf(name));
        const serves = ({ spec, status }) =>
          spec.containers[0].image === image &&
          members.includes(status.podIP) &&
          status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
        return all.length === REPLICAS && members.length === REPLICAS && all.every(serves);
      };
      await agent.until(isDone, { label: `the rollout of ${image}`, timeoutMs: 90_000, intervalMs: 250 });
    }
    await rollTo('app:1');

    const holes = new Set();
    const states = new Set();
    const deaths = [];
    function check() {
      const members = appliance.members(poolOf(name));
      const enabled = members.filter(({ adminState }) => adminState === 'enable');
      const live = enabled.filter(({ address }) => kubelet.alive.has(address));
      if (live.length === 0) holes.add(EMPTY);
      if (live.length < enabled.length) holes.add(DEAD);
      for (const { adminState } of members) states.add(adminState);
    }
    appliance.onApply(check);
    kubelet.on('change', (pod) => {
      if (pod.namespace !== name) return;
      if (!pod.alive) deaths.push(pod.address);
      check();
    });
    return { agent, appliance, rollTo, pods, holes, states, deaths };
  }

  it('has both holes without the gate and a preStop time', async ({ onTestFinished }) => {
    const { rollTo, holes } = await deploy('control', { flags: [], maxSurge: '100%' }, onTestFinished);
    // On a busy machine the controllers may take longer than a post, and so hide the worse hole once.
    for (let version = 2; version < 7 && !holes.has(EMPTY); version++) await rollTo(`app:${version}`);
    expect([...holes].sort()).toEqual([DEAD, EMPTY]);
  });

  const DRAIN = '--pod-graceful-shutdown';
  it.concurrent.for([
    { name: 'at-once', maxSurge: '100%', flags: [] },
    { name: 'in-waves', maxSurge: '25%', flags: [DRAIN] },
    { name: 'from-endpoints', maxSurge: '25%', flags: [DRAIN, '--endpoint-source=endpoints'] },
  ])('has no hole with them: $name', async ({ name, maxSurge, flags }, { expect, onTestFinished }) => {
    const settings = { maxSurge, flags: ['--readiness-gate', ...flags], gate: true, preStopSeconds: PRE_STOP_SECONDS };
    const { rollTo, pods, holes, states, deaths } = await deploy(name, settings, onTestFinished);
    await rollTo('app:2');

    expect([...holes]).toEqual([]);
    expect(deaths).toHaveLength(REPLICAS);
    expect(states.has('disable')).toBe(flags.includes(DRAIN));
    expect((await pods()).map((pod) => gateOf(pod).reason)).toEqual(Array(REPLICAS).fill('Confirmed'));
  });

  it.concurrent.for([
    { name: 'direct', expected: [] },
    { name: 'as3', expected: [DEAD] },
  ])('with a preStop time shorter than a post, by $name, has the holes $expected', async (row, context) => {
    const { name, expected } = row;
    const { expect, onTestFinished } = context;
    const flags = ['--readiness-gate', DRAIN, `--member-updates=${name}`];
    const settings = { flags, gate: true, preStopSeconds: SHORT_PRE_STOP_SECONDS, costs: SLOWER_APPLIANCE };
    // By AS3 every wave takes several posts, and one wave is enough to show the hole.
    const maxSurge = name === 'direct' ? '25%' : '100%';
    const { appliance, rollTo, pods, holes, deaths } = await deploy(name, { ...settings, maxSurge }, onTestFinished);
    const posts = appliance.posts.length;
    await rollTo('app:2');

    expect([...holes]).toEqual(expected);
    expect(deaths).toHaveLength(REPLICAS);
    expect(appliance.posts.length > posts).toBe(name === 'as3');
    expect((await pods()).map((pod) => gateOf(pod).reason)).toEqual(Array(REPLICAS).fill('Confirmed'));
  });

  it.concurrent('stops while the appliance cannot reach the new pods, and then finishes', async (context) => {
    const { expect, onTestFinished } = context;
    const name = 'no-route';
    const template = withPool(name, { monitors: ['http'] });
    const settings = { maxSurge: '100%', flags: ['--readiness-gate'], gate: true, template, costs: { monitorMs: 500 } };
    const { agent, appliance, rollTo, pods, deaths } = await deploy(name, settings, onTestFinished);
    const old = statesOf(appliance, poolOf(name));
    const cutOff = (pod) => pod.namespace === name && pod.alive && appliance.unreachable.add(pod.address);
    kubelet.on('change', cutOff);

    async function expectStall() {
      const newPods = async () => (await pods()).filter(({ spec }) => spec.containers[0].image === 'app:2');
      const allJudged = async () =>
        (await newPods()).filter((pod) => pod.status.podIP && gateOf(pod)).length === REPLICAS;
      await agent.until(allJudged, { label: 'a condition on every new pod', intervalMs: 250 });
      const why = /monitor of pool \/no-route\/app\/pool0 .* marked the pod down \(\/Common\/http: /;
      const closed = { status: 'False', reason: 'Waiting', message: expect.stringMatching(why) };
      expect((await newPods()).map(gateOf)).toMatchObject(Array(REPLICAS).fill(closed));
      expect(deaths).toEqual([]);
      expect(Object.values(old)).toEqual(Array(REPLICAS).fill('enable'));
      expect(statesOf(appliance, poolOf(name))).toMatchObject(old);

      kubelet.off('change', cutOff);
      appliance.unreachable.clear();
    }
    await Promise.all([rollTo('app:2'), expectStall()]);

    expect(deaths.sort()).toEqual(Object.keys(old).sort());
    expect((await pods()).map((pod) => gateOf(pod).reason)).toEqual(Array(REPLICAS).fill('Confirmed'));
  });
});
