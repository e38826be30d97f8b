// The periodic comparison with the stored copy puts right what happened behind the agent's back.
import { expect } from 'vitest';
import { declaration } from '../support/builders.ts';
import { it } from '../support/scene.ts';
import { filled, hubOf, pods, poolOf, tenantWith } from '../support/tenants.ts';

const VERIFIED = { tenants: ['shop', 'blog'], flags: ['--verify-interval=0.2'] };

const reads = ({ appliance }) => appliance.requests.filter(({ url }) => url.includes('/data-group/'));

async function moreReads(scene, count) {
  const wanted = reads(scene).length + count;
  await scene.until(() => reads(scene).length >= wanted);
}

it('asks nothing of AS3, and writes nothing, while the stored version stays the same', async ({ play }) => {
  const scene = await play(VERIFIED);
  await moreReads(scene, 3);
  const from = scene.appliance.requests.length;
  await moreReads(scene, 3);
  const requests = scene.appliance.requests.slice(from);
  expect(requests.filter(({ method, url }) => method !== 'GET' || url.includes('/appsvcs/'))).toEqual([]);
});

it('refills an appliance that was wiped', async ({ play }) => {
  const scene = await play(VERIFIED);
  scene.appliance.wipe();
  await scene.has('shop');
  await scene.has('blog');
});

it('refills a wiped appliance with the last accepted template when the ConfigMap is broken', async ({ play }) => {
  const scene = await play(VERIFIED);
  scene.apply(hubOf('shop', '{'));
  await scene.problem('InvalidTemplate');
  scene.appliance.wipe();
  await scene.has('shop');
});

it('refills a wiped appliance from what it last knew while the API server is down', async ({ play }) => {
  const scene = await play(VERIFIED);
  await scene.kube.close();
  await scene.problem('ApiServerUnavailable');
  scene.appliance.wipe();
  await scene.has('shop');
});

it('marks its tenants again when AS3 has lost its stored copy but not their partitions', async ({ play }) => {
  const scene = await play(VERIFIED);
  const changed = [];
  scene.appliance.onApply((name) => changed.push(name));
  scene.appliance.restore({ ...scene.appliance.snapshot(), stored: new Map() });
  await scene.until(() => scene.marker('shop') && scene.marker('blog'));
  expect(changed).toEqual([]);
});

it('undoes a restore: old members and templates go, and so does a tenant deleted since', async ({ play }) => {
  const scene = await play({ ...VERIFIED, tenants: ['shop', 'blog', 'wiki'] });
  const backup = scene.appliance.snapshot();
  scene.apply(hubOf('shop', declaration(tenantWith('shop', {}, { remark: 'new' }))));
  scene.removeConfigMap('wiki');
  await scene.follows('shop', 3);
  await scene.gone('wiki');
  const posted = scene.record();
  scene.appliance.restore(backup);
  await scene.has('shop', 3);
  await scene.gone('wiki');
  expect(scene.appliance.stored('shop').remark).toBe('new');
  expect(posted().flat()).not.toContain('blog');
});

it('repeats the member changes that a reboot before the save lost', async ({ play }) => {
  const scene = await play(VERIFIED);
  await scene.follows('shop', 3);
  const posted = scene.record();
  scene.appliance.reboot();
  expect(scene.addresses(poolOf('shop'))).toEqual(pods('shop'));
  await scene.has('shop', 3);
  expect(posted().flat()).not.toContain('blog');
});

it.for([
  ['dropped its marker', () => ({})],
  ['kept its marker', ({ constants }) => ({ constants })],
])('puts a tenant right after another writer that %s', async ([, kept], { play }) => {
  const scene = await play(VERIFIED);
  const [posted, before] = [scene.record(), scene.appliance.stored('shop')];
  scene.appliance.declare({ shop: { ...filled('shop', ['10.200.0.1']).shop, ...kept(before) } });
  await scene.has('shop');
  await moreReads(scene, 2);
  expect(scene.appliance.stored('shop')).toEqual(before);
  expect(posted()).toEqual([['shop']]);
});

it.for([{ name: 'as3-restarting' }, { name: 'read-failed' }])(
  'does not take the 404 of $name for an appliance without tenants',
  async (fault, { play }) => {
    const scene = await play(VERIFIED);
    const posted = scene.record();
    for (const restarted of [false, true]) {
      if (restarted) await scene.restart(() => scene.appliance.inject(fault, { times: 2 }));
      else scene.appliance.inject(fault, { times: 2 });
      await scene.until(() => scene.appliance.pendingFaults().length === 0);
      await scene.settle();
    }
    expect(posted()).toEqual([]);
  },
);
