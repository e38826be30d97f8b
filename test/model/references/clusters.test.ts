// Pools that span clusters, of which one may fail.
import { describe, expect, it } from 'vitest';
import { condition, declaration, node, pod, READINESS_GATE, service, tenant } from '../../support/builders.ts';
import { onNodePort, withPool } from '../../support/tenants.ts';
import { addressOf, cidrOf, FLANNEL, macOf, optionsFor, podsOf, ROUTES, worker } from '../network/world.ts';
import { MINUTE, wait, withBackup } from '../scene.ts';
import { BLUE, fail, GREEN, listing, MODES, slice, startClusters } from './world.ts';

const SETTLE = 15_000;
const disabled = (addresses) => addresses.map((address) => `${address} disable`);
const web = (options) => service('shop', 'web', { tenant: 'shop', ...options });

describe.each(MODES)('with member updates by %s', (mode) => {
  it('adds green, drains blue and drops it, and a pod change costs no API read', async () => {
    const requests = [];
    const scene = await startClusters({ mode, clusters: null, onApiRequest: (each) => requests.push(each) });
    expect(scene.marker().origins).toBeUndefined();
    const steps = [
      ['blue, green', [...BLUE, ...GREEN]],
      ['blue=drain, green', [...disabled(BLUE), ...GREEN]],
      ['green', GREEN],
    ];
    for (const [clusters, expected] of steps) {
      scene.put(listing(clusters));
      await wait(SETTLE);
      expect([scene.pool(), scene.tenant().state, scene.reasons()]).toEqual([expected, 'synced', []]);
    }
    requests.length = 0;
    scene.putGreen(slice(['10.9.0.3']));
    await wait(5000);
    expect([scene.pool(), requests]).toEqual([['10.9.0.3'], []]);
  });

  it.each([
    ['is down', {}],
    ['refuses', { status: 403 }],
  ])("keeps green's members while it %s, across a restart too, and follows blue's", async (_, how) => {
    const scene = await startClusters({ mode });
    scene.putGreen(slice([...GREEN, '10.9.0.3']));
    scene.put(slice([...BLUE, '10.1.0.3']));
    await wait(5000);
    const recover = fail(scene.green, how);
    const kept = [...GREEN, '10.9.0.3'];
    await wait(SETTLE);
    scene.putGreen(slice(['10.9.0.9']));
    scene.put(slice([...BLUE, '10.1.0.4']));
    await wait(5000);
    expect([scene.pool(), scene.tenant().state]).toEqual([[...BLUE, '10.1.0.4', ...kept], 'waiting']);
    expect(scene.status().problems).toContainEqual(expect.objectContaining({ reason: 'NotSynced', cluster: 'green' }));

    // One of blue's pods dies while no agent is there to see it.
    scene.restart();
    scene.put(slice([BLUE[1], '10.1.0.4']));
    await wait(MINUTE);
    expect(scene.pool()).toEqual([BLUE[1], '10.1.0.4', ...kept]);
    scene.put(slice(['10.1.0.5']));
    await wait(SETTLE);
    expect(scene.pool()).toEqual(['10.1.0.5', ...kept]);

    recover();
    await wait(MINUTE);
    expect([scene.pool(), scene.tenant().state, scene.reasons()]).toEqual([['10.1.0.5', '10.9.0.9'], 'synced', []]);
  });

  it("follows green's pods while the agent's own cluster is down", async () => {
    const scene = await startClusters({ mode });
    fail(scene.api);
    await wait(SETTLE);
    scene.putGreen(slice(['10.9.0.3']));
    await wait(5000);
    expect(scene.pool()).toEqual([...BLUE, '10.9.0.3']);
  });

  it('posts nothing after a restart, whether green answers or not', async () => {
    const scene = await startClusters({ mode });
    scene.restart();
    await wait(MINUTE);
    fail(scene.green);
    scene.restart();
    await wait(10 * MINUTE);
    expect([scene.posted(), scene.pool()]).toEqual([[], [...BLUE, ...GREEN]]);
  });

  it('can edit the template, drain green and drop it while it is down', async () => {
    const scene = await startClusters({ mode });
    fail(scene.green);
    scene.restart();
    await wait(SETTLE);
    scene.put(listing('blue, green=drain', withPool('shop', { minimumMembersActive: 2 })));
    await wait(SETTLE);
    expect(scene.pool()).toEqual([...BLUE, ...disabled(GREEN)]);
    expect(scene.appliance.stored('shop').app.pool0.minimumMembersActive).toBe(2);
    scene.put(listing('blue'));
    await wait(SETTLE);
    expect([scene.pool(), scene.reasons()]).toEqual([BLUE, []]);
  });

  // Addresses come from one range, so nothing but the agent's own records tells the clusters apart.
  it.each([1, 2, 3, 4, 5, 6])('never drops a member of a failed cluster in random sequence %i', async (seed) => {
    const scene = await startClusters({ mode, seed });
    const pods = { blue: BLUE, green: GREEN };
    const unused = Array.from({ length: 200 }, (_, index) => `10.5.0.${index + 1}`);
    const pick = (list) => list.splice(Math.floor(Math.random() * list.length), 1)[0];
    let recover, frozen;
    for (let step = 0; step < 30; step++) {
      const kind = pick(['blue', 'blue', 'blue', 'green', 'green', 'outage', 'restart']);
      if (kind === 'restart') scene.restart();
      else if (kind === 'outage') [recover, frozen] = recover ? [void recover()] : [fail(scene.green), pods.green];
      else {
        pods[kind] = [...pods[kind].slice(Math.floor(Math.random() * 3)), pick(unused)];
        (kind === 'blue' ? scene.put : scene.putGreen)(slice(pods[kind]));
      }
      await wait(25_000);
      expect(scene.pool(), `step ${step}: ${kind}`).toEqual([...pods.blue, ...(frozen ?? pods.green)].sort());
    }
  });
});

