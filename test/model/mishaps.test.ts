// Ordinary accidents that must cost no traffic, on fake time, since many of them play out over minutes.
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Appliance } from '../../src/sim/appliance.ts';
import { declaration, endpointSlice, hubConfigMap, node, service, tenant } from '../support/builders.ts';
import { MemoryApi } from './memory-api.ts';
import { FAKED, startRig } from './rig.ts';

const MINUTE = 60_000;
const PODS = { shop: ['10.1.0.1', '10.1.0.2'], blog: ['10.1.1.1', '10.1.1.2'] };
const wait = (ms) => vi.advanceTimersByTimeAsync(ms);
const hub = (name, template, options = {}) =>
  hubConfigMap('hub', name, template, { labels: { isTenantNameServiceNamespace: 'true' }, ...options });
const own = (name, options = {}) => hub(name, declaration(tenant(name, options)));
const shared = (objects) => ({
  Common: { class: 'Tenant', Shared: { class: 'Application', template: 'shared', ...objects } },
});
function withBackup() {
  const body = tenant('shop');
  body.shop.app.pool0.members.push({ servicePort: 80, serverAddresses: ['192.0.2.9'] });
  return declaration(body);
}
let rig;

/** Both tenants have a Service with pods. A request costs 1 s, and each tenant in it another. */
async function start(objects = [own('shop'), own('blog')], prepare = () => {}) {
  vi.useFakeTimers(FAKED);
  const api = new MemoryApi();
  const appliance = new Appliance({ requestMs: 1000, tenantMs: 1000 });
  const put = (...manifests) => manifests.forEach((manifest) => api.store.put(manifest));
  for (const [name, pods] of Object.entries(PODS))
    put(service(name, 'web', { tenant: name }), endpointSlice(name, 'web', pods));
  put(...objects);
  prepare(appliance);
  rig = startRig({ api, appliance });
  await wait(20_000);
  const members = (name = 'shop') => appliance.members(`/${name}/app/pool0`).map(({ address }) => address);
  const before = appliance.posts.length;
  return {
    appliance,
    api,
    put,
    members,
    remove: (name) => api.store.remove('ConfigMap', 'hub', name),
    posted: () => appliance.posts.slice(before).map(({ tenants }) => tenants),
    reasons: () => rig.engine.status().problems.map(({ reason }) => reason),
    /** Answers some requests in the appliance's place. */
    intercept(answer) {
      const handle = appliance.handle.bind(appliance);
      appliance.handle = async (request) => (await answer(request, handle)) ?? handle(request);
    },
    /** How many of twenty pod changes of blog, a minute apart, are live within 5 s. */
    async promptChanges() {
      let prompt = 0;
      for (let host = 3; host < 23; host++) {
        put(endpointSlice('blog', 'web', [`10.1.1.${host}`]));
        await wait(5000);
        prompt += Number(members('blog').join() === `10.1.1.${host}`);
        await wait(MINUTE - 5000);
      }
      return prompt;
    },
  };
}

afterEach(() => {
  rig.crash();
  vi.clearAllTimers();
  vi.useRealTimers();
});

