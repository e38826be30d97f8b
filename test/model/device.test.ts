// What the agent makes of the device itself: drift, members disabled by hand, monitors, and reads that fail.
import { describe, expect, it } from 'vitest';
import { declaration, endpointSlice, service, tenant } from '../support/builders.ts';
import { hub, MINUTE, own, PODS, start, wait } from './scene.ts';
import { figure, startSite, teams, withPool } from './site.ts';

const [A, B] = PODS.shop;
const C = '10.1.0.3';
const POOL = '/shop/app/pool0';
const ALWAYS = { times: Infinity };
/** A sweep, the reading that agrees, and the post. */
const REPAIR_MS = MINUTE + 6000;
const statesIn = ({ appliance }, pool = POOL) =>
  Object.fromEntries(appliance.members(pool).map(({ address, adminState }) => [address, adminState]));
const shopOf = (scene) => scene.status().appliances[0].tenants.find((each) => each.tenant === 'shop');
const setPods = (scene, ...pods) => scene.put(endpointSlice('shop', 'web', pods));
function shopWith(change) {
  const body = tenant('shop');
  change(body.shop.app);
  return hub('shop', declaration(body));
}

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
    expect([scene.posted().length, scene.reasons(), shopOf(scene).state]).toEqual([1, [], 'synced']);
  });

  it('is found at once by a new leader', async () => {
    const scene = await start();
    scene.appliance.byHand.deleteMember(POOL, A);
    scene.restart({ options: { verifyIntervalMs: Infinity } });
    await wait(6000);
    expect(scene.members()).toEqual([A, B]);
  });

  it('is found at once by a standby that becomes leader', async () => {
    const lease = { term: undefined, listeners: [] };
    const scene = await start();
    const leadership = { term: () => lease.term, onChange: (listener) => lease.listeners.push(listener) };
    scene.restart({ leadership, options: { verifyIntervalMs: Infinity } });
    await wait(MINUTE);
    scene.appliance.byHand.deleteMember(POOL, A);
    lease.term = 1;
    for (const listener of lease.listeners) listener();
    await wait(6000);
    expect(scene.members()).toEqual([A, B]);
  });

  it('that one reading alone shows costs no member when an edit is posted', async () => {
    const withRatio = (ratio) => {
      const body = tenant('shop', { pools: 2 });
      body.shop.app.pool1.members[0].ratio = ratio;
      return hub('shop', declaration(body));
    };
    const api = [service('shop', 'api', { tenant: 'shop', pool: 'pool1' }), endpointSlice('shop', 'api', [C])];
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
    expect([lies < 0, [...sizes], shopOf(scene).state]).toEqual([true, [2], 'synced']);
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
    expect(shopOf(scene)).toMatchObject({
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
    expect([scene.posted(), scene.reasons(), shopOf(scene).state]).toEqual([[], [], 'synced']);
  });
});

