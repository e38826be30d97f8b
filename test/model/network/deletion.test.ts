// When an entry goes, when it stays, and whose it must be.
import { describe, expect, it, onTestFinished } from 'vitest';
import { blockAffinity, endpoints, pod, range, service } from '../../support/builders.ts';
import { leftByCis } from '../../support/tenants.ts';
import { call } from '../../unit/sim/support.ts';
import { MemoryApi } from '../memory-api.ts';
import { startRig } from '../rig.ts';
import { MINUTE, own, wait } from '../scene.ts';
import {
  addRoute,
  cisRoute,
  FLANNEL,
  flannelAnnotations,
  macOf,
  onItsNode,
  optionsFor,
  podsOf,
  RECORDS,
  ROUTES,
  routeTo,
  SHOP,
  startNetwork,
  worker,
  workers,
} from './world.ts';

const unresolved = { podCIDR: undefined, annotations: {} };

describe.each([
  ['routes', ROUTES, (scene) => scene.routes()],
  ['a flannel tunnel', FLANNEL, (scene) => scene.records()],
])('with %s', (_, flags, entriesOf) => {
  it.each([
    ['a restart', (scene) => scene.restart()],
    [
      'a restart while the nodes cannot be listed',
      async (scene) => {
        scene.api.fault = (_, { kind }) => (kind === 'Node' ? 500 : undefined);
        scene.restart();
        await wait(20 * MINUTE);
        scene.api.fault = () => undefined;
      },
    ],
    [
      'a restart while the endpoints cannot be listed',
      (scene) => {
        scene.api.fault = (_, { kind }) => (kind === 'EndpointSlice' ? 500 : undefined);
        scene.restart();
      },
    ],
    [
      'an outage of the API server, just after a node was deleted that is back by its end',
      async (scene) => {
        scene.removeNode(3);
        await wait(1000);
        scene.api.fault = () => 0;
        scene.api.cutWatches();
        await wait(20 * MINUTE);
        scene.put(worker(3));
        scene.api.fault = () => undefined;
      },
    ],
    [
      'a node that turns unready, loses its annotations and registers again',
      async (scene) => {
        for (const options of [{ ready: false }, {}, unresolved, {}]) {
          scene.put(worker(1, options), worker(3, options));
          await wait(15 * MINUTE);
        }
        scene.removeNode(1, 3);
        await wait(5000);
        scene.put(worker(1), worker(3));
      },
    ],
    [
      'a restart while nodes lack their annotations',
      async (scene) => {
        scene.put(worker(1, unresolved), worker(3, unresolved));
        scene.restart();
        await wait(20 * MINUTE);
        scene.put(worker(1), worker(3));
      },
    ],
  ])('nothing is written for %s', async (_, disturb) => {
    const scene = await startNetwork(flags);
    const before = scene.writes();
    await disturb(scene);
    await wait(20 * MINUTE);
    expect(scene.writes()).toEqual(before);
    expect([entriesOf(scene).length, scene.members()]).toEqual([3, SHOP]);
  });

  it("a deleted node's entry goes after the delay, and not before its pods", async () => {
    const scene = await startNetwork(flags);
    scene.removeNode(2, 3);
    await wait(9000);
    expect(entriesOf(scene)).toHaveLength(3);
    await wait(5 * MINUTE);
    expect(entriesOf(scene)).toHaveLength(2);
    scene.put(podsOf('shop', [SHOP[0]]));
    await wait(20_000);
    expect([entriesOf(scene).length, scene.reasons()]).toEqual([1, []]);
  });

  it.each([
    [5, 20, false],
    [6, 20, true],
    [10, 100, false],
    [3, 3, true],
  ])('when %i of %i nodes vanish together, held is %s', async (count, all, held) => {
    const scene = await startNetwork(flags, { nodes: workers(all), objects: [podsOf('shop', [])] });
    const gone = range(count).map((index) => index + 1);
    scene.removeNode(...gone);
    await wait(30 * MINUTE);
    expect(entriesOf(scene)).toHaveLength(held ? all : all - count);
    expect(scene.said('NetworkHeld').includes('delete the entries by hand')).toBe(held);
    scene.put(...gone.map((n) => worker(n)));
    await wait(5000);
    expect([entriesOf(scene).length, scene.said('NetworkHeld')]).toEqual([all, '']);
  });

  it('the entry of a node that went while no agent ran is reported and left', async () => {
    const scene = await startNetwork(flags);
    scene.restart();
    scene.removeNode(3);
    await wait(30 * MINUTE);
    expect(entriesOf(scene)).toHaveLength(3);
    expect(scene.said('NetworkLeftover')).toMatch(/192\.0\.2\.3 is left as it is.*delete it if its node is gone/);
  });

  it('two clusters with the same flags and node names leave each other alone', async () => {
    const scene = await startNetwork(flags);
    const api = new MemoryApi();
    const named = (n) => ({ ...worker(n), metadata: { ...worker(n).metadata, name: `node${n - 10}` } });
    const pods = podsOf('blog', [{ address: '10.244.11.5', nodeName: 'node1' }]);
    for (const each of [own('blog'), service('blog', 'web', { tenant: 'blog' }), pods, named(11), named(12)]) {
      api.store.put(each);
    }
    const other = startRig({
      api,
      appliances: scene.appliances,
      options: optionsFor({ ...flags, 'owner-id': 'them' }),
    });
    onTestFinished(other.crash);
    await wait(30 * MINUTE);
    expect(scene.writes().filter((line) => !line.startsWith('POST'))).toEqual([]);
    expect([entriesOf(scene).length, scene.members('blog')]).toEqual([5, ['10.244.11.5']]);
    api.store.remove('Node', undefined, 'node2');
    await wait(MINUTE);
    expect(
      entriesOf(scene)
        .map((line) => /192\.0\.2\.(\d+)/.exec(line)[1])
        .sort(),
    ).toEqual(['1', '11', '2', '3']);
  });
});

