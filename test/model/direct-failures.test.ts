// Direct updates when the agent dies, the leader changes, or the device refuses or misbehaves.
import { describe, expect, it, onTestFinished } from 'vitest';
import { declaration, endpointSlice, namespace, podAddresses, range, service, tenant } from '../support/builders.ts';
import { withMetadata } from '../support/view.ts';
import { DIRECT, idleNodes, startDirect } from './direct.ts';
import { MemoryApi } from './memory-api.ts';
import { startRig } from './rig.ts';
import { hub, MINUTE, own, PODS, wait } from './scene.ts';

const [FIRST, SECOND] = PODS.shop;
const NEW = '10.1.0.3';
const shop = (...endpoints) => endpointSlice('shop', 'web', endpoints);
const AS3 = { options: { ...DIRECT, memberUpdates: 'as3' } };
const ENABLED = PODS.shop.map((address) => `${address} enable`);

/** Replaces a pod of shop, and waits. Returns whether the device has followed. */
async function replacePod(scene, host, waitMs) {
  scene.put(shop(FIRST, `10.1.0.${host}`));
  await wait(waitMs);
  return scene.members().join() === `${FIRST},10.1.0.${host}`;
}

describe('after a crash', () => {
  const cases = ['direct', 'as3'].flatMap((mode) => range(7).map((calls) => [calls, mode]));

  it.each(cases)(
    'that follows %i calls, an agent in mode %s takes the device back to the stored copy',
    async (calls, mode) => {
      const scene = await startDirect();
      scene.put(shop(NEW, { address: SECOND, terminating: true, serving: true }));
      await wait(20 * calls + 10);
      scene.put(shop(...PODS.shop));
      scene.restart({ options: { ...DIRECT, memberUpdates: mode } });
      await wait(20_000);
      expect([scene.states(), idleNodes(scene.appliance, 'shop')]).toEqual([ENABLED, []]);
      expect(scene.appliance.members('/shop/app/pool0').filter(({ description }) => description)).toEqual([]);
      expect(scene.reasons()).not.toContain('DisabledOnDevice');
    },
  );

  it('the next agent repeats no write, reports no drift, and catches up', async () => {
    const scene = await startDirect();
    scene.put(shop(NEW, { address: SECOND, terminating: true, serving: true }));
    await wait(1000);
    const writes = scene.writes();
    scene.restart();
    await wait(5000);
    expect([scene.tenant().state, scene.posted()]).toEqual(['synced', []]);
    await wait(MINUTE);
    expect([scene.writes(), scene.results(), scene.reasons()]).toEqual([writes, ['shop no change'], []]);
  });

  it.each([
    ['direct', {}],
    ['as3', AS3],
  ])('a pool that is frozen keeps the members of the device, in mode %s', async (_, settings) => {
    const scene = await startDirect();
    scene.put(shop(NEW));
    await wait(1000);
    scene.api.store.remove('Service', 'shop', 'web');
    scene.put(own('shop', { pools: 2 }));
    scene.restart(settings);
    await wait(8000);
    expect([scene.members(), scene.stored()]).toEqual([[NEW], [NEW]]);
    scene.put(service('shop', 'web', { tenant: 'shop' }));
  });

  it.each([
    ['direct', {}],
    ['as3', AS3],
  ])('an edit of members leaves no pod out while the device cannot be read, in mode %s', async (_, settings) => {
    const scene = await startDirect();
    scene.put(shop(FIRST, SECOND, NEW));
    await wait(1000);
    const history = [];
    scene.appliance.onApply(() => history.push(scene.members().join()));
    scene.appliance.inject({ name: 'ltm-403', on: 'ltm-read' }, { times: Infinity });
    scene.put(own('shop', { slot: { remark: 'edited' } }));
    scene.restart(settings);
    await wait(20_000);
    expect(new Set(history)).toEqual(new Set([[FIRST, SECOND, NEW].join()]));
  });

  it('the marker names the Service of every member, since only a post hands a pool to another', async () => {
    const scene = await startDirect();
    scene.put(
      service('shop', 'web'),
      service('shop', 'next', { tenant: 'shop' }),
      endpointSlice('shop', 'next', [NEW]),
    );
    await wait(15_000);
    expect([scene.members(), scene.stored(), scene.writes()]).toEqual([[NEW], [NEW], []]);
  });

  it('no post carries what AS3 has masked in its copy', async () => {
    const body = tenant('shop');
    body.shop.constants = { class: 'Constants', maskConstants: true, password: 'real' };
    const scene = await startDirect({ objects: [hub('shop', declaration(body))] });
    await replacePod(scene, 3, 1000);
    scene.restart();
    // The catch-up falls due while writes are waiting.
    await wait(55_000);
    scene.appliance.options.restMs = 400;
    scene.put(shop(FIRST, NEW, ...podAddresses(20)));
    await wait(15_000);
    const passwords = scene.appliance.posts.map(({ body }) => body.declaration.shop.constants.password);
    expect([scene.stored().length < 22, passwords]).toEqual([true, ['real', 'real']]);
  });

  it.each([
    [
      'its pools cannot be read',
      ({ appliance }) => appliance.inject({ name: 'ltm-403', on: 'ltm-read' }, { times: Infinity }),
    ],
    ['someone has deleted a pool', ({ appliance }) => appliance.byHand.deletePool('/shop/app/pool0')],
  ])('a frozen pool holds up the others of its tenant for a minute at most, though %s', async (_, accident) => {
    const api = [service('shop', 'api', { tenant: 'shop', pool: 'pool1' }), endpointSlice('shop', 'api', ['10.1.2.1'])];
    const scene = await startDirect({ objects: [own('shop', { pools: 2 }), ...api] });
    scene.put(hub('shop', '{ broken'));
    scene.api.store.remove('Service', 'shop', 'api');
    await wait(MINUTE);
    accident(scene);
    scene.restart();
    expect(await replacePod(scene, 3, 70_000)).toBe(true);
    expect(scene.appliance.members('/shop/app/pool1')).toHaveLength(1);
  });

  it('a reading that fails is repeated, also with --verify-interval=0', async () => {
    const scene = await startDirect({ options: { verifyIntervalMs: Infinity }, objects: [own('shop')] });
    scene.put(shop(SECOND));
    await wait(5000);
    scene.put(shop(...PODS.shop));
    scene.appliance.inject({ name: 'ltm-restarting', on: 'ltm-read', path: '/pool' });
    scene.restart();
    await wait(5000);
    expect(scene.members()).toEqual(PODS.shop);
  });

  it("a drain is not taken for a person's because another slot of the pool is declared disabled", async () => {
    const ports = [80, 81].map((port) => ({ name: `p${port}`, protocol: 'TCP', port, targetPort: port }));
    const slice = (...endpoints) => endpointSlice('shop', 'web', endpoints, { ports });
    const body = tenant('shop', { slot: { adminState: 'disable' } });
    body.shop.app.pool0.members.push({ servicePort: 81, serverAddresses: [] });
    const objects = [
      hub('shop', declaration(body)),
      service('shop', 'web', { tenant: 'shop', ports }),
      slice(...PODS.shop),
    ];
    const scene = await startDirect({ objects });
    const before = scene.states();
    scene.put(slice({ address: FIRST, terminating: true, serving: true }, SECOND));
    await wait(5000);
    scene.put(slice(...PODS.shop));
    scene.restart();
    await wait(2 * MINUTE);
    expect([before.length, scene.states(), scene.reasons()]).toEqual([4, before, []]);
  });

  it("a node that is left over goes, though its tenant's deletion is held", async () => {
    const scene = await startDirect({ options: { maxDeletions: 0 } });
    scene.remove('shop');
    await wait(MINUTE);
    scene.put(shop(...PODS.shop, NEW));
    await wait(10);
    scene.put(shop(...PODS.shop));
    scene.restart();
    await wait(100);
    expect(idleNodes(scene.appliance, 'shop')).toEqual([NEW]);
    await wait(20_000);
    expect([idleNodes(scene.appliance, 'shop'), scene.tenant().state]).toEqual([[], 'held']);
  });

  it("no write begins while the last agent's post is running", async () => {
    const scene = await startDirect({ costs: { requestMs: 6000, restBusy: 'never' }, settleMs: MINUTE });
    scene.put(own('shop', { pools: 2 }));
    await wait(500);
    scene.restart();
    scene.put(shop(SECOND, NEW));
    await wait(6000);
    expect(scene.writes()).toEqual([]);
    await wait(MINUTE);
    expect([scene.members(), await replacePod(scene, 4, 300)]).toEqual([[SECOND, NEW], true]);
  });
});