it('keeps a member that was added directly, and whose cluster no agent can know, until green is back', async () => {
  const scene = await startClusters({ mode: 'direct' });
  scene.put(slice([...BLUE, '10.1.0.3']));
  await wait(5000);
  const recover = fail(scene.green);
  scene.restart();
  scene.put(slice(BLUE));
  await wait(MINUTE);
  expect(scene.pool()).toEqual([...BLUE, '10.1.0.3', ...GREEN]);
  recover();
  await wait(MINUTE);
  expect(scene.pool()).toEqual([...BLUE, ...GREEN]);
});

it('records the clusters of members in a few characters, and counts them in status', async () => {
  const scene = await startClusters();
  expect(scene.marker()).toMatchObject({
    format: 1,
    origins: { 'app/pool0': { sources: ['blue', 'green'], members: '2a2b' } },
    feeders: { 'app/pool0@blue': 'shop/web', 'app/pool0@green': 'shop/web' },
  });
  expect(scene.tenant().pools).toMatchObject([
    { services: ['shop/web', 'green:shop/web'], clusters: { blue: 2, green: 2 } },
  ]);
});

it("keeps green's members when the agent is restarted without its flag", async () => {
  const scene = await startClusters();
  scene.restart({ remotes: {} });
  scene.put(slice(['10.1.0.3']));
  await wait(MINUTE);
  expect([scene.pool(), scene.tenant().state]).toEqual([['10.1.0.3', ...GREEN], 'invalid']);
  expect(scene.said('InvalidTemplate')).toContain('the agent has no cluster green, only blue');
});

it('creates a tenant from the clusters that answer', async () => {
  const scene = await startClusters({ objects: [] });
  fail(scene.green);
  scene.put(listing('blue, green'));
  await wait(SETTLE);
  expect(scene.pool()).toEqual(BLUE);
});

it("opens the gate of blue's pods while green is down, in a pool or not", async () => {
  const scene = await startClusters({ options: { readinessGate: true } });
  fail(scene.green);
  await wait(SETTLE);
  scene.put(
    pod('shop', 'web', { app: 'web', address: '10.1.0.3', gate: true }),
    pod('shop', 'job', { address: '10.1.0.4', gate: true }),
  );
  scene.put(slice([...BLUE, { address: '10.1.0.3', ready: false, pod: 'web' }]));
  await wait(6000);
  const reasonOf = (name) =>
    scene.api.store.get('Pod', 'shop', name).status.conditions.find(({ type }) => type === READINESS_GATE)?.reason;
  expect(['web', 'job'].map(reasonOf)).toEqual(['Confirmed', 'NotInAnyPool']);
});