describe('a slip in a template', () => {
  const { app } = tenant('shop').shop;
  it.each([
    ['an application beside its tenant', declaration({ shop: { class: 'Tenant' }, app })],
    ['one without its class', declaration({ shop: { class: 'Tenant' }, app: { pool0: app.pool0 } })],
    ['one outside the declaration', { ...declaration({ shop: { class: 'Tenant' } }), app }],
    ['the second of two', declaration({ shop: { class: 'Tenant', other: { class: 'Application' } }, app })],
  ])('deletes nothing: %s', async (_, template) => {
    const scene = await start();
    scene.put(hub('shop', template));
    await wait(MINUTE);
    expect([scene.posted(), scene.reasons()]).toEqual([[], ['InvalidTemplate']]);
  });

  it('that cuts a pool off from its Service is held, until the Service follows', async () => {
    const scene = await start();
    scene.put(hub('shop', declaration(tenant('shop')), { namespaces: 'elsewhere' }));
    await wait(MINUTE);
    scene.put(endpointSlice('shop', 'web', ['10.1.0.3']));
    await wait(5000);
    expect([scene.members(), scene.reasons()]).toEqual([['10.1.0.3'], ['EditHeld', 'NoService']]);
    // Neither a moment without pods nor a new Service without any ends the hold.
    for (const step of [
      endpointSlice('shop', 'web', []),
      service('elsewhere', 'web', { tenant: 'shop' }),
      endpointSlice('shop', 'web', ['10.1.0.4']),
    ]) {
      scene.put(step);
      await wait(5000);
    }
    expect(scene.members()).toEqual(['10.1.0.4']);
    scene.put(endpointSlice('elsewhere', 'web', ['10.1.9.1']));
    await wait(5000);
    expect([scene.members(), scene.reasons()]).toEqual([['10.1.9.1'], []]);
  });

  it.each([
    ['an application', () => hub('shop', declaration(tenant('shop', { app: 'ap' })))],
    ['a namespace, beside a static member', () => hub('shop', withBackup(), { namespaces: 'shpo' })],
  ])('in the name of %s is held', async (_, slip) => {
    const scene = await start([hub('shop', withBackup())]);
    scene.put(slip());
    await wait(MINUTE);
    expect(scene.reasons()).toContain('EditHeld');
    expect(scene.posted()).toEqual([]);
  });

  it('keeps the members of a pool whose Service was relabelled for the rejected edit', async () => {
    const scene = await start(undefined, (appliance) => appliance.missingObjects.add('/Common/gone'));
    const renamed = tenant('shop', { pools: ['renamed'] });
    renamed.shop.app.renamed.monitors = [{ bigip: '/Common/gone' }];
    scene.put(hub('shop', declaration(renamed)), service('shop', 'web', { tenant: 'shop', pool: 'renamed' }));
    await wait(MINUTE);
    expect(scene.reasons()).toContain('Rejected');
    expect(scene.members()).toEqual(PODS.shop);
    scene.put(endpointSlice('shop', 'web', ['10.1.0.2', '10.1.0.3']));
    await wait(10_000);
    expect(scene.members()).toEqual(['10.1.0.2', '10.1.0.3']);
  });
});

it('stays on its port when a Service gains a second and the slot names neither', async () => {
  const scene = await start([own('shop', { servicePort: 1 })]);
  const ports = [
    { name: 'http', port: 80, targetPort: 8080 },
    { name: 'metrics', port: 9090 },
  ];
  scene.put(service('shop', 'web', { tenant: 'shop', ports }), endpointSlice('shop', 'web', ['10.1.0.2', '10.1.0.3']));
  await wait(5000);
  expect([scene.members(), scene.reasons()]).toEqual([['10.1.0.2', '10.1.0.3'], ['NoPortMatch']]);
});

it('moves a tenant past a leftover empty declaration of it', async () => {
  const scene = await start();
  scene.put(hub('leftover', declaration({ shop: { class: 'Tenant' } })));
  await wait(5000);
  scene.put(hub('new-home', declaration(tenant('shop'))), hub('shop', declaration({ gone: { class: 'Tenant' } })));
  await wait(MINUTE);
  expect(scene.appliance.stored('shop').constants.hubsync).toContain('hub/new-home');
});

it.each([8080, 'http'])(
  'posts nothing while endpoints lag behind a renamed port with target %s',
  async (targetPort) => {
    const scene = await start([hub('shop', withBackup())]);
    scene.put(service('shop', 'web', { tenant: 'shop', ports: [{ name: 'renamed', port: 80, targetPort }] }));
    await wait(MINUTE);
    scene.put(endpointSlice('shop', 'web', PODS.shop, { ports: [{ name: 'renamed', port: 8080 }] }));
    await wait(5000);
    expect([scene.posted(), scene.reasons()]).toEqual([[], []]);
  },
);

describe('a ConfigMap that is deleted and created again', () => {
  const override = hub('more', { declaration: { shop: { remark: 'patched' } } }, { labels: { overrideAS3: 'true' } });
  it.each([
    ['beside a rival', hub('rival', declaration(tenant('shop', { pools: 2 }))), own('shop')],
    ['beside an empty rival', hub('rival', declaration({ shop: { class: 'Tenant' } })), own('shop')],
    ['as an override', override, override],
  ])('changes nothing %s', async (_, other, replaced) => {
    const scene = await start();
    scene.put(other);
    await wait(5000);
    const posts = scene.posted();
    scene.remove(replaced.metadata.name);
    await wait(3000);
    scene.put(replaced);
    await wait(MINUTE);
    expect(scene.posted()).toEqual(posts);
  });
});

