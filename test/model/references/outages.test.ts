// Edits, restarts and work by hand while one of a pool's sources cannot be read.
import { describe, expect, it } from 'vitest';
import {
  declaration,
  endpointSlice,
  node,
  pod,
  range,
  READINESS_GATE,
  service,
  tenant,
} from '../../support/builders.ts';
import { filled, hubOf, onNodePort } from '../../support/tenants.ts';
import { MemoryApi } from '../memory-api.ts';
import { MINUTE, start, wait } from '../scene.ts';
import { BLUE, fail, GREEN, listing, MODES, slice, startClusters, withProbes } from './world.ts';

const SETTLE = 15_000;
const RED = ['10.8.0.1'];
const web = () => service('shop', 'web', { tenant: 'shop' });

const reasonOf = (api, name) =>
  api.store.get('Pod', 'shop', name).status.conditions.find(({ type }) => type === READINESS_GATE)?.reason;

async function startThree({ inGreen = [web(), slice(GREEN)], ...settings } = {}) {
  const [green, red] = [new MemoryApi(), new MemoryApi()];
  for (const each of inGreen) green.store.put(each);
  for (const each of [web(), slice(RED)]) red.store.put(each);
  return {
    ...(await startClusters({ clusters: 'blue, green, red', remotes: { green, red }, ...settings })),
    green,
    red,
  };
}

describe.each(MODES)('with member updates by %s', (mode) => {
  it('does not drain blue in favour of a green that cannot be read', async () => {
    const scene = await startClusters({ mode });
    const recover = fail(scene.green);
    await wait(SETTLE);
    scene.put(listing('blue=drain, green'));
    await wait(MINUTE);
    expect([scene.pool(), scene.tenant().state]).toEqual([[...BLUE, ...GREEN], 'held']);
    recover();
    await wait(MINUTE);
    expect(scene.pool()).toEqual([...BLUE.map((each) => `${each} disable`), ...GREEN]);
  });

  it.each([
    ['has members', GREEN],
    ['has none', []],
  ])("drops red's members while green, which %s, is down", async (_, inGreen) => {
    const scene = await startThree({ mode, inGreen: [web(), slice(inGreen)] });
    fail(scene.green);
    await wait(SETTLE);
    scene.red.store.put(slice([...RED, '10.8.0.2']));
    await wait(3000);
    scene.put(listing('blue, green'));
    await wait(1);
    scene.put(slice([BLUE[0]]));
    await wait(SETTLE);
    expect([scene.pool(), scene.said('EditHeld')]).toEqual([[BLUE[0], ...inGreen], '']);
  });

  it('drops red although green lacks the Service', async () => {
    const scene = await startThree({ mode, inGreen: [] });
    scene.put(listing('blue, green'));
    await wait(SETTLE);
    expect([scene.pool(), scene.reasons()]).toEqual([BLUE, ['NoService']]);
  });

  it("keeps the local members under the cluster's old name, until the list has the new one", async () => {
    const scene = await startClusters({ mode });
    scene.restart({ options: { localCluster: 'east', memberUpdates: mode } });
    scene.putGreen(slice(['10.9.0.3']));
    await wait(MINUTE);
    expect([scene.pool(), scene.tenant().state]).toEqual([[...BLUE, '10.9.0.3'], 'invalid']);
    scene.put(listing('east, green'), slice(['10.1.0.3']));
    await wait(MINUTE);
    expect([scene.pool(), scene.tenant().state, scene.reasons()]).toEqual([['10.1.0.3', '10.9.0.3'], 'synced', []]);
  });

  it("respects a member of green's that was disabled by hand, and tells IPv6 members apart", async () => {
    const [blue, green] = [
      ['2001:db8::1', '2001:db8::3'],
      ['2001:db8::2', '2001:db8::4'],
    ];
    const objects = [listing('blue, green'), slice(blue)];
    const scene = await startClusters({ mode, objects, inGreen: [web(), slice(green)] });
    scene.appliance.byHand.disableMember('/shop/app/pool0', `${green[0]}.8080`);
    scene.put(slice([...blue, '2001:db8::5']));
    await wait(10 * MINUTE);
    const recover = fail(scene.green);
    scene.restart();
    scene.put(slice([blue[1]]));
    await wait(MINUTE);
    const expected = [`${green[0]} disable`, blue[1], green[1]];
    expect(scene.pool()).toEqual(expected);
    recover();
    await wait(MINUTE);
    expect(scene.pool()).toEqual(expected);
  });
});

it("waits for a reading of the device, which alone has the members that green's direct updates added", async () => {
  const scene = await startClusters({ mode: 'direct' });
  scene.putGreen(slice(['10.9.0.3']));
  await wait(3000);
  fail(scene.green);
  let isReadable = false;
  scene.intercept(({ method, url }) =>
    !isReadable && method === 'GET' && url.includes('/ltm/pool') ? { status: 500, body: '{}' } : undefined,
  );
  scene.restart();
  scene.put(slice(['10.1.0.3']));
  await wait(30_000);
  expect([scene.pool(), scene.posted()]).toEqual([[...BLUE, '10.9.0.3'], []]);
  isReadable = true;
  await wait(MINUTE);
  expect(scene.pool()).toEqual(['10.1.0.3', '10.9.0.3']);
});