describe('an edit', () => {
  it('removes a static member while green is down', async () => {
    const scene = await startClusters({ objects: [listing('blue, green', withBackup())] });
    expect(scene.pool()).toContain('192.0.2.9');
    fail(scene.green);
    await wait(SETTLE);
    scene.put(listing('blue, green'));
    await wait(SETTLE);
    expect(scene.pool()).toEqual([...BLUE, ...GREEN]);
  });

  it.each(['blue=drain, green', 'green'])('to "%s" is held until green has a ready pod', async (clusters) => {
    const scene = await startClusters({ inGreen: [web(), slice([])] });
    scene.put(listing(clusters), slice(['10.1.0.3']));
    await wait(MINUTE);
    expect([scene.pool(), scene.tenant().state]).toEqual([['10.1.0.3'], 'held']);
    expect(scene.said('EditHeld')).toContain('leave app/pool0 without an enabled member');
    scene.putGreen(slice(GREEN));
    await wait(SETTLE);
    expect(scene.pool().filter((member) => !member.includes('disable'))).toEqual(GREEN);
  });

  it.each(['blue, green', 'green'])(
    'to "%s" waits while green cannot be read, and blue is followed',
    async (clusters) => {
      const scene = await startClusters({ clusters: null });
      fail(scene.green);
      scene.put(listing(clusters), slice(['10.1.0.3']));
      await wait(MINUTE);
      expect([scene.pool(), scene.tenant().state, scene.marker().settings.clusters]).toEqual([
        ['10.1.0.3'],
        'waiting',
        undefined,
      ]);
    },
  );

  it('that turns from green to a drained blue which cannot be read is held', async () => {
    const scene = await startClusters({ clusters: 'blue=drain, green' });
    fail(scene.api, { namespace: 'shop' });
    await wait(SETTLE);
    scene.put(listing('blue, green=drain'));
    await wait(MINUTE);
    expect([scene.pool(), scene.tenant().state]).toEqual([[...disabled(BLUE), ...GREEN], 'held']);
  });
});