describe('a shared object that is renamed', () => {
  const user = (name, pool, more = {}) => {
    const body = tenant(name);
    Object.assign(body[name].app.pool0_vs, { pool: { use: `/Common/Shared/${pool}` }, ...more });
    return hub(name, declaration(body));
  };
  const using = (pool) => [hub('common', declaration(shared({ [pool]: { class: 'Pool' } }))), user('shop', pool)];

  async function rename(together = () => undefined, ...others) {
    const scene = await start([...using('before'), own('blog')], (appliance) =>
      appliance.missingObjects.add('/Common/gone'),
    );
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

  it('holds up no other tenant if that request keeps failing', async () => {
    const scene = await rename(() => ({ status: 500, body: '{"code":500,"message":"crashed"}' }));
    expect(await scene.promptChanges()).toBeGreaterThanOrEqual(10);
  });
});

it('does not take a 500 for a post that changed nothing', async () => {
  const scene = await start();
  let failures = 1;
  scene.intercept(async (request, handle) => {
    if (!request.url.endsWith('/declare') || failures-- <= 0) return undefined;
    await handle(request);
    return { status: 500, body: '{"code":500,"message":"cannot store declaration"}' };
  });
  scene.put(endpointSlice('shop', 'web', ['10.1.0.1']));
  await wait(1000);
  scene.put(endpointSlice('shop', 'web', PODS.shop));
  await wait(6000);
  expect(scene.members()).toEqual(PODS.shop);
});

describe('other tenants stay prompt', () => {
  it.each([
    [
      "one's posts time out",
      (scene) => scene.appliance.inject({ name: 'hang-before', tenant: 'shop' }, { times: Infinity }),
    ],
    [
      'saves time out',
      (scene) => scene.intercept(({ url }) => (url.endsWith('/sys/config') ? new Promise(() => {}) : undefined)),
    ],
    [
      "one's edit times out",
      (scene) => {
        scene.intercept(({ body }) => (body?.includes('pool1') ? new Promise(() => {}) : undefined));
        scene.put(own('shop', { pools: 2 }));
      },
    ],
    [
      'partitions cannot be listed for a new one',
      (scene) => {
        scene.intercept(({ url }) => (url.includes('/auth/partition') ? { status: 500, body: '{}' } : undefined));
        scene.put(own('news'));
      },
    ],
  ])('while %s', async (_, fault) => {
    const scene = await start();
    fault(scene);
    scene.put(endpointSlice('shop', 'web', ['10.1.0.1']));
    await wait(30 * MINUTE);
    expect(await scene.promptChanges()).toBeGreaterThanOrEqual(15);
  });

  it("while one's partition cannot be listed", async () => {
    const scene = await start([own('blog')], (appliance) => appliance.addHandMade('shop', { virtuals: ['old'] }));
    scene.intercept(({ url }) => (url.includes('/ltm/pool') ? { status: 500, body: '{}' } : undefined));
    scene.put(own('shop'));
    expect(await scene.promptChanges()).toBe(20);
    expect(scene.reasons()).toEqual(['AdoptionHeld']);
    expect(scene.posted().flat()).not.toContain('shop');
  });
});

describe("someone else's work is not overwritten", () => {
  it('when AS3 loses its stored copy of a tenant that is theirs', async () => {
    const theirs = tenant('shop', { slot: { serverAddresses: ['10.9.0.1'] } });
    theirs.shop.constants = { class: 'Constants', hubsync: '{"format":2}' };
    const scene = await start([own('shop')], (appliance) => appliance.declare(theirs));
    scene.appliance.restore({ ...scene.appliance.snapshot(), stored: new Map() });
    await wait(5 * MINUTE);
    expect([scene.members(), scene.reasons()]).toEqual([['10.9.0.1'], ['OwnedElsewhere']]);
  });

  it('when they build by hand a tenant that failed to be created', async () => {
    const failing = (appliance) => appliance.inject({ name: 'tenant-failed', tenant: 'shop' }, { times: Infinity });
    const scene = await start([own('shop')], failing);
    scene.appliance.addHandMade('shop', { pools: { mine: ['10.9.0.1:80'] } });
    scene.appliance.clearFaults();
    await wait(10 * MINUTE);
    expect([scene.appliance.storedTenants(), scene.reasons()]).toEqual([[], ['AdoptionHeld']]);
  });

  it('when they do so after a creation that got no reply and was then refused', async () => {
    const scene = await start([own('shop')], (appliance) => {
      appliance.inject('cut-before');
      appliance.inject({ name: 'invalid-unnamed', tenant: 'shop' }, { times: Infinity });
    });
    scene.appliance.addHandMade('shop', { pools: { mine: ['10.9.0.1:80'] } });
    scene.appliance.clearFaults();
    scene.remove('shop');
    await wait(10 * MINUTE);
    expect(scene.appliance.tenants()).toEqual(['shop']);
  });

  it('when they take over a Common that is no longer declared', async () => {
    const scene = await start([own('shop'), hub('common', declaration(shared({ ours: { class: 'Pool' } })))]);
    scene.remove('common');
    await wait(MINUTE);
    scene.appliance.declare(shared({ theirs: { class: 'Pool' } }));
    await wait(5 * MINUTE);
    expect([scene.posted(), scene.reasons()]).toEqual([[], []]);
  });

  it('when adopting it would move its members to another port', async () => {
    const theirs = tenant('shop', { servicePort: 8443, slot: { serverAddresses: PODS.shop } });
    const scene = await start([own('shop')], (appliance) => appliance.declare(theirs));
    expect([scene.appliance.posts, scene.reasons()]).toEqual([[], ['AdoptionHeld']]);
  });
});

it('withholds only the address that AS3 refuses, also in a route domain', async () => {
  const inDomain = tenant('shop');
  inDomain.shop.defaultRouteDomain = 2;
  const scene = await start([hub('shop', declaration(inDomain))]);
  const refusal = {
    code: 422,
    message: 'declaration is invalid',
    errors: ['static address 10.9.0.1 conflicts with bigip node /Other/10.9.0.1'],
  };
  scene.intercept(({ body }) =>
    body?.includes('10.9.0.1') ? { status: 422, body: JSON.stringify(refusal) } : undefined,
  );
  scene.put(endpointSlice('shop', 'web', ['10.1.0.3', '10.9.0.1']));
  await wait(5000);
  expect(scene.members()).toEqual([expect.stringMatching(/^10\.1\.0\.3/)]);
  expect(scene.reasons()).toEqual(['AddressConflict']);
});

it('shares the private nodes of an adopted tenant once it needs a node that is shared', async () => {
  const local = (name, ...nodes) => [
    service(name, 'web', {
      tenant: name,
      externalTrafficPolicy: 'Local',
      ports: [{ name: 'http', port: 80, nodePort: 30080 }],
    }),
    endpointSlice(
      name,
      'web',
      nodes.map((nodeName, at) => ({ address: PODS[name][at], nodeName })),
    ),
  ];
  const nodes = [node('one', { address: '192.0.2.1' }), node('two', { address: '192.0.2.2' })];
  const fromCis = tenant('shop', { servicePort: 30080, slot: { serverAddresses: ['192.0.2.1'] } });
  const objects = [...nodes, ...local('shop', 'one'), ...local('blog', 'two'), own('shop'), own('blog')];
  const scene = await start(objects, (appliance) => appliance.declare(fromCis));
  scene.put(...local('shop', 'one', 'two'));
  await wait(10_000);
  expect([scene.members(), scene.reasons()]).toEqual([['192.0.2.1', '192.0.2.2'], []]);
});

it('saves within five minutes of a restart, in case its predecessor could not', async () => {
  const scene = await start();
  const { saves } = scene.appliance;
  rig.crash();
  rig = startRig({ api: scene.api, appliance: scene.appliance });
  await wait(5 * MINUTE);
  expect([scene.appliance.saves, scene.posted()]).toEqual([saves + 1, []]);
});

it('takes a placeholder literally when the ConfigMap says so', async () => {
  const body = tenant('shop');
  body.shop.app.blocked = { class: 'Data_Group', keyDataType: 'string', records: [{ key: '${jndi}' }] };
  const scene = await start([hub('shop', declaration(body))]);
  expect(scene.reasons()).toEqual(['InvalidTemplate']);
  scene.put(
    hub('shop', declaration(body), { namespaces: 'shop', annotations: { 'hubsync.io/allow-placeholders': 'true' } }),
  );
  await wait(5000);
  expect(scene.appliance.stored('shop').app.blocked).toEqual(body.shop.app.blocked);
});

it("fills a pool's only slot from a Service without a priority label, as CIS does", async () => {
  const scene = await start([own('shop', { slot: { priorityGroup: 10 } })]);
  expect([scene.members(), scene.reasons()]).toEqual([PODS.shop, []]);
});