it('an agent whose tenant another cluster has taken over finds that out with its next write', async () => {
  const identity = (uid) => withMetadata(namespace('kube-system'), { uid });
  const scene = await startDirect({ objects: [identity('old'), own('shop')], settleMs: 10 * MINUTE + 20_000 });
  const api = new MemoryApi();
  for (const each of [identity('new'), own('shop'), service('shop', 'web', { tenant: 'shop' }), shop('10.8.0.1')]) {
    api.store.put(each);
  }
  onTestFinished(startRig({ api, appliances: [scene.appliance], options: DIRECT }).crash);
  await wait(6000);
  scene.put(shop(...PODS.shop, NEW));
  await wait(1000);
  const writes = scene.writes();
  scene.put(shop(...PODS.shop, NEW, '10.1.0.4'));
  await wait(1000);
  expect([scene.writes(), scene.reasons()]).toEqual([writes, ['OwnedElsewhere']]);
  await wait(2 * MINUTE);
  expect(scene.members()).toEqual(['10.8.0.1']);
});

describe('switching', () => {
  it('on posts each tenant once, which changes nothing', async () => {
    const scene = await startDirect(AS3);
    scene.restart({ options: DIRECT });
    await wait(10_000);
    expect(scene.results().sort()).toEqual(['blog no change', 'shop no change']);
    expect(await replacePod(scene, 3, 100)).toBe(true);
  });

  it('off posts nothing that has caught up', async () => {
    const scene = await startDirect();
    scene.restart(AS3);
    await wait(5 * MINUTE);
    expect(scene.posted()).toEqual([]);
    expect([await replacePod(scene, 3, 3000), scene.writes()]).toEqual([true, []]);
  });
});

