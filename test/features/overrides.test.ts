// What a ConfigMap can say besides its tenants: overrides, as3: "false", persist, syncToGroup and schemaVersion.
import { describe, expect, it } from 'vitest';
import { declaration, hubConfigMap, tenant } from '../support/builders.ts';
import { warning } from '../support/reports.ts';
import { startShop } from '../support/scene.ts';
import { hubOf, poolOf, SHOP, sliceOf, withPool } from '../support/tenants.ts';

const patch = (pool0, name = 'shop') => ({ declaration: { [name]: { app: { pool0 } } } });
const override = (name, template, { place = 'hub', on = 'true' } = {}) =>
  hubConfigMap(place, name, template, { labels: { as3: undefined, overrideAS3: on } });
const storedPool = (appliance) => appliance.stored('shop').app.pool0;
const postsOf = (appliance, name) => appliance.posts.filter(({ tenants }) => tenants.includes(name));

describe('an override', () => {
  it('is merged in name order, replaces arrays and creates no tenant', async () => {
    const objects = [
      hubOf('shop', withPool('shop', { monitors: ['http', 'tcp'], slowRampTime: 5 })),
      override('b', patch({ minimumMembersActive: 3 })),
      override('a', patch({ minimumMembersActive: 2, monitors: ['icmp'] })),
      override('c', declaration(tenant('undeclared'))),
    ];
    const { appliance, addresses } = await startShop({ objects });
    expect(storedPool(appliance)).toMatchObject({ monitors: ['icmp'], slowRampTime: 5, minimumMembersActive: 3 });
    expect(addresses(poolOf('shop'))).toEqual(SHOP);
    expect(appliance.tenants()).toEqual(['blog', 'shop']);
    expect(postsOf(appliance, 'shop')).toHaveLength(1);
  });

  it.each([
    ['switched off', ({ apply }) => apply(override('a', patch({ slowRampTime: 5 }), { on: 'false' }))],
    ['deleted', ({ kube }) => kube.remove('ConfigMap', 'hub', 'a')],
  ])('posts only its tenant when it is added and %s', async (_, end) => {
    const stage = await startShop();
    stage.apply(override('a', patch({ slowRampTime: 5 })));
    await stage.agent.until(() => storedPool(stage.appliance).slowRampTime === 5);
    end(stage);
    await stage.agent.until(() => storedPool(stage.appliance).slowRampTime === undefined);
    await stage.roundTrip();
    expect(stage.newPosts()).toEqual([['shop'], ['shop'], ['blog']]);
  });

  it('is the only one when --override-as3-declaration names it, even outside the hub', async () => {
    const objects = [
      override('named', patch({ slowRampTime: 5 }), { place: 'other' }),
      override('unnamed', patch({ minimumMembersActive: 2 })),
    ];
    const { appliance } = await startShop({ objects, flags: ['--override-as3-declaration=other/named'] });
    expect(storedPool(appliance).slowRampTime).toBe(5);
    expect(storedPool(appliance).minimumMembersActive).toBeUndefined();
  });

  it('stays in force when it breaks, and members keep following pods', async () => {
    const { agent, appliance, apply, holds } = await startShop({
      objects: [override('a', patch({ slowRampTime: 5 }))],
    });
    apply(override('a', '{'));
    expect(await warning(agent, 'InvalidTemplate')).toMatchObject({ configMap: 'hub/a' });
    apply(sliceOf('shop', [SHOP[0]]));
    await holds(poolOf('shop'), [SHOP[0]]);
    expect(storedPool(appliance).slowRampTime).toBe(5);
  });
});

it('removes the tenants of a ConfigMap with as3: "false" without delay or hold, and restores them', async () => {
  const args = ['--delete-delay=3600', '--max-deletions=0'];
  const { agent, appliance, apply, holds } = await startShop({ flags: args });
  apply(['shop', 'blog'].map((name) => hubOf(name, undefined, { labels: { as3: 'false' } })));
  await agent.until(() => appliance.tenants().length === 0);
  apply(hubOf('shop'));
  await holds(poolOf('shop'), SHOP);
  expect(appliance.tenants()).toEqual(['shop']);
});

describe("a template's", () => {
  const shopWith = (envelope) => [hubOf('shop', { ...declaration(tenant('shop')), ...envelope })];

  it.each([
    [true, 1],
    [false, 0],
  ])('persist: %s saves edits accordingly, and member changes only at the end', async (persist, saves) => {
    const { agent, appliance, apply, holds } = await startShop();
    apply(hubOf('shop', { ...withPool('shop', { slowRampTime: 5 }), persist }));
    await agent.until(() => storedPool(appliance).slowRampTime);
    apply(sliceOf('shop', [SHOP[0]]));
    await holds(poolOf('shop'), [SHOP[0]]);
    expect(appliance.posts.slice(-2).map(({ body }) => body.persist)).toEqual([persist, false]);
    const before = appliance.saves;
    await agent.stop();
    expect(appliance.saves - before).toBe(saves);
  });

  it('syncToGroup goes with every post of its tenant, and with no other', async () => {
    const { appliance, apply, holds, roundTrip } = await startShop({
      objects: shopWith({ syncToGroup: '/Common/pair' }),
    });
    apply(sliceOf('shop', [SHOP[0]]));
    await Promise.all([holds(poolOf('shop'), [SHOP[0]]), roundTrip()]);
    const groups = (name) => postsOf(appliance, name).map(({ body }) => body.syncToGroup);
    expect([groups('shop'), groups('blog')]).toEqual([
      ['/Common/pair', '/Common/pair'],
      [undefined, undefined],
    ]);
  });

  it.each([
    ['3.1.0', '3.1.0'],
    ['3.9.0', '3.9.0'],
    ['3.56.0', '3.40.0'],
  ])('schemaVersion %s is posted as %s to AS3 3.40', async (schemaVersion, posted) => {
    const objects = [hubOf('shop', declaration({ schemaVersion }, tenant('shop')))];
    const { appliance, apply, holds } = await startShop({ objects, appliance: { version: '3.40.0' } });
    apply(sliceOf('shop', [SHOP[0]]));
    await holds(poolOf('shop'), [SHOP[0]]);
    expect(appliance.posts.at(-1).body.declaration).toMatchObject({ schemaVersion: posted, updateMode: 'selective' });
  });

  it('dry-run action deploys nothing and affects no other tenant', async () => {
    const { agent, appliance, roundTrip } = await startShop({ objects: shopWith({ action: 'dry-run' }) });
    await warning(agent, 'DryRun');
    await roundTrip();
    expect(appliance.tenants()).toEqual(['blog']);
  });
});
