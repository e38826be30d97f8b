// One address is one node on the device, so addresses that change tenants must leave before they arrive.
import { expect } from 'vitest';
import { declaration, tenant } from '../support/builders.ts';
import { it } from '../support/scene.ts';
import { backend, filled, hubOf, pods, poolOf } from '../support/tenants.ts';

const [SHOP, BLOG, WIKI] = ['shop', 'blog', 'wiki'].map((name) => pods(name)[0]);
const FREE = '10.200.0.1';
const refusals = ({ appliance }) => appliance.posts.filter(({ status }) => status !== 200);

const MOVES = [
  ['moves to another tenant', { blog: [BLOG, SHOP], shop: [] }],
  ['is swapped with another', { blog: [SHOP], shop: [BLOG] }],
  ['goes round three tenants', { blog: [SHOP], wiki: [BLOG], shop: [WIKI] }],
];
const WHEN = [
  ['while it runs', (_, change) => change()],
  ['while it is down', (scene, change) => scene.restart(change)],
];

it.for(MOVES.flatMap(([move, wanted]) => WHEN.map(([when, make]) => [move, when, wanted, make])))(
  'converges without a refusal when an address %s %s',
  async ([, , wanted, make], { play }) => {
    const scene = await play({ tenants: ['shop', 'blog', 'wiki'], namespace: 'apps' });
    await make(scene, () => Object.entries(wanted).forEach(([name, addresses]) => scene.setPods(name, addresses)));
    for (const [name, addresses] of Object.entries(wanted)) await scene.holds(poolOf(name), addresses);
    expect(refusals(scene)).toEqual([]);
  },
);

it('delivers the other members of a tenant that waits for an address', async ({ play }) => {
  const scene = await play({ tenants: ['shop', 'blog'] });
  scene.setPods('blog', [SHOP, FREE]);
  await scene.holds(poolOf('blog'), [FREE]);
  expect((await scene.problem('AddressConflict', 'blog')).message).toContain('tenant shop');
  scene.setPods('shop', ['10.200.0.2']);
  await scene.holds(poolOf('blog'), [SHOP, FREE]);
  await scene.untroubled();
  expect(refusals(scene)).toEqual([]);
});

it('gives a new address that two tenants want at once to one of them', async ({ play }) => {
  const scene = await play({ tenants: ['shop', 'blog'], namespace: 'apps' });
  await scene.restart(() => ['shop', 'blog'].forEach((name) => scene.setPods(name, [...pods(name), FREE])));
  await scene.problem('AddressConflict');
  expect(['shop', 'blog'].filter((name) => scene.addresses(poolOf(name)).includes(FREE))).toHaveLength(1);
  expect(refusals(scene)).toEqual([]);
});

it('lets tenants that share nodes have the same address', async ({ play }) => {
  const sharing = (name) => [hubOf(name, declaration(tenant(name, { slot: { shareNodes: true } }))), backend(name)];
  const scene = await play({ objects: ['shop', 'blog'].map(sharing) });
  await scene.has('shop');
  scene.setPods('blog', [SHOP]);
  await scene.holds(poolOf('blog'), [SHOP]);
  expect(scene.addresses(poolOf('shop'))).toEqual([SHOP]);
});

it.for([
  ["another client's new tenant", (appliance) => appliance.declare(filled('crm', [FREE]))],
  ['a hand-made partition', (appliance) => appliance.addHandMade('crm', { pools: { db: [FREE] } })],
])('keeps following pods when %s has one of their addresses', async ([, occupy], { play }) => {
  const scene = await play({ tenants: ['shop'] });
  const posted = scene.record();
  occupy(scene.appliance);
  scene.setPods('shop', [FREE, ...pods('shop', 2)]);
  await scene.has('shop', 2);
  await scene.problem('AddressConflict', 'shop');
  expect(posted().flat()).not.toContain('crm');
});