describe('a route', () => {
  it('stays while any member lies in its network', async () => {
    const scene = await startNetwork(ROUTES);
    scene.appliance.inject({ name: 'tenant-failed', tenant: 'shop' }, { times: Infinity });
    scene.removeNode(2);
    scene.put(podsOf('shop', [SHOP[0]]));
    await wait(5 * MINUTE);
    expect([scene.members(), scene.routes()]).toEqual([SHOP, [1, 2, 3].map(routeTo)]);
    scene.appliance.clearFaults();
    await wait(20 * MINUTE);
    expect(scene.routes()).toEqual([1, 3].map(routeTo));
  });

  it("follows its node's address in one call, and stays as it was if the device refuses", async () => {
    const scene = await startNetwork(ROUTES, { device: ({ net }) => (net.subnets = ['192.0.2.0/24']) });
    const calls = scene.record();
    scene.put(worker(1, { address: '192.0.2.101' }));
    await wait(1000);
    expect(calls()).toEqual(['PATCH route/~k8s~k8s-node1-192.0.2.1']);
    scene.put(worker(1, { address: '203.0.113.1' }));
    await wait(30 * MINUTE);
    expect(scene.routes()).toContain('10.244.1.0/24 192.0.2.101');
  });

  it('is made at once for a node that is back with another network, and the old one goes after its pods', async () => {
    const scene = await startNetwork(ROUTES);
    scene.put(worker(2, { podCIDR: '10.244.9.0/24' }));
    await wait(MINUTE);
    expect(scene.routes()).toEqual([...[1, 2, 3].map(routeTo), '10.244.9.0/24 192.0.2.2']);
    scene.put(podsOf('shop', [SHOP[0]]));
    await wait(MINUTE);
    expect(scene.routes()).toEqual([...[1, 3].map(routeTo), '10.244.9.0/24 192.0.2.2']);
  });

  it('stays while a pod in its network terminates, although its node has another network by now', async () => {
    const scene = await startNetwork(ROUTES);
    scene.put(
      worker(2, { podCIDR: '10.244.9.0/24' }),
      podsOf('shop', [SHOP[0], { address: SHOP[1], terminating: true }]),
    );
    await wait(5 * MINUTE);
    expect([scene.members(), scene.routes().includes(routeTo(2))]).toEqual([[SHOP[0]], true]);
  });

  it("stays when all of Calico's blocks vanish together", async () => {
    const scene = await startNetwork(
      { ...ROUTES, 'orchestration-cni': 'calico-k8s' },
      {
        nodes: workers(3, (n) => ({ annotations: { 'projectcalico.org/IPv4Address': `192.0.2.${n}/24` } })),
        objects: [podsOf('shop', []), ...[1, 2, 3].map((n) => blockAffinity(`node${n}`, `172.20.${n}.0/26`))],
      },
    );
    for (const n of [1, 2, 3]) scene.api.store.remove('BlockAffinity', undefined, `node${n}-172-20-${n}-0-26`);
    await wait(30 * MINUTE);
    expect([scene.routes().length, scene.reasons().includes('NetworkHeld')]).toEqual([3, true]);
  });

  it('made by hand serves its node, and outlives it', async () => {
    const scene = await startNetwork(ROUTES, { device: (each) => addRoute(each, cisRoute(3, { name: 'mine' })) });
    scene.removeNode(3);
    await wait(30 * MINUTE);
    expect([scene.writes(), scene.reasons()]).toEqual([['POST route', 'POST route'], []]);
  });

  it("of another cluster for the same network is not taken, and no traffic is sent to that cluster's pods", async () => {
    const theirs = cisRoute(2, { name: 'k8s-node2-192.0.2.202', gw: '192.0.2.202' });
    const scene = await startNetwork(ROUTES, {
      device: (appliance) => {
        addRoute(appliance, theirs);
        appliance.declare(leftByCis('blog', ['10.244.2.9']));
      },
    });
    await wait(30 * MINUTE);
    expect(scene.routes()).toContain('10.244.2.0/24 192.0.2.202');
    expect(scene.members()).toEqual([SHOP[0]]);
    expect(scene.said('NetworkFailed')).toMatch(/10\.244\.2\.0\/24 via 192\.0\.2\.2 .*different pod networks/);
  });

  it('that is no longer needed and leads to one of the nodes goes after ten minutes, unless it has another description', async () => {
    const scene = await startNetwork(ROUTES, {
      device: (appliance) => {
        addRoute(appliance, cisRoute(1, { name: 'k8s-old', network: '10.9.0.0/24' }));
        addRoute(appliance, cisRoute(1, { name: 'k8s-theirs', network: '10.9.1.0/24', description: 'other_bigip' }));
      },
    });
    await wait(9 * MINUTE);
    expect(scene.routes()).toHaveLength(5);
    await wait(2 * MINUTE);
    expect(scene.routes()).toEqual([...[1, 2, 3].map(routeTo), '10.9.1.0/24 192.0.2.1']);
    expect(scene.reasons()).toEqual([]);
  });
});

