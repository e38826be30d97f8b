// Objects in Common that other tenants use.
import { describe, expect, it } from 'vitest';
import { declaration, tenant } from '../support/builders.ts';
import { hub, MINUTE, own, promptChanges, shared, start, wait } from './scene.ts';

describe('a shared object that is renamed', () => {
  const user = (name, pool, more = {}) => {
    const body = tenant(name);
    Object.assign(body[name].app.pool0_vs, { pool: { use: `/Common/Shared/${pool}` }, ...more });
    return hub(name, declaration(body));
  };
  const using = (pool) => [hub('common', declaration(shared({ [pool]: { class: 'Pool' } }))), user('shop', pool)];

  async function rename(together = () => undefined, ...others) {
    const scene = await start({
      objects: [...using('before'), own('blog')],
      prepare: (appliance) => appliance.missingObjects.add('/Common/gone'),
    });
    scene.intercept(({ body = '' }) => {
      if (!body.includes('"after":')) return undefined;
      if (body.includes('"shop":')) return together();
      // A device cannot remove a pool that a virtual server still uses.
      return scene.appliance.inject({ name: 'tenant-failed', tenant: 'Common' });
    });
    scene.put(...using('after'), ...others);
    await wait(5 * MINUTE);
    return scene;
  }

  it.each([
    ['', [], []],
    [', but not with an invalid one', [user('blog', 'after', { profileTCP: { bigip: '/Common/gone' } })], ['Rejected']],
  ])('goes together with the tenants that use it%s', async (_, others, reasons) => {
    const scene = await rename(undefined, ...others);
    expect(scene.appliance.stored('shop').app.pool0_vs.pool.use).toBe('/Common/Shared/after');
    expect(Object.keys(scene.appliance.stored('Common').Shared)).toEqual(['class', 'template', 'after']);
    expect(scene.reasons()).toEqual(reasons);
  });

  it('goes through once an object that its user also lacked is created', async () => {
    const scene = await rename(undefined, user('shop', 'after', { profileTCP: { bigip: '/Common/gone' } }));
    await wait(60 * MINUTE);
    expect(scene.reasons()).toEqual(['Rejected', 'Rejected']);
    scene.appliance.missingObjects.clear();
    await wait(11 * MINUTE);
    expect([scene.appliance.stored('shop').app.pool0_vs.pool.use, scene.reasons()]).toEqual([
      '/Common/Shared/after',
      [],
    ]);
  });

  it('holds up no other tenant if that request keeps failing', async () => {
    const scene = await rename(() => ({ status: 500, body: '{"code":500,"message":"crashed"}' }));
    expect(await promptChanges(scene)).toBeGreaterThanOrEqual(19);
  });
});

it('an object that is added to Common wakes the tenants that were refused for it, and no others', async () => {
  const using = (name, reference) => {
    const body = tenant(name);
    body[name].app.pool0_vs.pool = reference;
    return hub(name, declaration(body));
  };
  const scene = await start({
    objects: [using('shop', { use: '/Common/Shared/late' }), using('blog', { bigip: '/Common/gone' })],
    prepare: (appliance) => appliance.missingObjects.add('/Common/gone'),
    settleMs: 20 * MINUTE,
  });
  scene.put(hub('common', declaration(shared({ late: { class: 'Pool' } }))));
  await wait(10_000);
  expect([scene.posted(), scene.appliance.tenants()]).toEqual([
    [['Common'], ['shop']],
    ['Common', 'shop'],
  ]);
});
