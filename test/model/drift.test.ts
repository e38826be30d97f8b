// The device differs from what was posted: when that is repaired, and when only reported.
import { describe, expect, it } from 'vitest';
import { declaration, endpointSlice, service, tenant } from '../support/builders.ts';
import { fakeLeadership } from './rig.ts';
import { hub, MINUTE, own, start, wait } from './scene.ts';
import { A, B, C, POOL, setPods, shopWith } from './shop.ts';

/** Time for a sweep to find drift, a second reading to confirm it, and the post. */
const REPAIR_MS = MINUTE + 6000;

describe('drift', () => {
  const twoAddresses = shopWith((app) => app.pool0_vs.virtualAddresses.push('198.51.100.7'));

  it.each([
    ['a deleted member', (byHand) => byHand.deleteMember(POOL, A), `member ${A}:8080 of pool app/pool0 is missing`],
    ['a stranger', (byHand) => byHand.addMember(POOL, '10.9.0.1:80'), 'the stranger 10.9.0.1:80'],
    [
      'a deleted virtual server',
      (byHand) => byHand.deleteVirtual('/shop/app/pool0_vs'),
      'server app/pool0_vs-1- is missing',
    ],
    [
      'a deleted pool',
      (byHand) => (byHand.deleteVirtual('/shop/app/pool0_vs'), byHand.deletePool(POOL)),
      'pool app/pool0 is missing',
    ],
  ])('such as %s is repaired by one post, and reported for a while', async (_, edit, words) => {
    const scene = await start({ objects: [twoAddresses, own('blog')], settleMs: 70_000 });
    const before = scene.appliance.snapshot().partitions.get('shop');
    edit(scene.appliance.byHand);
    await wait(REPAIR_MS);
    expect(scene.appliance.snapshot().partitions.get('shop').objects).toEqual(before.objects);
    expect([scene.members(), scene.posted()]).toEqual([[A, B], [['shop']]]);
    expect(scene.status().problems).toMatchObject([
      { reason: 'DriftRepaired', message: expect.stringContaining(words) },
    ]);
    await wait(10 * MINUTE);
    expect([scene.posted().length, scene.reasons(), scene.tenant().state]).toEqual([1, [], 'synced']);
  });

  it('is found at once by a new leader', async () => {
    const scene = await start();
    scene.appliance.byHand.deleteMember(POOL, A);
    scene.restart({ options: { verifyIntervalMs: Infinity } });
    await wait(6000);
    expect(scene.members()).toEqual([A, B]);
  });

  it('is found at once by a standby that becomes leader', async () => {
    const scene = await start();
    const leadership = fakeLeadership();
    scene.restart({ leadership, options: { verifyIntervalMs: Infinity } });
    await wait(MINUTE);
    scene.appliance.byHand.deleteMember(POOL, A);
    leadership.setTerm(1);
    await wait(6000);
    expect(scene.members()).toEqual([A, B]);
  });

  const withRatio = (ratio) => {
    const body = tenant('shop', { pools: 2 });
    body.shop.app.pool1.members[0].ratio = ratio;
    return hub('shop', declaration(body));
  };
  const api = [service('shop', 'api', { tenant: 'shop', pool: 'pool1' }), endpointSlice('shop', 'api', [C])];

  it('in which a new pod is a member already does not cost it its place when an edit is posted', async () => {
    const scene = await start({ objects: [withRatio(2), ...api] });
    scene.appliance.byHand.addMember(POOL, '10.1.0.4:8080');
    const sizes = new Set();
    scene.appliance.onApply(() => sizes.add(scene.members().length));
    scene.put(withRatio(3), endpointSlice('shop', 'web', [A, B, '10.1.0.4']));
    await wait(MINUTE);
    expect([[...sizes], scene.tenant().state]).toEqual([[3], 'synced']);
  });

  it('that one reading alone shows costs no member when an edit is posted', async () => {
    const scene = await start({ objects: [withRatio(2), ...api] });
    const sizes = new Set();
    scene.appliance.onApply(() => sizes.add(scene.members().length));
    let lies = 1;
    scene.intercept(async (request, handle) => {
      if (!request.url.includes('/ltm/pool') || lies-- <= 0) return undefined;
      const body = JSON.parse((await handle(request)).body);
      return {
        status: 200,
        body: JSON.stringify({ ...body, items: body.items.filter(({ name }) => name !== 'pool0') }),
      };
    });
    scene.put(withRatio(3));
    await wait(MINUTE);
    expect([lies < 0, [...sizes], scene.tenant().state]).toEqual([true, [2], 'synced']);
  });

  it('that comes every hour is not taken for a fight', async () => {
    const scene = await start();
    for (let hour = 0; hour < 12; hour++) {
      scene.appliance.byHand.deleteMember(POOL, A);
      await wait(60 * MINUTE);
    }
    for (const address of [A, B]) {
      scene.appliance.byHand.deleteMember(POOL, address);
      await wait(REPAIR_MS);
    }
    expect(scene.members()).toEqual([A, B]);
  });

  it('that a post without a result has left is blamed on nobody', async () => {
    const problems = [];
    const scene = await start({ onProblem: ({ reason }) => problems.push(reason) });
    scene.appliance.inject({ name: 'script-late', tenant: 'shop' });
    setPods(scene, A, C);
    await wait(3 * MINUTE);
    expect([scene.members(), problems.filter((reason) => reason.startsWith('Drift'))]).toEqual([[A, C], []]);
  });

  it('that one reading alone shows is left alone', async () => {
    const scene = await start();
    let lies = 1;
    scene.intercept(({ url }) => {
      if (!url.includes('/ltm/pool') || !url.includes('shop') || lies-- <= 0) return undefined;
      return { status: 200, body: '{"kind":"tm:ltm:pool:poolcollectionstate"}' };
    });
    await wait(5 * MINUTE);
    expect([lies < 0, scene.posted(), scene.reasons()]).toEqual([true, [], []]);
  });

  it('that keeps returning is repaired ever more slowly, and degrades its tenant', async () => {
    const scene = await start();
    scene.appliance.onApply(() =>
      setTimeout(() => scene.members().includes(A) && scene.appliance.byHand.deleteMember(POOL, A), 500),
    );
    scene.appliance.byHand.deleteMember(POOL, A);
    await wait(180 * MINUTE);
    expect(scene.posted().length).toBeLessThan(15);
    expect(scene.tenant()).toMatchObject({
      state: 'degraded',
      pools: [{ members: 1, wanted: 2 }],
      problems: [{ reason: 'DriftFound' }],
    });
  });

  it('in a held tenant is only reported', async () => {
    const scene = await start();
    scene.put(hub('shop', declaration(tenant('shop')), { namespaces: 'shpo' }));
    scene.appliance.byHand.deleteMember(POOL, A);
    await wait(5 * MINUTE);
    expect([scene.posted(), scene.reasons()]).toEqual([[], ['EditHeld', 'NoService', 'DriftFound']]);
  });

  it('is repaired from the template in force while the ConfigMap is unreadable', async () => {
    const scene = await start();
    scene.put(hub('shop', '{'));
    scene.appliance.byHand.deleteMember(POOL, A);
    await wait(REPAIR_MS);
    expect(scene.members()).toEqual([A, B]);
  });

  it('is not found in static, named, FQDN, IPv6 or shared members, route domains or a disabled service', async () => {
    const body = tenant('shop');
    body.shop.defaultRouteDomain = 2;
    body.shop.app.pool0.members.push(
      { servicePort: 80, serverAddresses: ['2001:DB8:0::1', '192.0.2.9%0'], adminState: 'offline' },
      { servicePort: 0, servers: [{ name: 'legacy', address: '192.0.2.8' }] },
      { servicePort: 80, serverAddresses: ['192.0.2.7'], shareNodes: true },
      { servicePort: 80, serverAddresses: ['192.0.2.6'], enable: false },
      { servicePort: 80, addressDiscovery: 'fqdn', hostname: 'www.example.com' },
    );
    body.shop.app.off = { ...body.shop.app.pool0_vs, virtualPort: 1, enable: false };
    const scene = await start({ objects: [hub('shop', declaration(body))] });
    await wait(10 * MINUTE);
    expect([scene.posted(), scene.reasons(), scene.tenant().state]).toEqual([[], [], 'synced']);
  });
});