it('follows ten clusters, of which three are down, across a restart', async () => {
  const remotes = Object.fromEntries(range(9).map((at) => [`c${at}`, new MemoryApi()]));
  const servers = Object.values(remotes);
  const addressIn = (at, host) => `10.5.${host}.${at + 1}`;
  const run = (host) => servers.forEach(({ store }, at) => store.put(slice([addressIn(at, host)])));
  for (const { store } of servers) store.put(web());
  run(1);
  const scene = await startClusters({ clusters: ['blue', ...Object.keys(remotes)].join(), remotes });
  for (const server of servers.slice(0, 3)) fail(server);
  scene.restart();
  run(2);
  await wait(MINUTE);
  expect(scene.pool()).toEqual([...BLUE, ...range(9).map((at) => addressIn(at, at < 3 ? 1 : 2))]);
});

it("keeps one cluster's nodes and follows the other's, on different node ports", async () => {
  const nodesAt = (...hosts) => hosts.map((host, at) => node(`n${at}`, { address: `192.0.2.${host}` }));
  const on = (port) => service('shop', 'web', { tenant: 'shop', ...onNodePort(port) });
  const scene = await startClusters({
    objects: [listing('blue, green'), on(30080), ...nodesAt(1, 3)],
    inGreen: [on(31080), ...nodesAt(2, 4)],
  });
  fail(scene.green);
  scene.restart();
  scene.api.store.remove('Node', '', 'n1');
  await wait(MINUTE);
  expect(scene.appliance.stored('shop').app.pool0.members).toEqual([
    { servicePort: 30080, serverAddresses: ['192.0.2.1'], shareNodes: true },
    { servicePort: 31080, serverAddresses: ['192.0.2.2', '192.0.2.4'], shareNodes: true },
  ]);
});

it("keeps the gate of red's pod closed while the edit that adds red waits and green is down", async () => {
  const scene = await startThree({ clusters: 'blue, green', options: { readinessGate: true } });
  fail(scene.green);
  scene.red.fault = (_, { kind }) => (kind === 'Node' ? 500 : undefined);
  scene.red.store.put(pod('shop', 'new', { app: 'web', address: RED[0], gate: true }));
  scene.red.store.put(slice([{ address: RED[0], ready: false, pod: 'new', nodeName: 'n0' }]));
  await wait(SETTLE);
  scene.put(listing('blue, green, red'));
  await wait(SETTLE);
  expect(reasonOf(scene.red, 'new')).toBe('Waiting');
});

it('edits a tenant that has only static members while green is down', async () => {
  const fixed = (address) => listing('blue, green', declaration(filled('shop', [address])));
  const scene = await startClusters({ objects: [fixed('192.0.2.1')] });
  fail(scene.green);
  await wait(SETTLE);
  scene.put(fixed('192.0.2.2'));
  await wait(SETTLE);
  expect([scene.pool(), scene.tenant().state]).toEqual([['192.0.2.2'], 'synced']);
});

it('drops a cluster with one post', async () => {
  const scene = await startThree();
  scene.put(listing('blue, green'));
  await wait(10 * MINUTE);
  expect([scene.pool(), scene.posted()]).toEqual([[...BLUE, ...GREEN], [['shop']]]);
});

it('closes the watches of a cluster that is no longer listed', async () => {
  const open = new Set();
  const scene = await startClusters({ clusters: null, options: { readinessGate: true } });
  const stream = scene.green.stream.bind(scene.green);
  scene.green.stream = (request) => {
    if (request.verb === 'watch') open.add(request.signal);
    return stream(request);
  };
  const countAfter = async (clusters) => {
    scene.put(listing(clusters));
    await wait(SETTLE);
    return [...open].filter(({ aborted }) => !aborted).length;
  };
  expect([await countAfter('blue'), await countAfter('blue, green'), await countAfter('blue')]).toEqual([0, 4, 0]);
});

describe('while an edit that adds green waits for it', () => {
  it.each([null, 'blue'])("the gate holds green's pods and not blue's (from the list %s)", async (clusters) => {
    const gated = pod('shop', 'new', { app: 'web', address: '10.9.0.3', gate: true });
    const listed = slice([{ address: '10.9.0.3', ready: false, pod: 'new', nodeName: 'n0' }]);
    const scene = await startClusters({ clusters, inGreen: [web(), gated, listed], options: { readinessGate: true } });
    scene.green.fault = (_, { kind }) => (kind === 'Node' ? 500 : undefined);
    scene.put(listing('blue, green'), pod('shop', 'job', { address: '10.1.0.4', gate: true }));
    await wait(SETTLE);
    expect([reasonOf(scene.green, 'new'), reasonOf(scene.api, 'job')]).toEqual(['Waiting', 'NotInAnyPool']);
    scene.green.fault = () => undefined;
    await wait(MINUTE);
    expect(reasonOf(scene.green, 'new')).toBe('Confirmed');
  });
});

it('freezes only the pool of a failing namespace where Services are looked for in all', async () => {
  const hub = hubOf('shop', declaration(tenant('shop', { pools: 2 })), { namespaces: undefined });
  const labs = [service('labs', 'canary', { tenant: 'shop', pool: 'pool1' }), endpointSlice('labs', 'canary', RED)];
  const scene = withProbes(await start({ pods: { shop: BLUE }, objects: [hub, ...labs], options: { hubMode: true } }));
  expect(scene.marker().settings.lookup).toBe('any');
  fail(scene.api, { status: 403, namespace: 'labs' });
  scene.restart();
  scene.put(slice(['10.1.0.4']));
  await wait(MINUTE);
  expect([scene.pool(), scene.pool('pool1')]).toEqual([['10.1.0.4'], RED]);
});