describe.each([
  ['disabled', 'disableMember', 'disable'],
  ['forced offline', 'forceOffline', 'offline'],
])('a member that is %s by hand', (_, edit, state) => {
  it('stays so through the very next post, a restart and unreadable devices, until it is enabled by hand', async () => {
    const scene = await start();
    scene.appliance.byHand[edit](POOL, A);
    setPods(scene, A, B, C);
    await wait(3000);
    expect([statesIn(scene), scene.posted(), scene.reasons()]).toEqual([
      { [A]: state, [B]: 'enable', [C]: 'enable' },
      [['shop']],
      ['DisabledOnDevice'],
    ]);

    scene.appliance.inject('ltm-403', ALWAYS);
    scene.restart();
    setPods(scene, A, B);
    await wait(5000);
    expect(statesIn(scene)).toEqual({ [A]: state, [B]: 'enable' });

    scene.appliance.clearFaults();
    await wait(10 * MINUTE);
    scene.appliance.byHand.enableMember(POOL, A);
    setPods(scene, A, C);
    await wait(10 * MINUTE);
    expect([statesIn(scene), scene.reasons()]).toEqual([{ [A]: 'enable', [C]: 'enable' }, []]);
  });

  it('is recorded by a post that changes nothing on the device', async () => {
    const scene = await start();
    scene.appliance.byHand[edit](POOL, A);
    await wait(10 * MINUTE);
    expect(scene.appliance.posts.slice(-1)).toMatchObject([{ results: [{ message: 'no change' }] }]);
    expect([scene.posted().length, shopOf(scene).state]).toEqual([1, 'synced']);
  });

  it.each([
    ['at once', []],
    ['after it has left', [[B]]],
  ])('does not pass that on to another pod that gets its address %s', async (_, between) => {
    const scene = await start({
      objects: [own('shop'), endpointSlice('shop', 'web', [{ address: A, pod: 'old' }, B])],
    });
    scene.appliance.byHand[edit](POOL, A);
    await wait(2 * MINUTE);
    for (const pods of [...between, [{ address: A, pod: 'new' }, B]]) {
      setPods(scene, ...pods);
      await wait(5000);
    }
    await wait(5 * MINUTE);
    expect([statesIn(scene)[A], scene.reasons()]).toEqual(['enable', []]);
  });

  it('stays so when an edit of all members has no result at first', async () => {
    const scene = await start();
    scene.appliance.byHand[edit](POOL, A);
    scene.appliance.inject({ name: 'task-cancelled', applied: 0 });
    scene.put(own('shop', { slot: { ratio: 2 } }));
    await wait(3 * MINUTE);
    expect([statesIn(scene)[A], scene.appliance.members(POOL)[0].ratio]).toEqual([state, 2]);
  });

  it('stays so when its pod has been unready for a while', async () => {
    const pod = { address: A, pod: 'old' };
    const scene = await start({ objects: [own('shop'), endpointSlice('shop', 'web', [pod, B])] });
    scene.appliance.byHand[edit](POOL, A);
    await wait(2 * MINUTE);
    setPods(scene, { ...pod, ready: false }, B);
    await wait(MINUTE);
    expect(scene.members()).toEqual([B]);
    scene.restart();
    setPods(scene, pod, B);
    await wait(MINUTE);
    expect(statesIn(scene)[A]).toBe(state);
  });

  it('can be enabled again while its pool is frozen', async () => {
    const scene = await start();
    scene.appliance.byHand[edit](POOL, A);
    await wait(2 * MINUTE);
    scene.put(hub('shop', '{'));
    scene.api.store.remove('Service', 'shop', 'web');
    await wait(2 * MINUTE);
    scene.appliance.byHand.enableMember(POOL, A);
    await wait(5 * MINUTE);
    expect(statesIn(scene)).toEqual({ [A]: 'enable', [B]: 'enable' });
  });

  it('stays so after a single read has been refused', async () => {
    const scene = await start();
    scene.appliance.inject({ name: 'ltm-403', path: '/ltm/pool' });
    await wait(MINUTE);
    scene.appliance.byHand[edit](POOL, A);
    setPods(scene, A, B, C);
    await wait(5000);
    expect(statesIn(scene)).toEqual({ [A]: state, [B]: 'enable', [C]: 'enable' });
  });

  it('stays so when its tenant is adopted', async () => {
    const prepare = (appliance) => {
      appliance.declare(tenant('shop', { servicePort: 8080, slot: { serverAddresses: PODS.shop } }));
      appliance.byHand[edit](POOL, A);
    };
    const scene = await start({ objects: [own('shop')], prepare });
    expect([statesIn(scene)[A], shopOf(scene).state]).toEqual([state, 'synced']);
  });

  it('can be enabled again if it is static and the ConfigMap is unreadable', async () => {
    const fixed = '/shop/app/fixed';
    const scene = await start({
      objects: [
        shopWith((app) => (app.fixed = { class: 'Pool', members: [{ servicePort: 80, serverAddresses: [C] }] })),
      ],
    });
    scene.appliance.byHand[edit](fixed, C);
    await wait(2 * MINUTE);
    scene.put(hub('shop', '{'));
    scene.restart();
    scene.appliance.byHand.enableMember(fixed, C);
    await wait(5 * MINUTE);
    expect(statesIn(scene, fixed)).toEqual({ [C]: 'enable' });
  });
});

it("a drain whose post had no result is not taken for someone's hand", async () => {
  const scene = await start({ options: { drain: true } });
  scene.appliance.inject({ name: 'task-cancelled', applied: 1 });
  setPods(scene, { address: A, terminating: true, serving: true }, B);
  await wait(1000);
  setPods(scene, A, B);
  await wait(5 * MINUTE);
  expect([statesIn(scene)[A], scene.reasons()]).toEqual(['enable', []]);
});

