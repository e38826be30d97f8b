// Common goes first, has two results in each reply, and is removed only on request.
import { expect } from 'vitest';
import { declaration } from '../support/builders.ts';
import { it } from '../support/scene.ts';
import { backend, hubOf, tenantWith } from '../support/tenants.ts';

const common = (objects = {}, options = {}) => {
  const Shared = { class: 'Application', template: 'shared', sorry: { class: 'Pool' }, ...objects };
  // Common waits for the same watch as shop, so that shop cannot be ready to post before it.
  return hubOf('z-common', declaration({ Common: { class: 'Tenant', Shared } }), { namespaces: 'shop', ...options });
};
const front = { class: 'Service_TCP', virtualAddresses: ['198.51.100.1'], virtualPort: 80 };
const user = (pool = 'sorry') =>
  hubOf('shop', declaration(tenantWith('shop', { front: { ...front, pool: { use: `/Common/Shared/${pool}` } } })));
const OBJECTS = [user(), backend('shop'), common()];
const statuses = ({ appliance }) => new Set(appliance.posts.map(({ status }) => status));

it('posts Common once and before the tenants that point into it', async ({ play }) => {
  const scene = await play({ objects: OBJECTS });
  await scene.has('shop');
  await scene.follows('shop', 2);
  await scene.restart();
  await scene.settle();
  expect(scene.record(0)()).toEqual([['Common'], ['shop'], ['shop']]);
  expect(statuses(scene)).toEqual(new Set([200]));
});

it('posts an edit of Common before the edit that needs it', async ({ play }) => {
  const scene = await play({ objects: OBJECTS });
  await scene.has('shop');
  const posted = scene.record();
  await scene.restart(() => scene.apply(user('spare'), common({ spare: { class: 'Pool' } })));
  await scene.until(() => posted().length === 2);
  expect(posted()).toEqual([['Common'], ['shop']]);
  expect(statuses(scene)).toEqual(new Set([200]));
});

it('delivers a refused tenant as soon as Common arrives', async ({ play }) => {
  const scene = await play({ objects: [user(), backend('shop')] });
  await scene.problem('Rejected', 'shop');
  scene.apply(common());
  await scene.has('shop');
  await scene.untroubled();
});

it('does not take Common for applied when only one of its two passes succeeds', async ({ play }) => {
  const scene = await play({ objects: OBJECTS });
  await scene.has('shop');
  scene.appliance.inject({ name: 'tenant-failed', tenant: 'Common' });
  scene.apply(common({ spare: { class: 'Pool' } }));
  await scene.problem('Rejected', 'Common');
  await scene.until(() => scene.appliance.stored('Common').Shared.spare);
  await scene.untroubled();
});

it.for([
  ['deleted', (scene) => scene.removeConfigMap('z-common')],
  ['labelled as3: "false"', (scene) => scene.apply(common({}, { labels: { as3: 'false' } }))],
])('keeps Common when its ConfigMap is %s, until it is declared empty', async ([, withdraw], { play }) => {
  const scene = await play({ objects: [common()], idle: true });
  scene.appliance.addHandMade('Common', { pools: { ldap: ['192.0.2.9'] } });
  await scene.run();
  await scene.until(() => scene.appliance.stored('Common'));
  withdraw(scene);
  await scene.problem('DeletionHeld', 'Common');
  await scene.outlastDeleteDelay();
  expect(scene.appliance.pools()).toHaveProperty(['/Common/Shared/sorry']);

  scene.apply(hubOf('z-common', declaration({ Common: { class: 'Tenant' } })));
  await scene.until(() => !scene.appliance.pools()['/Common/Shared/sorry']);
  expect(scene.addresses('/Common/ldap')).toEqual(['192.0.2.9']);
  await scene.untroubled();
});