describe('an ARP entry', () => {
  const [FIRST, SECOND] = SHOP.map((address, index) => `${address} ${macOf(index + 1)}`);

  it('stays while its pod terminates, after the member has gone', async () => {
    const scene = await startNetwork(FLANNEL);
    scene.put(podsOf('shop', [SHOP[0], { address: SHOP[1], terminating: true }]));
    await wait(20 * MINUTE);
    expect([scene.members(), scene.arp()]).toEqual([[SHOP[0]], [FIRST, SECOND]]);
    scene.put(podsOf('shop', [SHOP[0]]));
    await wait(12_000);
    expect(scene.arp()).toEqual([FIRST]);
  });

  it('does so with v1 Endpoints too, which drop such a pod at once, and across a restart', async () => {
    const listing = (addresses) => endpoints('shop', 'web', addresses.map(onItsNode));
    const scene = await startNetwork({ ...FLANNEL, 'endpoint-source': 'endpoints' }, { objects: [listing(SHOP)] });
    const leaving = pod('shop', 'leaving', { app: 'web', address: SHOP[1] });
    leaving.metadata.deletionTimestamp = '2030-01-01T00:00:00Z';
    scene.put(leaving, listing([SHOP[0]]));
    await wait(MINUTE);
    scene.restart();
    await wait(20 * MINUTE);
    expect([scene.members(), scene.arp()]).toEqual([[SHOP[0]], [FIRST, SECOND]]);
    scene.api.store.remove('Pod', 'shop', 'leaving');
    await wait(12_000);
    expect(scene.arp()).toEqual([FIRST]);
  });

  it("stays, with its node's record, while it leads to a member", async () => {
    const scene = await startNetwork(FLANNEL);
    scene.appliance.inject({ name: 'tenant-failed', tenant: 'shop' }, { times: Infinity });
    scene.removeNode(2);
    scene.put(podsOf('shop', [SHOP[0]]));
    await wait(5 * MINUTE);
    expect([scene.members(), scene.arp(), scene.records().length]).toEqual([SHOP, [FIRST, SECOND], 3]);
    scene.appliance.clearFaults();
    await wait(20 * MINUTE);
    expect([scene.arp(), scene.records().length]).toEqual([[FIRST], 2]);
  });

  it('goes with any number of others when a Deployment is scaled down', async () => {
    const many = range(50).map((index) => `10.244.3.${index + 1}`);
    const scene = await startNetwork(FLANNEL, { objects: [podsOf('shop', many)] });
    expect(scene.arp()).toHaveLength(50);
    scene.put(podsOf('shop', []));
    await wait(MINUTE);
    expect([scene.arp(), scene.reasons()]).toEqual([[], ['NoReadyPods']]);
  });

  it.each([false, true])("follows its node's new MAC, as does the record (while no agent ran: %s)", async (restart) => {
    const scene = await startNetwork(FLANNEL);
    if (restart) scene.restart();
    scene.put(worker(2, { annotations: flannelAnnotations(2, macOf(77).toUpperCase()) }));
    await wait(2000);
    expect(scene.arp()).toEqual([FIRST, `${SHOP[1]} ${macOf(77)}`]);
    await wait(11 * MINUTE);
    expect(scene.records()).toEqual([`${macOf(1)} 192.0.2.1%0`, `${macOf(3)} 192.0.2.3%0`, `${macOf(77)} 192.0.2.2%0`]);
  });

  it('or a record that was made by hand stays', async () => {
    const scene = await startNetwork(FLANNEL, {
      device: (appliance) => {
        call(appliance, 'POST /mgmt/tm/net/arp', { name: 'probe', ipAddress: '10.244.1.99', macAddress: macOf(1) });
        call(appliance, `POST ${RECORDS}`, { name: macOf(200), endpoint: '192.0.2.200' });
      },
    });
    await wait(30 * MINUTE);
    expect([scene.arp().length, scene.records().length]).toEqual([3, 4]);
  });
});