describe('in the other cluster', () => {
  it.each([false, true])(
    'a deleted Service keeps only its own members, for the delay (restart: %s)',
    async (restarts) => {
      const scene = await startClusters();
      if (restarts) scene.restart();
      scene.green.store.remove('Service', 'shop', 'web');
      scene.put(slice([BLUE[0]]));
      await wait(8000);
      expect(scene.pool()).toEqual([BLUE[0], ...GREEN]);
      await wait(SETTLE);
      expect(scene.pool()).toEqual([BLUE[0]]);
      expect(scene.status().problems).toMatchObject([{ reason: 'NoService', cluster: 'green' }]);
    },
  );

  it('pods stay while its own nodes have stopped reporting', async () => {
    const on = (ready) => GREEN.map((address, at) => ({ address, ready, nodeName: `n${at}` }));
    const scene = await startClusters({ inGreen: [web(), slice(on(true)), node('n0'), node('n1')] });
    const silent = (name) => ({ ...node(name), status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
    scene.put(node('n0'), node('n1'));
    scene.putGreen(silent('n0'), silent('n1'), slice(on(false)));
    await wait(MINUTE);
    expect([scene.pool(), scene.reasons()]).toEqual([[...BLUE, ...GREEN], ['NodesUnknown']]);
  });

  it('nodes can be the members, beside pods here, and stay shared while it is down', async () => {
    const scene = await startClusters({ inGreen: [web(onNodePort(30080)), node('n0', { address: '192.0.2.7' })] });
    fail(scene.green);
    scene.restart();
    scene.put(slice(['10.1.0.3']));
    await wait(MINUTE);
    expect(scene.appliance.stored('shop').app.pool0.members).toEqual([
      { servicePort: 8080, serverAddresses: ['10.1.0.3'] },
      { servicePort: 30080, serverAddresses: ['192.0.2.7'], shareNodes: true },
    ]);
  });

  it("members keep their own slot's properties while it is down", async () => {
    const body = tenant('shop');
    body.shop.app.pool0.members.push({ servicePort: 443, serverAddresses: [], ratio: 5 });
    const ports = [80, 443].map((port) => ({ name: `p${port}`, protocol: 'TCP', port, targetPort: port }));
    const both = (addresses) => [web({ ports }), { ...slice(addresses), ports }];
    const scene = await startClusters({
      objects: [listing('blue, green', declaration(body)), ...both(BLUE)],
      inGreen: both(GREEN),
    });
    fail(scene.green);
    await wait(MINUTE);
    expect(scene.posted()).toEqual([]);
    expect(scene.pool()).toHaveLength(8);
  });

  const addGated = (scene, address) => {
    scene.putGreen(
      pod('shop', 'new', { app: 'web', address, gate: true }),
      slice([...GREEN, { address, ready: false, pod: 'new' }]),
    );
    return () =>
      scene.green.store.get('Pod', 'shop', 'new').status.conditions.find(({ type }) => type === READINESS_GATE);
  };

  it('the gate opens once the appliance has the pod', async () => {
    const scene = await startClusters({ options: { readinessGate: true } });
    const gate = addGated(scene, '10.9.0.3');
    await wait(1000);
    expect(gate()).toBeUndefined();
    await wait(5000);
    expect(gate()).toMatchObject({ ...condition(READINESS_GATE, true), reason: 'Confirmed' });
  });

  it("the gate stays closed for a pod that has the address of one of blue's", async () => {
    const scene = await startClusters({ options: { readinessGate: true } });
    const gate = addGated(scene, BLUE[0]);
    await wait(MINUTE);
    expect(gate()).toMatchObject({ status: 'False', message: expect.stringContaining('another cluster has too') });
  });
});

describe('an address that both clusters offer', () => {
  it('stays with the one that had it, drained or not, across a restart, and is reported', async () => {
    const scene = await startClusters({ clusters: 'blue, green=drain' });
    scene.put(slice([...BLUE, GREEN[0]]));
    for (const act of [() => {}, () => scene.restart(), () => (fail(scene.green), scene.restart())]) {
      act();
      await wait(MINUTE);
      expect(scene.pool()).toEqual([...BLUE, ...disabled(GREEN)]);
      expect(scene.said('ClusterOverlap')).toContain(`${GREEN[0]} is left out, as cluster green has that address too`);
    }
  });

  it('goes to the other once the first gives it up, and the marker says so', async () => {
    const scene = await startClusters({ inGreen: [web(), slice([BLUE[0], ...GREEN])] });
    scene.put(slice([BLUE[1]]));
    await wait(SETTLE);
    expect([scene.pool(), scene.reasons()]).toEqual([[...BLUE, ...GREEN], []]);
    expect(scene.marker().origins['app/pool0'].members).toBe('ba2b');
  });
});

describe('routes and tunnels', () => {
  // Both clusters call their node node1.
  const greenNode = { ...worker(9), metadata: { ...worker(9).metadata, name: 'node1' } };
  const startOn = (flags) =>
    startClusters({
      pods: {},
      objects: [listing('blue, green'), web(), podsOf('shop', ['10.244.1.5']), worker(1)],
      inGreen: [web(), podsOf('shop', [{ address: '10.244.9.5', nodeName: 'node1' }]), greenNode],
      options: optionsFor({ ...flags, 'local-cluster-name': 'blue' }),
      prepare: (appliance) => {
        appliance.addHandMade('k8s', {});
        appliance.net.addTunnel('/Common/vxlan');
      },
    });

  it("lead to each cluster's nodes, and stay while green is down and blue grows", async () => {
    const scene = await startOn(ROUTES);
    const routes = () =>
      Object.values(scene.appliance.net.entries().routes)
        .map(({ network, gw }) => `${network} ${gw}`)
        .sort();
    const to = (...numbers) => numbers.map((n) => `${cidrOf(n)} ${addressOf(n)}`);
    expect([routes(), scene.pool(), scene.reasons()]).toEqual([to(1, 9), ['10.244.1.5', '10.244.9.5'], []]);
    fail(scene.green);
    scene.restart();
    scene.put(worker(2), podsOf('shop', ['10.244.2.5']));
    await wait(20 * MINUTE);
    expect([routes(), scene.pool()]).toEqual([to(1, 2, 9), ['10.244.2.5', '10.244.9.5']]);
    expect(scene.reasons()).not.toContain('NetworkLeftover');
  });

  it("are not taken from green, while it is down, by a node of blue's with the same network", async () => {
    const scene = await startOn(ROUTES);
    fail(scene.green);
    scene.restart();
    scene.put(
      worker(2, { podCIDR: cidrOf(9) }),
      podsOf('shop', ['10.244.1.5', { address: '10.244.9.7', nodeName: 'node2' }]),
    );
    await wait(MINUTE);
    expect(Object.values(scene.appliance.net.entries().routes)).toContainEqual(
      expect.objectContaining({ network: cidrOf(9), gw: addressOf(9) }),
    );
    expect(scene.pool()).toEqual(['10.244.1.5', '10.244.9.5']);
  });

  it("give each pod the MAC of its own cluster's node", async () => {
    const scene = await startOn(FLANNEL);
    const arp = Object.values(scene.appliance.net.entries().arp).map(
      ({ ipAddress, macAddress }) => `${ipAddress} ${macAddress}`,
    );
    expect(arp.sort()).toEqual([`10.244.1.5 ${macOf(1)}`, `10.244.9.5 ${macOf(9)}`]);
  });
});
