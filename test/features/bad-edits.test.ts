// Invalid is not deleted: the last accepted template stays in force, and its members keep following pods.
import { expect } from 'vitest';
import { declaration, endpointSlice, tenant } from '../support/builders.ts';
import { it } from '../support/scene.ts';
import { backend, hubOf, needing, pods, poolOf, tenantWith } from '../support/tenants.ts';

const GOOD = declaration(tenant('shop'));
const BOTH = { namespaces: 'shop,blog' };
const shopWith = (pool0) => declaration(tenantWith('shop', { pool0 }));

it.for([
  ['broken JSON', hubOf('shop', JSON.stringify(GOOD).slice(0, -2)), 'InvalidTemplate'],
  ['broken YAML', hubOf('shop', 'class: ADC\n  shop: [\n'), 'InvalidTemplate'],
  ['an empty text', hubOf('shop', ''), 'InvalidTemplate'],
  ['no template', { ...hubOf('shop'), data: {} }, 'InvalidTemplate'],
  ['no tenants', hubOf('shop', declaration()), 'InvalidTemplate'],
  ['members as an object', hubOf('shop', shopWith({ class: 'Pool', members: {} })), 'InvalidTemplate'],
  ['a mistyped label', hubOf('shop', GOOD, { labels: { as3: 'yes' } }), 'InvalidTemplate'],
  ['a broken annotation', hubOf('shop', GOOD, { namespaces: 'shop: [' }), 'InvalidTemplate'],
  ['an edit that AS3 refuses', hubOf('shop', declaration(tenantWith('shop', needing('/Common/gone')))), 'Rejected'],
])('keeps the tenant following its pods after %s, across a restart too', async ([, manifest, reason], { play }) => {
  const scene = await play({ tenants: ['shop'] });
  const { appliance } = scene;
  appliance.missingObjects.add('/Common/gone');
  const accepted = appliance.stored('shop');

  scene.apply(manifest);
  expect(await scene.problem(reason)).toMatchObject({ configMap: 'hub/shop' });
  await scene.follows('shop', 2);
  await scene.restart(() => scene.scale('shop', 3));
  await scene.has('shop', 3);
  await scene.problem(reason);
  await scene.outlastDeleteDelay();
  await scene.follows('shop', 1);
  expect(appliance.stored('shop')).toEqual(accepted);

  scene.apply(hubOf('shop', declaration(tenantWith('shop', {}, { remark: 'mended' }))));
  await scene.until(() => appliance.stored('shop').remark === 'mended');
  await scene.untroubled();
});

it('recovers static members and the namespaces to look in from the appliance alone', async ({ play }) => {
  const members = [
    { servicePort: 80, serverAddresses: [] },
    { servicePort: 80, serverAddresses: ['192.0.2.9'] },
  ];
  const options = { namespaces: 'sales' };
  const objects = [
    hubOf('shop', shopWith({ class: 'Pool', members }), options),
    backend('shop', pods('shop'), 'sales'),
  ];
  const scene = await play({ objects });
  await scene.holds(poolOf('shop'), [...pods('shop'), '192.0.2.9']);
  await scene.restart(() => scene.apply(hubOf('shop', '{'), endpointSlice('sales', 'shop', [])));
  await scene.holds(poolOf('shop'), ['192.0.2.9']);
  scene.apply(endpointSlice('sales', 'shop', pods('shop', 2)));
  await scene.holds(poolOf('shop'), [...pods('shop', 2), '192.0.2.9']);
});

it('never posts back a copy whose secrets the appliance has masked', async ({ play }) => {
  const constants = { class: 'Constants', maskConstants: true, key: 'hidden' };
  const objects = [hubOf('shop', declaration(tenantWith('shop', {}, { constants }))), backend('shop')];
  const scene = await play({ objects });
  await scene.has('shop');
  await scene.restart(() => scene.apply(hubOf('shop', '{')));
  scene.scale('shop', 2);
  await scene.problem('TemplateLost', 'shop');
  await scene.settle();
  expect(JSON.stringify(scene.appliance.posts.map(({ body }) => body))).not.toContain('MASKED');
});

it('delivers the sound tenant of a ConfigMap beside a broken one', async ({ play }) => {
  const objects = [hubOf('both', declaration(tenant('shop'), tenant('blog')), BOTH), backend('shop'), backend('blog')];
  const scene = await play({ objects });
  await scene.has('shop');
  const broken = tenantWith('shop', { pool0: { class: 'Pool', members: {} } });
  scene.apply(hubOf('both', declaration(broken, tenantWith('blog', {}, { remark: 'edited' })), BOTH));
  await scene.problem('InvalidTemplate', 'shop');
  await scene.until(() => scene.appliance.stored('blog')?.remark === 'edited');
  await scene.follows('shop', 2);
});

it('keeps a tenant that moves into a ConfigMap which cannot be read', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  scene.apply(hubOf('new-home', JSON.stringify(GOOD).slice(0, -2)));
  scene.removeConfigMap('shop');
  await scene.outlastDeleteDelay();
  await scene.follows('shop', 2);
});

it('deletes the tenant of a broken ConfigMap once that is deleted', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  scene.apply(hubOf('shop', '{'));
  await scene.problem('InvalidTemplate');
  scene.removeConfigMap('shop');
  await scene.gone('shop');
});

const edited = (name, properties = {}) => tenantWith(name, {}, { remark: 'trial', ...properties });
it.for([
  ['the action', (...names) => ({ ...declaration(...names.map((name) => edited(name))), action: 'dry-run' })],
  ['the declaration', (...names) => declaration({ controls: { dryRun: true } }, ...names.map((name) => edited(name)))],
  ['the tenant', (...names) => declaration(...names.map((name) => edited(name, { controls: { dryRun: true } })))],
])('deploys nothing of a dry run asked for in %s, and all of the others', async ([, trial], { play }) => {
  const scene = await play({ tenants: ['shop', 'blog'], objects: backend('wiki') });
  scene.apply(hubOf('shop', trial('shop', 'wiki'), { namespaces: 'shop,wiki' }));
  await scene.follows('blog', 2);
  await scene.problem('DryRun', 'wiki');
  await scene.follows('shop', 2);
  await scene.outlastDeleteDelay();
  expect(scene.appliance.tenants()).toEqual(['blog', 'shop', 'witness']);
  expect(JSON.stringify(scene.appliance.posts.map(({ body }) => body))).not.toMatch(/trial|dry-?run/i);
});