it("a pool whose members are all down is reported with the device's reason, until one is up", async () => {
  const scene = await start({ objects: [withPool('shop', { monitors: ['http'] })] });
  scene.appliance.unreachable.add(A);
  await wait(2 * MINUTE);
  expect(scene.reasons()).toEqual([]);
  scene.appliance.unreachable.add(B);
  await wait(REPAIR_MS);
  expect(scene.status().problems).toMatchObject([
    { reason: 'MembersDown', pool: 'app/pool0', message: expect.stringMatching(/\(\/Common\/http: \w/) },
  ]);
  setPods(scene, A, C);
  await wait(10_000);
  expect(scene.reasons()).toEqual([]);
});

describe('a failed post is not taken for one that was rolled back', () => {
  const withdrawn = hub('shop', declaration(tenant('shop')), { labels: { as3: 'false' } });

  it.each([
    ['withdrawn', (scene) => scene.put(withdrawn)],
    ['undeclared', (scene) => scene.remove('shop')],
    [
      'withdrawn, on a device that cannot be read',
      (scene) => (scene.appliance.inject('ltm-403', ALWAYS), scene.put(withdrawn)),
    ],
  ])('a tenant that is %s stays removed beside an object made by hand', async (how, withdraw) => {
    const scene = await start();
    scene.appliance.byHand.addObject('/shop/note');
    withdraw(scene);
    await wait(15_000);
    let revivals = 0;
    scene.appliance.onApply(() => (revivals += Number(POOL in scene.appliance.pools())));
    for (const pods of [[A], [B], [C]]) {
      setPods(scene, ...pods);
      await wait(3 * MINUTE);
      if (pods[0] === B && !how.includes('read')) scene.restart();
    }
    expect([revivals, POOL in scene.appliance.pools()]).toEqual([0, false]);
    expect(shopOf(scene).problems).toMatchObject([
      { reason: 'Rejected', message: expect.stringContaining('objects made by hand') },
    ]);
    scene.appliance.byHand.deleteObject('/shop/note');
    await wait(5 * MINUTE);
    expect(scene.appliance.tenants()).toEqual(['blog']);
  });

  it('nor is a deletion that keeps ending without a result', async () => {
    const scene = await start();
    scene.appliance.inject({ name: 'task-cancelled', applied: 1, tenant: 'shop' }, ALWAYS);
    scene.appliance.inject('ltm-restarting', { times: 6 });
    scene.put(withdrawn);
    await wait(5 * MINUTE);
    expect(scene.appliance.posts.slice(1).filter(({ body }) => body.declaration.shop?.app)).toEqual([]);
  });

  it('a creation that was cut short is deleted, though the first deletion has no result either', async () => {
    const scene = await start({ objects: [own('blog')] });
    scene.appliance.inject({ name: 'task-cancelled', applied: 1, tenant: 'shop' }, ALWAYS);
    scene.put(own('shop'));
    await wait(3000);
    scene.remove('shop');
    await wait(5000);
    scene.appliance.clearFaults();
    expect(scene.appliance.tenants()).toContain('shop');
    scene.appliance.inject({ name: 'task-cancelled', applied: 0, tenant: 'shop' });
    await wait(5 * MINUTE);
    expect(scene.appliance.tenants()).toEqual(['blog']);
  });

  it('a tenant whose deletion was really rolled back goes on following its pods', async () => {
    const scene = await start();
    scene.intercept(
      ({ body }) =>
        void (
          body?.includes('"shop":{"class":"Tenant","o') &&
          scene.appliance.inject({ name: 'tenant-failed', tenant: 'shop' })
        ),
    );
    scene.put(withdrawn);
    await wait(MINUTE);
    setPods(scene, C);
    await wait(10_000);
    expect([scene.members(), scene.reasons()]).toEqual([[C], ['Rejected']]);
  });

  it('a script that is applied after AS3 gave up on it blames no template, and is not undone', async () => {
    const problems = [];
    const scene = await start({ onProblem: ({ reason }) => problems.push(reason) });
    scene.appliance.inject({ name: 'script-late', tenant: 'shop', ms: 5000 });
    scene.put(
      own('shop', { pools: 2 }),
      service('shop', 'api', { tenant: 'shop', pool: 'pool1' }),
      endpointSlice('shop', 'api', [C]),
    );
    await wait(3 * MINUTE);
    expect(scene.appliance.posts.slice(1).map(({ body }) => 'pool1' in body.declaration.shop.app)).not.toContain(false);
    expect(problems).not.toContain('Rejected');
    expect([scene.reasons(), shopOf(scene).state]).toEqual([[], 'synced']);
  });
});

describe('a drain and an addition', () => {
  const objects = [
    own('shop', { pools: 2, slot: { shareNodes: true } }),
    service('shop', 'api', { tenant: 'shop', pool: 'pool1' }),
    endpointSlice('shop', 'api', [C]),
  ];
  const leaving = { address: A, terminating: true, serving: true };

  it('in one pool take one post', async () => {
    const scene = await start({ objects, options: { drain: true } });
    setPods(scene, leaving, B, '10.1.0.4');
    await wait(MINUTE);
    expect([statesIn(scene), scene.posted().length]).toEqual([
      { [A]: 'disable', [B]: 'enable', '10.1.0.4': 'enable' },
      1,
    ]);
  });

  it('in two pools never share a post, so no pool is empty and no shared node is left behind', async () => {
    const scene = await start({ objects: [...objects, own('blog')], options: { drain: true } });
    const sizes = [];
    scene.appliance.onApply(() => sizes.push(scene.appliance.members('/shop/app/pool1').length));
    scene.put(endpointSlice('shop', 'web', [leaving, B]), endpointSlice('shop', 'api', ['10.1.0.4']));
    await wait(MINUTE);
    expect([sizes, statesIn(scene)[A]]).toEqual([[1, 1], 'disable']);
    scene.put(endpointSlice('shop', 'api', [C]), endpointSlice('blog', 'web', ['10.1.0.4']));
    await wait(MINUTE);
    expect(scene.members('blog')).toEqual(['10.1.0.4']);
  });
});

describe('reads of the device', () => {
  it.each([
    ['ltm-401', 2200],
    ['ltm-403', 2200],
    ['ltm-denied', 2200],
    ['ltm-404', 2200],
    ['ltm-501', 2200],
    ['ltm-restarting', 2200],
    [{ name: 'hang-before', on: 'ltm' }, 3200],
  ])('that always meet %j leave the agent working, and are reported once', async (fault, withinMs) => {
    const reports = [];
    const scene = await start({
      prepare: (appliance) => appliance.inject(fault, ALWAYS),
      onProblem: ({ reason }, active) => reports.push(`${reason} ${active}`),
    });
    for (let host = 3; host < 9; host++) {
      await wait(3 * MINUTE);
      setPods(scene, `10.1.0.${host}`);
      await wait(withinMs + 600);
      expect(scene.members()).toEqual([`10.1.0.${host}`]);
    }
    expect([scene.status().missing, scene.appliance.activeTokens().length]).toEqual([[], 1]);
    scene.appliance.clearFaults();
    await wait(7 * MINUTE);
    expect(reports).toEqual(['DeviceUnreadable true', 'DeviceUnreadable false']);
  });

  it('that fail for some tenants only are reported once, and do not freeze those after a failed edit', async () => {
    const reports = [];
    const site = await startSite(teams(300), {
      costs: { tenantMs: 0 },
      onProblem: ({ reason }, active) => reason === 'DeviceUnreadable' && reports.push(active),
    });
    site.intercept(({ url }) => (/ltm\/pool.*team[12]&/.test(url) ? { status: 200, body: '{}' } : undefined));
    site.intercept(({ body }) => void (body?.includes('pool1') && site.appliance.inject('tenant-failed')));
    await wait(10 * MINUTE);
    site.put(own('team1', { pools: 2 }));
    await wait(MINUTE);
    site.put(endpointSlice('team1', 'web', ['10.9.0.1']));
    await wait(MINUTE);
    expect([site.members('team1'), reports]).toEqual([['10.9.0.1'], [true]]);
  });

  it('that failed are no longer reported once there is no tenant to read', async () => {
    const scene = await start({ prepare: (appliance) => appliance.inject('ltm-403', ALWAYS), settleMs: 2 * MINUTE });
    expect(scene.reasons()).toEqual(['DeviceUnreadable']);
    for (const name of ['shop', 'blog']) scene.remove(name);
    await wait(3 * MINUTE);
    expect(scene.reasons()).not.toContain('DeviceUnreadable');
  });

  it('find drift while posts follow each other and turn all reads away', async () => {
    const site = await startSite(teams(12), { costs: { restBusy: 'post', restMs: 20 } });
    site.churn(teams(10), 200);
    await wait(MINUTE);
    const [address] = site.members('team11');
    site.appliance.byHand.deleteMember('/team11/app/pool0', address);
    await wait(5 * MINUTE);
    expect(site.members('team11')).toContain(address);
    expect(site.reasons().filter((reason) => reason !== 'DriftRepaired')).toEqual([]);
  });

  it('of an idle site stay within five a second, and spare AS3', async () => {
    const site = await startSite(teams(200), {
      templateOf: (name) => own(name, { pools: 10 }),
      costs: { tenantMs: 0, logLimit: 1e5 },
    });
    const from = site.appliance.requests.length;
    await wait(30 * MINUTE);
    const requests = site.appliance.requests.slice(from).filter(({ url }) => !url.includes('/auth'));
    const sweeps = requests.filter(({ url }) => /\/ltm\/(pool|virtual)/.test(url));
    expect(sweeps.slice(5).filter(({ startedAt }, index) => startedAt - sweeps[index].startedAt < 1000)).toEqual([]);
    expect(new Set(sweeps.map(({ url }) => url)).size).toBe(400);
    expect(figure('idle at 2,000 pools, calls a minute', requests.length / 30)).toBeLessThan(300);
    expect(
      figure('of them to AS3', requests.filter(({ url }) => url.includes('/appsvcs/')).length / 30),
    ).toBeLessThanOrEqual(0.1);
  });
});
