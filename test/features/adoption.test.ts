// A tenant without a marker is taken over only if nothing would be lost, or on request.
import { expect } from 'vitest';
import { declaration, tenant } from '../support/builders.ts';
import { it } from '../support/scene.ts';
import { ADOPT, backend, filled, hubOf, pods, poolOf, sliceOf, team } from '../support/tenants.ts';

const OLD = ['10.200.0.1'];
const declared =
  (extra = {}) =>
  ({ appliance }) =>
    appliance.declare({ shop: { ...filled('shop', OLD).shop, ...extra } });
const handMade =
  (objects) =>
  ({ appliance }) =>
    appliance.addHandMade('shop', objects);

it.for([
  ['from another AS3 client', declared()],
  ['made by hand with the same application', handMade({ pools: { 'app/pool0': OLD } })],
  ['that is an empty partition', handMade({})],
])('adopts a tenant %s', async ([, prepare], { play }) => {
  const scene = await play({ objects: team('shop'), idle: true });
  prepare(scene);
  await scene.run();
  await scene.has('shop');
  expect(scene.marker('shop').source).toBe('hub/shop');
});

it('changes nothing on the device when the adopted tenant is already right', async ({ play }) => {
  const scene = await play({ objects: team('shop'), idle: true });
  scene.appliance.declare(tenant('shop', { servicePort: 8080, slot: { serverAddresses: pods('shop') } }));
  const changed = [];
  scene.appliance.onApply((name) => changed.push(name));
  await scene.run();
  await scene.until(() => scene.marker('shop'));
  expect(changed).not.toContain('shop');
});

it('holds a tenant whose Service has no ready pods, until it has one', async ({ play }) => {
  const scene = await play({ objects: [team('shop'), sliceOf('shop', [])], idle: true });
  declared()(scene);
  await scene.run();
  expect((await scene.problem('AdoptionHeld', 'shop')).message).toContain('for want of ready pods');
  expect(scene.addresses(poolOf('shop'))).toEqual(OLD);
  await scene.follows('shop', 1);
  await scene.untroubled();
});

it.for([
  ['an application would be lost', declared({ legacy: { class: 'Application' } }), team('shop'), 'legacy'],
  ['a filled pool has no Service', declared(), hubOf('shop'), 'app/pool0'],
  ['a hand-made virtual would be lost', handMade({ virtuals: ['front'] }), team('shop'), 'outside any application'],
  ['a hand-made pool would be lost', handMade({ pools: { 'crm/db': OLD } }), team('shop'), 'crm'],
  ['it is declared empty', declared(), hubOf('shop', declaration({ shop: { class: 'Tenant' } })), 'delete'],
])('holds a tenant until it is told to adopt it, when %s', async ([, prepare, objects, loss], { play }) => {
  const scene = await play({ objects: [objects], idle: true });
  prepare(scene);
  const posted = scene.record();
  await scene.run();
  expect((await scene.problem('AdoptionHeld', 'shop')).message).toContain(loss);
  await scene.settle();
  expect(posted()).toEqual([]);

  scene.apply(hubOf('shop', scene.kube.get('ConfigMap', 'hub', 'shop').data.template, ADOPT));
  await scene.until(() => posted().length > 0);
  expect(Object.values(scene.appliance.pools()).flat()).not.toContainEqual(
    expect.objectContaining({ address: OLD[0] }),
  );
  await scene.until(async () => (await scene.status()).problems.every(({ reason }) => reason !== 'AdoptionHeld'));
});

it('ends a hold when the missing Service appears', async ({ play }) => {
  const scene = await play({ objects: [hubOf('shop')], idle: true });
  declared()(scene);
  await scene.run();
  await scene.problem('AdoptionHeld', 'shop');
  scene.apply(backend('shop').reverse());
  await scene.has('shop');
  await scene.untroubled();
});

it('holds a tenant that another client created since the last read', async ({ play }) => {
  const scene = await play({ flags: ['--verify-interval=0'] });
  const posted = scene.record();
  declared({ legacy: { class: 'Application' } })(scene);
  scene.apply(team('shop'));
  await scene.problem('AdoptionHeld', 'shop');
  expect(posted()).toEqual([]);
});

it('never touches unmarked tenants that it does not declare, or held ones that it stops declaring', async ({
  play,
}) => {
  const scene = await play({ objects: [hubOf('shop')], idle: true });
  scene.appliance.declare({ ...filled('shop'), ...filled('blog') });
  scene.appliance.addHandMade('crm', { virtuals: ['front'] });
  const posted = scene.record();
  await scene.run();
  await scene.problem('AdoptionHeld', 'shop');
  scene.removeConfigMap('shop');
  await scene.outlastDeleteDelay();
  expect(posted()).toEqual([]);
  expect(scene.appliance.tenants()).toEqual(['blog', 'crm', 'shop', 'witness']);
  expect(scene.addresses(poolOf('shop'))).toEqual(pods('shop'));
});
