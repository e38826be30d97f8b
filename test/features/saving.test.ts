// Which posts save the appliance's configuration, and how the others come to be saved.
import { expect } from 'vitest';
import { declaration, tenant } from '../support/builders.ts';
import { it } from '../support/scene.ts';
import { backend, hubOf, pods, poolOf, tenantWith } from '../support/tenants.ts';
import { until } from '../support/wait.ts';

const lastBody = ({ appliance }) => appliance.posts.at(-1).body;
const edit = hubOf('shop', declaration(tenantWith('shop', {}, { remark: 'edited' })));

it('saves with a template edit but not with a member change, and always posts selectively', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  const saves = scene.appliance.saves;
  await scene.follows('shop', 2);
  expect(lastBody(scene).persist).toBe(false);
  expect(scene.appliance.saves).toBe(saves);

  scene.apply(hubOf('shop', declaration({ updateMode: 'complete' }, tenantWith('shop', {}, { remark: 'edited' }))));
  await scene.until(() => scene.appliance.saves > saves);
  expect(lastBody(scene)).toMatchObject({ persist: true, declaration: { updateMode: 'selective' } });
  expect(scene.appliance.tenants()).toEqual(['shop', 'witness']);
});

it('saves member changes at shutdown, and revokes its token', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  await scene.follows('shop', 2);
  expect(await scene.agent.stop()).toBe(0);
  expect(scene.appliance.activeTokens()).toEqual([]);
  scene.appliance.reboot();
  expect(scene.addresses(poolOf('shop'))).toEqual(pods('shop', 2));
});

it('does not save at shutdown when all is saved', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  const saves = scene.appliance.saves;
  await scene.agent.stop();
  expect(scene.appliance.saves).toBe(saves);
});

it('never saves for a template that says persist: false', async ({ play }) => {
  const scene = await play({ objects: backend('shop') });
  const saves = scene.appliance.saves;
  scene.apply(hubOf('shop', { ...declaration(tenant('shop')), persist: false }));
  await scene.has('shop');
  await scene.follows('shop', 2);
  scene.removeConfigMap('shop');
  await scene.gone('shop');
  await scene.agent.stop();
  expect(scene.appliance.saves).toBe(saves);
});

it('reports a failed save, keeps delivering, and saves as soon as it can', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  scene.appliance.inject('save-failed', { times: Infinity });
  scene.apply(edit);
  await scene.problem('SaveFailed');
  await scene.follows('shop', 2);
  scene.appliance.clearFaults();
  await scene.untroubled();
  scene.appliance.reboot();
  expect(scene.appliance.stored('shop').remark).toBe('edited');
  expect(scene.addresses(poolOf('shop'))).toEqual(pods('shop', 2));
});

it('does not take a tenant for applied when a failed save hides its failure', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  scene.appliance.inject('save-failed');
  scene.appliance.inject({ name: 'tenant-failed', tenant: 'shop' });
  scene.apply(edit);
  await scene.until(() => scene.appliance.stored('shop').remark === 'edited');
  await scene.untroubled();
});

it('says so when the save at shutdown fails', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  await scene.follows('shop', 2);
  scene.appliance.inject('save-failed');
  await scene.agent.stop();
  await until(() => scene.agent.logs.some(({ reason }) => reason === 'SaveFailed'));
});
