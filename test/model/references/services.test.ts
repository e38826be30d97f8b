// Pools whose Services are named on the hub ConfigMap.
import { describe, expect, it } from 'vitest';
import { declaration, endpointSlice, pod, READINESS_GATE, service, tenant } from '../../support/builders.ts';
import { referring } from '../../support/references.ts';
import { hubOf } from '../../support/tenants.ts';
import { MINUTE, start, wait } from '../scene.ts';
import { fail, MODES, withProbes } from './world.ts';

const SETTLE = 15_000;
const [WEB, CANARY] = [['10.1.0.1', '10.1.0.3'], ['10.1.0.2']];
const backend = (namespace, name, addresses) => [service(namespace, name), endpointSlice(namespace, name, addresses)];
const naming = (services, template = undefined) =>
  hubOf('shop', template, { ...referring({ services }), namespaces: 'unused' });
const BOTH = { 'shop/app/pool0': ['shop/web', 'labs/canary'] };

async function startNamed(hub = naming(BOTH), { objects = [], ...settings } = {}) {
  const all = [hub, ...backend('shop', 'web', WEB), ...backend('labs', 'canary', CANARY), ...objects];
  return withProbes(await start({ pods: {}, objects: all, ...settings }));
}

it('feeds two pools from one Service without labels, and watches only its namespace', async () => {
  const body = tenant('shop', { pools: ['http', 'https'] });
  body.shop.app.https.members[0].servicePort = 443;
  const ports = [80, 443].map((port) => ({ name: `p${port}`, protocol: 'TCP', port, targetPort: 8000 + port }));
  const gateway = [
    service('ingress', 'gateway', { ports }),
    endpointSlice('ingress', 'gateway', ['10.7.0.1'], {
      ports: ports.map((each) => ({ ...each, port: each.targetPort })),
    }),
  ];
  const watched = new Set();
  const hub = naming({ 'shop/app/http': 'ingress/gateway', 'shop/app/https': 'ingress/gateway' }, declaration(body));
  const onApiRequest = ({ verb, path }) => verb === 'watch' && watched.add(path.replace(/^.*\/v1\/|\?.*/g, ''));
  const scene = await startNamed(hub, { objects: gateway, onApiRequest });
  const places = (pool) =>
    scene.appliance.members(`/shop/app/${pool}`).map(({ address, port }) => `${address}:${port}`);
  expect([places('http'), places('https'), scene.reasons()]).toEqual([['10.7.0.1:8080'], ['10.7.0.1:8443'], []]);
  expect([...watched].sort()).toEqual([
    'namespaces/hub/configmaps',
    'namespaces/ingress/endpointslices',
    'namespaces/ingress/services',
    'nodes',
  ]);
});

describe.each(MODES)('with member updates by %s', (memberUpdates) => {
  it('follows the union of a list after a restart with an unreadable ConfigMap', async () => {
    const scene = await startNamed(undefined, { options: { memberUpdates } });
    expect(scene.pool()).toEqual([...WEB, ...CANARY].sort());
    scene.put(naming(BOTH, '{ "broken'));
    scene.restart();
    scene.put(endpointSlice('labs', 'canary', ['10.1.0.9']));
    await wait(SETTLE);
    expect([scene.pool(), scene.tenant().state]).toEqual([[...WEB, '10.1.0.9'], 'invalid']);
  });

  it('freezes only the members from a forbidden namespace, across a restart too', async () => {
    const scene = await startNamed(undefined, { options: { memberUpdates } });
    fail(scene.api, { status: 403, namespace: 'labs' });
    scene.restart();
    scene.put(endpointSlice('shop', 'web', [WEB[0], '10.1.0.4']));
    await wait(MINUTE);
    expect(scene.pool()).toEqual([WEB[0], ...CANARY, '10.1.0.4']);
    expect(scene.said('NotSynced')).toContain('Service labs/canary or its endpoints cannot be read');
  });
});