describe('a device that', () => {
  const inject = (scene, name, times) => scene.appliance.inject({ name, on: 'ltm-write' }, { times });
  const mode = (scene) => scene.status().appliances[0].memberUpdates;

  it('is busy for a moment is asked again', async () => {
    const scene = await startDirect();
    inject(scene, 'ltm-busy', 5);
    expect([await replacePod(scene, 3, 1000), scene.posted()]).toEqual([true, []]);
  });

  it('turns busy between a node and its member is left with neither over', async () => {
    const scene = await startDirect();
    scene.appliance.inject({ name: 'ltm-busy', on: 'ltm-write', path: '/members' }, { times: 3 });
    scene.put(shop(...PODS.shop, NEW));
    await wait(100);
    scene.put(shop(...PODS.shop));
    await wait(2000);
    expect([scene.members(), idleNodes(scene.appliance, 'shop'), scene.posted()]).toEqual([PODS.shop, [], []]);
  });

  it.each(['ltm-busy', 'ltm-restarting', 'ltm-denied', 'cut-after', 'cut-before'])(
    'keeps failing with %s gets posts, and direct updates again afterwards',
    async (name) => {
      const scene = await startDirect();
      inject(scene, name, Infinity);
      for (const host of [3, 4, 5, 6]) expect(await replacePod(scene, host, 20_000)).toBe(true);
      expect(scene.reasons()).toEqual(['DirectUpdatesOff']);
      scene.appliance.clearFaults();
      await wait(MINUTE);
      expect([await replacePod(scene, 7, 300), scene.reasons(), mode(scene)]).toEqual([true, [], 'direct']);
      expect(idleNodes(scene.appliance, 'shop')).toEqual([]);
    },
  );

  it.each([{}, { remark: 'the web pods' }])(
    'refuses direct writes has its marked members changed by post, in a slot with %j',
    async (slot) => {
      const scene = await startDirect({ objects: [own('shop', { slot })] });
      const drained = (serving) => ({ address: FIRST, terminating: true, serving });
      scene.put(shop(drained(true), SECOND));
      await wait(1000);
      inject(scene, 'ltm-denied', Infinity);
      for (const [endpoint, adminState, description] of [
        [drained(false), 'offline', 'hubsync: offline'],
        [FIRST, 'enable', slot.remark],
        [drained(true), 'disable', 'hubsync: disabled'],
      ]) {
        scene.put(shop(endpoint, SECOND));
        await wait(30_000);
        const [member] = scene.appliance.members('/shop/app/pool0');
        expect([member.adminState, member.description]).toEqual([adminState, description]);
      }
      expect([scene.results().filter((each) => each.includes('failed')), scene.reasons()]).toEqual([
        [],
        ['DirectUpdatesOff'],
      ]);
    },
  );

  it("hangs on one tenant's write holds up another for three seconds", async () => {
    const scene = await startDirect();
    inject(scene, 'hang-before', 1);
    scene.put(endpointSlice('blog', 'web', ['10.1.1.3']));
    await wait(50);
    expect(await replacePod(scene, 3, 3200)).toBe(true);
    await wait(MINUTE);
    expect(scene.members('blog')).toEqual(['10.1.1.3']);
  });

  it('has the address as a node made by hand gets the member by post', async () => {
    const scene = await startDirect();
    scene.appliance.addHandMade('Common', { pools: { old: [NEW] } });
    expect([await replacePod(scene, 3, 10_000), await replacePod(scene, 4, 10_000)]).toEqual([true, true]);
    expect([scene.reasons(), mode(scene)]).toEqual([[], 'direct']);
  });

  it('answers writes and ignores them goes back to AS3 for good, and says why', async () => {
    const scene = await startDirect();
    inject(scene, 'ltm-ignored', Infinity);
    for (const host of [3, 4]) expect(await replacePod(scene, host, 20_000)).toBe(true);
    scene.appliance.clearFaults();
    const writes = scene.writes();
    await wait(30 * MINUTE);
    expect([await replacePod(scene, 5, 3000), scene.writes(), mode(scene)]).toEqual([true, writes, 'as3']);
    expect(scene.status().problems).toMatchObject([
      { reason: 'DirectUpdatesOff', appliance: 'bigip', message: expect.stringContaining('does not show it') },
    ]);
  });

  /** Gives the new members of these tenants a ratio that nobody has declared. */
  async function misbuild(tenants) {
    const scene = await startDirect();
    scene.intercept((request, handle) => {
      const adds = request.method === 'POST' && tenants.some((name) => request.url.includes(`~${name}~`));
      return adds ? handle({ ...request, body: JSON.stringify({ ...JSON.parse(request.body), ratio: 7 }) }) : undefined;
    });
    for (const host of [3, 4, 5]) {
      expect(scene.reasons()).toEqual([]);
      scene.put(endpointSlice('blog', 'web', [`10.1.1.${host}`]));
      await replacePod(scene, host, 2 * MINUTE);
    }
    return scene;
  }

  it('makes members that AS3 then rewrites goes back to AS3, and says why', async () => {
    const scene = await misbuild(['shop', 'blog']);
    expect(mode(scene)).toBe('as3');
    expect(scene.status().problems).toContainEqual(
      expect.objectContaining({ reason: 'DirectUpdatesOff', appliance: 'bigip' }),
    );
  });

  it('does so in one tenant sends only that back', async () => {
    const scene = await misbuild(['shop']);
    const writes = scene.writes();
    expect([await replacePod(scene, 6, 3000), scene.writes(), mode(scene)]).toEqual([true, writes, 'direct']);
    expect(scene.status().problems).toMatchObject([{ reason: 'DirectUpdatesOff', tenant: 'shop' }]);
  });

  it('finds no pool for any new member is reported', async () => {
    const scene = await startDirect();
    const notFound = { status: 404, body: JSON.stringify({ code: 404, message: 'Object not found' }) };
    scene.intercept(({ method, url }) => (method === 'POST' && url.endsWith('/members') ? notFound : undefined));
    for (const host of [3, 4, 5]) expect(await replacePod(scene, host, 20_000)).toBe(true);
    expect(scene.reasons()).toEqual(['DirectUpdatesOff']);
  });

  it('turns calls away during a slow save gets a post', async () => {
    const scene = await startDirect();
    scene.appliance.options.saveMs = 40_000;
    await replacePod(scene, 3, 4 * MINUTE + 15_000);
    expect(await replacePod(scene, 4, 10_000)).toBe(true);
  });

  it('takes long over a write gets no other for that tenant, though the batch that last held the tenant ends meanwhile', async () => {
    const scene = await startDirect({ costs: { restBusy: 'never', scriptLimitMs: 2000 } });
    let [open, most] = [0, 0];
    scene.intercept(async (request, handle) => {
      if (request.method === 'GET' || !request.url.startsWith('/mgmt/tm/ltm/')) return;
      most = Math.max(most, ++open);
      if (scene.writes().length === 0) await new Promise((resolve) => setTimeout(resolve, 10_000));
      return handle(request).finally(() => open--);
    });
    scene.appliance.inject({ name: 'script-late', tenant: 'new', ms: 1000 });
    scene.put(own('blog', { pools: 2 }));
    await wait(1000);
    scene.put(own('shop', { pools: 2 }), own('new'));
    await wait(4500);
    expect([await replacePod(scene, 3, MINUTE), most]).toEqual([true, 1]);
  });

  it('reboots into an older configuration is brought back', async () => {
    const scene = await startDirect();
    await replacePod(scene, 3, 1000);
    scene.appliance.reboot();
    await wait(2 * MINUTE);
    expect([scene.members(), idleNodes(scene.appliance, 'shop')]).toEqual([[FIRST, NEW], []]);
  });
});
