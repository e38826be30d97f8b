// Direct updates when the agent dies, the leader changes, or the device refuses or misbehaves.
import { describe, expect, it } from 'vitest';
import { endpointSlice, range, service } from '../support/builders.ts';
import { DIRECT, idleNodes, startDirect } from './direct.ts';
import { MINUTE, own, PODS, wait } from './scene.ts';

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

  it("hangs on one tenant's write holds up another for a second", async () => {
    const scene = await startDirect();
    inject(scene, 'hang-before', 1);
    scene.put(endpointSlice('blog', 'web', ['10.1.1.3']));
    await wait(50);
    expect(await replacePod(scene, 3, 1200)).toBe(true);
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

  it('makes members that AS3 then rewrites goes back to AS3, and says why', async () => {
    const scene = await startDirect();
    scene.intercept((request, handle) => {
      const adds = request.method === 'POST' && request.url.endsWith('/members');
      return adds ? handle({ ...request, body: JSON.stringify({ ...JSON.parse(request.body), ratio: 7 }) }) : undefined;
    });
    for (const host of [3, 4, 5]) {
      expect(mode(scene)).toBe('direct');
      await replacePod(scene, host, 2 * MINUTE);
    }
    expect([mode(scene), scene.status().problems[0].message]).toEqual(['as3', expect.stringContaining('AS3 keeps')]);
  });

  it('reboots into an older configuration is brought back', async () => {
    const scene = await startDirect();
    await replacePod(scene, 3, 1000);
    scene.appliance.reboot();
    await wait(2 * MINUTE);
    expect([scene.members(), idleNodes(scene.appliance, 'shop')]).toEqual([[FIRST, NEW], []]);
  });
});