it('freezes only the pool of a failing namespace where Services are labelled', async () => {
  const hub = hubOf('shop', declaration(tenant('shop', { pools: 2 })), { namespaces: 'shop, labs' });
  const labelled = [
    service('shop', 'web', { tenant: 'shop' }),
    service('labs', 'canary', { tenant: 'shop', pool: 'pool1' }),
  ];
  const scene = await startNamed(hub, { objects: labelled });
  fail(scene.api, { status: 500, namespace: 'labs' });
  scene.restart();
  scene.put(endpointSlice('shop', 'web', ['10.1.0.4']));
  await wait(MINUTE);
  expect([scene.pool(), scene.pool('pool1')]).toEqual([['10.1.0.4'], CANARY]);
});

it('lets no labelled Service claim a named pool, but another of the tenant', async () => {
  const hub = hubOf(
    'shop',
    declaration(tenant('shop', { pools: 2 })),
    referring({ services: { 'shop/app/pool0': 'labs/canary' } }),
  );
  const labelled = [
    service('shop', 'web', { tenant: 'shop', pool: 'pool1' }),
    service('shop', 'rival', { tenant: 'shop' }),
  ];
  const scene = await startNamed(hub, { objects: [...labelled, endpointSlice('shop', 'rival', ['10.6.0.1'])] });
  expect([scene.pool(), scene.pool('pool1')]).toEqual([CANARY, WEB]);
  expect(scene.said('ServiceClash')).toContain('Service shop/rival is ignored');
});

it('changes no member when a labelled Service is named instead', async () => {
  const scene = await startNamed(hubOf('shop'), { objects: [service('shop', 'web', { tenant: 'shop' })] });
  scene.put(naming({ 'shop/app/pool0': 'shop/web' }));
  await wait(SETTLE);
  scene.put(service('shop', 'web'));
  await wait(MINUTE);
  expect(scene.appliance.posts.at(-1).results).toMatchObject([{ message: 'no change' }]);
  expect([scene.posted(), scene.pool(), scene.reasons()]).toEqual([[['shop']], WEB, []]);
});

it.each([false, true])('keeps the members of a deleted Service for the delay (restart: %s)', async (restarts) => {
  const scene = await startNamed();
  if (restarts) scene.restart();
  scene.api.store.remove('Service', 'labs', 'canary');
  scene.put(endpointSlice('shop', 'web', [WEB[0]]));
  await wait(8000);
  expect(scene.pool()).toEqual([WEB[0], ...CANARY]);
  expect(scene.said('MembersKept')).toContain('Service labs/canary is gone,');
  await wait(SETTLE);
  expect(scene.pool()).toEqual([WEB[0]]);
  expect(scene.said('NoService')).toContain('Service labs/canary does not exist');
});

it.each(['shop/wbe', 'shpo/web'])('holds an edit that names %s by mistake, and follows the pods', async (name) => {
  const scene = await startNamed(naming({ 'shop/app/pool0': 'shop/web' }));
  scene.put(naming({ 'shop/app/pool0': name }), endpointSlice('shop', 'web', ['10.1.0.4']));
  await wait(MINUTE);
  expect([scene.pool(), scene.tenant().state]).toEqual([['10.1.0.4'], 'held']);
});

it('feeds each priority group from its own Service', async () => {
  const body = tenant('shop', { slot: { priorityGroup: 10 } });
  body.shop.app.pool0.members.push({ servicePort: 80, serverAddresses: [] });
  const scene = await startNamed(
    naming({ 'shop/app/pool0/10': 'shop/web', 'shop/app/pool0/0': 'labs/canary' }, declaration(body)),
  );
  expect(scene.appliance.stored('shop').app.pool0.members).toMatchObject([
    { priorityGroup: 10, serverAddresses: WEB },
    { serverAddresses: CANARY },
  ]);
});

it("opens the gate of a named Service's pod once it is a member", async () => {
  const scene = await startNamed(undefined, { options: { readinessGate: true } });
  scene.put(pod('labs', 'new', { app: 'canary', address: '10.1.0.9', gate: true }));
  scene.put(endpointSlice('labs', 'canary', [{ address: '10.1.0.9', ready: false, pod: 'new' }]));
  await wait(6000);
  const { conditions } = scene.api.store.get('Pod', 'labs', 'new').status;
  expect(conditions.find(({ type }) => type === READINESS_GATE)).toMatchObject({ status: 'True', reason: 'Confirmed' });
});
