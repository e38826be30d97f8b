// Pools keep the right members when Services, ports and nodes are not as expected.
import { expect, it } from 'vitest';
import { declaration, endpointSlice, node, service, tenant } from '../support/builders.ts';
import { hub, MINUTE, own, PODS, start, wait, withBackup } from './scene.ts';

it('stays on its port when a Service gains a second and the slot names neither', async () => {
  const scene = await start({ objects: [own('shop', { servicePort: 1 })] });
  const ports = [
    { name: 'http', port: 80, targetPort: 8080 },
    { name: 'metrics', port: 9090 },
  ];
  scene.put(service('shop', 'web', { tenant: 'shop', ports }), endpointSlice('shop', 'web', ['10.1.0.2', '10.1.0.3']));
  await wait(5000);
  expect([scene.members(), scene.reasons()]).toEqual([['10.1.0.2', '10.1.0.3'], ['NoPortMatch']]);
});

it.each([8080, 'http'])(
  'posts nothing while endpoints lag behind a renamed port with target %s',
  async (targetPort) => {
    const scene = await start({ objects: [hub('shop', withBackup())] });
    scene.put(service('shop', 'web', { tenant: 'shop', ports: [{ name: 'renamed', port: 80, targetPort }] }));
    await wait(MINUTE);
    scene.put(endpointSlice('shop', 'web', PODS.shop, { ports: [{ name: 'renamed', port: 8080 }] }));
    await wait(5000);
    expect([scene.posted(), scene.reasons()]).toEqual([[], []]);
  },
);

it('withholds only the address that AS3 refuses, also in a route domain', async () => {
  const inDomain = tenant('shop');
  inDomain.shop.defaultRouteDomain = 2;
  const scene = await start({ objects: [hub('shop', declaration(inDomain))] });
  const refusal = {
    code: 422,
    message: 'declaration is invalid',
    errors: ['static address 10.9.0.1 conflicts with bigip node /Other/10.9.0.1'],
  };
  scene.intercept(({ body }) =>
    body?.includes('10.9.0.1') ? { status: 422, body: JSON.stringify(refusal) } : undefined,
  );
  scene.put(endpointSlice('shop', 'web', ['10.1.0.3', '10.9.0.1']));
  await wait(5000);
  expect(scene.members()).toEqual([expect.stringMatching(/^10\.1\.0\.3/)]);
  expect(scene.reasons()).toEqual(['AddressConflict']);
});

it('shares the private nodes of an adopted tenant once it needs a node that is shared', async () => {
  const local = (name, ...nodes) => [
    service(name, 'web', {
      tenant: name,
      externalTrafficPolicy: 'Local',
      ports: [{ name: 'http', port: 80, nodePort: 30080 }],
    }),
    endpointSlice(
      name,
      'web',
      nodes.map((nodeName, at) => ({ address: PODS[name][at], nodeName })),
    ),
  ];
  const nodes = [node('one', { address: '192.0.2.1' }), node('two', { address: '192.0.2.2' })];
  const fromCis = tenant('shop', { servicePort: 30080, slot: { serverAddresses: ['192.0.2.1'] } });
  const objects = [...nodes, ...local('shop', 'one'), ...local('blog', 'two'), own('shop'), own('blog')];
  const scene = await start({ objects, prepare: (appliance) => appliance.declare(fromCis) });
  scene.put(...local('shop', 'one', 'two'));
  await wait(10_000);
  expect([scene.members(), scene.reasons()]).toEqual([['192.0.2.1', '192.0.2.2'], []]);
});

it("fills a pool's only slot from a Service without a priority label, as CIS does", async () => {
  const scene = await start({ objects: [own('shop', { slot: { priorityGroup: 10 } })] });
  expect([scene.members(), scene.reasons()]).toEqual([PODS.shop, []]);
});
