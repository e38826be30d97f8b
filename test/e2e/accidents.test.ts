// Accidents to Services and nodes, as the real controllers play them out. Each hold must have its Event.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { declaration, namespace, node, range, service, tenant } from '../support/builders.ts';
import { startCluster } from '../support/cluster.ts';
import { createTeam, ENDPOINT_CONTROLLERS, runPodOf, startAgentOn } from '../support/estate.ts';
import { removePod, runPod, setPodReady } from '../support/kubelet.ts';
import { programsMissing } from '../support/programs.ts';
import { statusOf } from '../support/reports.ts';
import { startAppliance } from '../support/stage.ts';
import { hubOf, onNodePort, pods, poolOf, serviceOf } from '../support/tenants.ts';
import { until } from '../support/wait.ts';

const SOURCES = { endpointslices: 'EndpointSlice', endpoints: 'Endpoints' };
const HEARTBEAT_MS = 500;

describe.skipIf(programsMissing)('with the real controllers', () => {
  let cluster, api;

  beforeAll(async () => {
    cluster = await startCluster({
      controllers: [...ENDPOINT_CONTROLLERS, 'garbagecollector', 'nodelifecycle'],
      controllerFlags: {
        'node-monitor-period': '250ms',
        'node-monitor-grace-period': '4s',
        'node-startup-grace-period': '1h',
      },
    });
    api = cluster.api;
    // Pods run here unless a test says otherwise. A node that has never reported needs no heartbeat.
    await api.create({ ...node('node-1'), status: {} });
  });
  afterAll(() => cluster?.stop());

  /** An agent with an appliance of its own, which notes each member that it loses as `pool address`. */
  async function startSite(hub, flags, finished) {
    const bigip = await startAppliance({}, finished);
    const lost = [];
    let present = [];
    bigip.appliance.onApply(() => {
      const pools = Object.entries(bigip.appliance.pools());
      const now = pools.flatMap(([pool, members]) => members.map(({ address }) => `${pool} ${address}`));
      lost.push(...present.filter((member) => !now.includes(member)));
      present = now;
    });
    const start = () => startAgentOn(cluster, [...bigip.args, `--namespace=${hub}`, ...flags], { finished });
    let agent = await start();
    const reasons = async () => (await statusOf(agent)).problems.map(({ reason }) => reason);
    return {
      ...bigip,
      lost,
      reports: (reason) => agent.until(async () => (await reasons()).includes(reason), { label: reason }),
      untroubled: () => agent.until(async () => (await reasons()).length === 0, { label: 'every problem to clear' }),
      async restart() {
        await agent.stop();
        agent = await start();
        await agent.ready();
      },
    };
  }

  function eventOn(target, reason) {
    const [kind, namespace, name] = target.split('/');
    const fieldSelector = `involvedObject.kind=${kind},involvedObject.name=${name},reason=${reason}`;
    return until(async () => (await api.list('Event', { namespace, fieldSelector }))[0], {
      label: `the Event ${reason} on ${target}`,
      intervalMs: 100,
    });
  }

  describe.concurrent.for(Object.keys(SOURCES))('and %s, a pool keeps its pods when', (source) => {
    /** A team with two pods, whose ConfigMap lies in its own namespace. */
    async function startTeam(what, { onTestFinished }, { deleteDelay = 60, before = [] } = {}) {
      const name = `${what}-${source}`;
      const addresses = pods(name, 4);
      await api.createAll([namespace(name), ...before.map((each) => service(name, each))]);
      await api.createAll([hubOf(name, undefined, { hub: name }), serviceOf(name)]);
      const running = await Promise.all(addresses.slice(0, 2).map((address) => runPodOf(api, name, address)));
      const flags = [`--endpoint-source=${source}`, `--delete-delay=${deleteDelay}`];
      const site = await startSite(name, flags, onTestFinished);
      await site.holds(poolOf(name), addresses.slice(0, 2));
      const lists = () => api.list(SOURCES[source], { namespace: name });
      return { ...site, name, addresses, running, lists, pool: poolOf(name), hub: `ConfigMap/${name}/${name}` };
    }

    it('its Service is deleted and created again, but not one that dies meanwhile', async (context) => {
      const { name, pool, hub, addresses, running, lists, holds, lost, untroubled } = await startTeam('gap', context);
      await api.delete(`Service/${name}/web`);
      await until(async () => (await lists()).length === 0, { label: 'the endpoints to be collected' });
      await eventOn(hub, 'MembersKept');
      expect(lost).toEqual([]);
      await removePod(api, running[0]);
      await holds(pool, [addresses[1]]);

      await api.create(serviceOf(name));
      await runPodOf(api, name, addresses[2]);
      await holds(pool, addresses.slice(1, 3));
      await untroubled();
      expect(lost).toEqual([`${pool} ${addresses[0]}`]);
    });

    it('its endpoints are deleted, but not when it is scaled to zero', async (context) => {
      const { name, pool, addresses, running, lists, holds, lost } = await startTeam('lists', context);
      await Promise.all((await lists()).map((list) => api.delete(list)));
      running.push(await runPodOf(api, name, addresses[2]));
      await holds(pool, addresses.slice(0, 3));
      expect(lost).toEqual([]);
      await Promise.all(running.map((pod) => removePod(api, pod)));
      await holds(pool, []);
    });

    it('its Service is labelled for a pool that is yet to be declared', async (context) => {
      const { name, pool, addresses, holds, lost, restart } = await startTeam('label', context, { deleteDelay: 0 });
      await api.patch(`Service/${name}/web`, serviceOf(name, { pool: 'next' }));
      await eventOn(`Service/${name}/web`, 'ServiceRelabelled');
      await restart();
      await runPodOf(api, name, addresses[2]);
      await holds(pool, addresses.slice(0, 3));
      expect(lost).toEqual([]);

      const renamed = hubOf(name, declaration(tenant(name, { pools: ['next'] })), { hub: name });
      await api.patch(renamed, { data: renamed.data });
      await holds(poolOf(name, 'next'), addresses.slice(0, 3));
    });

    it('an older Service gains its labels, until it has none that is ready', async (context) => {
      const team = await startTeam('rival', context, { deleteDelay: 1, before: ['older'] });
      const { name, pool, addresses, running, holds, lost } = team;
      await runPod(api, name, 'theirs', { app: 'older', address: addresses[3] });
      await api.patch(`Service/${name}/older`, service(name, 'older', { tenant: name }));
      for (const each of ['older', 'web']) await eventOn(`Service/${name}/${each}`, 'ServiceClash');
      await team.restart();
      running.push(await runPodOf(api, name, addresses[2]));
      await holds(pool, addresses.slice(0, 3));
      expect(lost).toEqual([]);

      await Promise.all(running.map((pod) => setPodReady(api, pod, false)));
      await holds(pool, [addresses[3]]);
    });

    it('its Service is created again beside a copy without pods', async (context) => {
      const { name, pool, hub, addresses, holds, lost } = await startTeam('copy', context);
      await api.create(service(name, 'copy', { tenant: name }));
      await api.delete(`Service/${name}/web`);
      await eventOn(hub, 'MembersKept');
      await api.create(serviceOf(name));
      await runPodOf(api, name, addresses[2]);
      await holds(pool, addresses.slice(0, 3));
      expect(lost).toEqual([]);
    });
  });

  /** Stands in for the kubelets of these nodes. Those in the returned set report that they are Ready. */
  function startHeartbeats(names) {
    const reporting = new Set(names);
    const since = new Map();
    const beat = (name) => {
      if (!reporting.has(name)) return since.delete(name);
      const now = new Date().toISOString();
      if (!since.has(name)) since.set(name, now);
      const ready = { type: 'Ready', status: 'True', lastHeartbeatTime: now, lastTransitionTime: since.get(name) };
      return api.patchStatus(`Node/${name}`, { conditions: [ready] });
    };
    let stopped = false;
    const loop = (async () => {
      while (!stopped) await Promise.all([...names.map(beat), sleep(HEARTBEAT_MS)]);
    })();
    onTestFinished(() => ((stopped = true), loop));
    return reporting;
  }

  it('one silent node leaves with its pod, all stay when most are silent, and the recovery costs none', async () => {
    const names = range(4).map((index) => `worker-${index}`);
    const [nodes, addresses] = [names.map((_, index) => `192.0.2.${10 + index}`), pods('pods', 4)];
    await api.createAll([namespace('hub'), ...names.map((name, index) => node(name, { address: nodes[index] }))]);
    const reporting = startHeartbeats(names);
    await createTeam(api, 'nodes', [], { service: serviceOf('nodes', onNodePort()) });
    await createTeam(api, 'pods', []);
    const running = await Promise.all(names.map((nodeName, at) => runPodOf(api, 'pods', addresses[at], { nodeName })));
    const sites = await Promise.all(
      Object.keys(SOURCES).map((each) => startSite('hub', [`--endpoint-source=${each}`])),
    );
    const everywhere = (act) => Promise.all(sites.map(act));
    const holdFrom = (first) =>
      everywhere(async ({ holds }) => {
        await holds(poolOf('nodes'), nodes.slice(first));
        await holds(poolOf('pods'), addresses.slice(first));
      });
    const statusesOf = async (kind, options) =>
      (await api.list(kind, options)).flatMap(
        ({ status }) => status.conditions?.find(({ type }) => type === 'Ready')?.status ?? [],
      );
    const allAre = (status, ...list) =>
      until(async () => (await statusesOf(...list)).every((each) => each === status), { intervalMs: 100 });
    await holdFrom(0);

    reporting.delete(names[0]);
    await holdFrom(1);

    reporting.clear();
    await allAre('Unknown', 'Node');
    await allAre('False', 'Pod', { namespace: 'pods' });
    for (const name of ['nodes', 'pods']) await eventOn(`ConfigMap/hub/${name}`, 'NodesUnknown');
    await holdFrom(0);

    // Kubelets report on their nodes first, and on their pods a little later.
    for (const { lost } of sites) lost.length = 0;
    for (const name of names) reporting.add(name);
    await allAre('True', 'Node');
    await everywhere(({ restart }) => restart());
    await everywhere(({ reports }) => reports('NodesUnknown'));
    await Promise.all(running.map((pod) => setPodReady(api, pod, true)));
    await everywhere(({ untroubled }) => untroubled());
    await holdFrom(0);
    expect(sites.map(({ lost }) => lost)).toEqual([[], []]);
  });
});
