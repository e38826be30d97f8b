// Objects in Common that other tenants use.
import { describe, expect, it } from 'vitest';
import { declaration, endpointSlice, service, tenant } from '../support/builders.ts';
import { MemoryApi } from './memory-api.ts';
import { hub, MINUTE, promptChanges, shared, start, wait } from './scene.ts';

describe('a shared pool that is renamed', () => {
  const SHARED_PODS = ['10.1.7.1'];
  const user = (name, pool, more = {}) => {
    const body = tenant(name);
    const sorry = { ...body[name].app.pool0_vs, virtualPort: 9000, pool: { use: `/Common/Shared/${pool}` }, ...more };
    return hub(name, declaration({ [name]: { ...body[name], app: { ...body[name].app, sorry } } }));
  };
  const pool = { class: 'Pool', members: [{ servicePort: 80, serverAddresses: [] }] };
  const common = (name, more = {}) =>
    hub('common', declaration(shared({ [name]: pool, ...more })), {
      annotations: { 'hubsync.io/services': `Common/Shared/${name}: sorry/page` },
    });
  const used = (scene, name) => scene.appliance.stored(name).app.sorry.pool.use.split('/').at(-1);
  const inCommon = (scene) => Object.keys(scene.appliance.stored('Common').Shared).slice(2).sort();
  const sharedMembers = (scene, name) =>
    scene.appliance.members(`/Common/Shared/${name}`).map(({ address }) => address);
  const LACKING = { profileTCP: { bigip: '/Common/gone' } };

  const started = (inHub = common('before'), page = service('sorry', 'page')) =>
    start({
      objects: [
        ...[inHub, user('shop', 'before'), user('blog', 'before')],
        ...[page, endpointSlice('sorry', 'page', SHARED_PODS)],
      ],
      prepare: (appliance) => appliance.missingObjects.add('/Common/gone'),
    });

  it('goes through with its users, who never point to an empty pool', async () => {
    const scene = await started();
    const seen = new Set();
    scene.appliance.onApply((name) => name !== 'Common' && seen.add(sharedMembers(scene, used(scene, name)).join()));
    scene.put(common('after'), user('shop', 'after'), user('blog', 'after'));
    await wait(40_000);
    expect([used(scene, 'shop'), used(scene, 'blog'), inCommon(scene)]).toEqual(['after', 'after', ['after']]);
    expect([[...seen], scene.reasons()]).toEqual([SHARED_PODS, []]);
  });

  describe.each([
    ['is not edited', () => {}],
    ['is invalid', (scene) => scene.put(user('blog', 'after', LACKING))],
    [
      'fails on the device',
      (scene) => {
        scene.appliance.inject({ name: 'tenant-failed', tenant: 'blog' }, { times: Infinity });
        scene.put(user('blog', 'after'));
      },
    ],
  ])('while one user %s', (_, straggle) => {
    async function halfway() {
      const scene = await started();
      straggle(scene);
      scene.put(common('after'), user('shop', 'after'));
      await wait(20 * MINUTE);
      return scene;
    }

    it.each([
      ['', () => {}],
      [', after a restart too', (scene) => scene.restart()],
    ])('lets the other move, and all pools follow their pods%s', async (_, interrupt) => {
      const scene = await halfway();
      interrupt(scene);
      await wait(20 * MINUTE);
      scene.put(endpointSlice('shop', 'web', ['10.1.0.9']), endpointSlice('sorry', 'page', ['10.1.7.2']));
      await wait(15_000);
      expect([used(scene, 'shop'), used(scene, 'blog'), scene.members()]).toEqual(['after', 'before', ['10.1.0.9']]);
      expect(['before', 'after'].map((name) => sharedMembers(scene, name))).toEqual([['10.1.7.2'], ['10.1.7.2']]);
      expect([scene.tenant('shop').state, scene.tenant('Common').state]).toEqual(['synced', 'rejected']);
    });

    it('loses its old name once that user is gone', async () => {
      const scene = await halfway();
      scene.appliance.clearFaults();
      scene.put(hub('blog', declaration(tenant('blog'))));
      await wait(MINUTE);
      expect([inCommon(scene), scene.reasons()]).toEqual([['after'], []]);
    });

    it('gets its old name back when the edits are undone', async () => {
      const scene = await halfway();
      scene.appliance.clearFaults();
      scene.put(common('before'), user('shop', 'before'), user('blog', 'before'));
      await wait(MINUTE);
      expect([inCommon(scene), used(scene, 'shop'), scene.reasons()]).toEqual([['before'], 'before', []]);
    });
  });

  describe('keeps its old name following its pods', () => {
    const labelled = (name) => service('sorry', 'page', { tenant: 'Common', app: 'Shared', pool: name });
    const byLabel = (name, namespaces) => hub('common', declaration(shared({ [name]: pool })), { namespaces });
    const MASKED = { constants: { class: 'Constants', maskConstants: true, key: 'x' } };
    const adopting = structuredClone(common('after'));
    adopting.metadata.annotations['hubsync.io/adopt'] = 'true';

    it.each([
      ['when its Service is relabelled', byLabel('before', 'sorry'), [byLabel('after', 'sorry'), labelled('after')]],
      ['when the edit looks in another namespace', byLabel('before', 'sorry'), [byLabel('after', 'other')]],
      ['after a restart, though AS3 masks a part of Common', common('before', MASKED), [common('after', MASKED)], {}],
      ['when another owner adopts it', common('before'), [adopting], { options: { ownerId: 'next' } }, 0],
    ])('%s', async (_, before, edits, restart = undefined, restartAfterMs = 5 * MINUTE) => {
      const scene = await started(before, labelled('before'));
      scene.put(...edits);
      await wait(restartAfterMs);
      if (restart) scene.restart(restart);
      await wait(5 * MINUTE);
      scene.put(endpointSlice('sorry', 'page', ['10.1.7.2']));
      await wait(15_000);
      expect(inCommon(scene)).toContain('after');
      expect(sharedMembers(scene, 'before')).toEqual(['10.1.7.2']);
    });
  });

  it('goes through once an object that its user also lacked is created', async () => {
    const scene = await started();
    scene.put(common('after'), user('shop', 'after', LACKING), user('blog', 'after'));
    await wait(65 * MINUTE);
    expect(scene.reasons()).toEqual(['Rejected', 'Rejected']);
    scene.appliance.missingObjects.clear();
    await wait(11 * MINUTE);
    expect([used(scene, 'shop'), inCommon(scene), scene.reasons()]).toEqual(['after', ['after'], []]);
  });

  it('holds up no other tenant if the request with both names keeps crashing', async () => {
    const scene = await started();
    let crashes = 0;
    scene.intercept(({ body = '' }) => {
      if (!body.includes('"after":') || !body.includes('"before":')) return undefined;
      crashes++;
      return { status: 500, body: '{"code":500,"message":"crashed"}' };
    });
    scene.put(common('after'), user('shop', 'after'));
    await wait(5 * MINUTE);
    expect(await promptChanges(scene)).toBeGreaterThanOrEqual(19);
    expect(crashes).toBeGreaterThan(1);
  });

  it('takes later edits while its old name is kept', async () => {
    const scene = await started();
    scene.put(common('after'), user('shop', 'after'));
    await wait(5 * MINUTE);
    scene.put(common('after', { after: { ...pool, slowRampTime: 5 } }));
    await wait(MINUTE);
    expect([inCommon(scene), scene.appliance.stored('Common').Shared.after.slowRampTime]).toEqual([
      ['after', 'before'],
      5,
    ]);
  });

  it('is not begun if the edit also drains the cluster of its pods', async () => {
    const green = new MemoryApi();
    for (const each of [service('sorry', 'next'), endpointSlice('sorry', 'next', ['10.9.7.1'])]) green.store.put(each);
    const scene = await started();
    scene.restart({ remotes: { green }, options: { localCluster: 'blue' } });
    const annotations = {
      'hubsync.io/services': 'Common/Shared/after: sorry/next',
      'hubsync.io/clusters': 'blue=drain, green',
    };
    scene.put(hub('common', declaration(shared({ after: pool })), { annotations }), user('shop', 'after'));
    await wait(5 * MINUTE);
    expect([inCommon(scene), scene.tenant('Common').state]).toEqual([['before'], 'rejected']);
    expect(scene.appliance.members('/Common/Shared/before')).toMatchObject([{ adminState: 'enable' }]);
  });

  it('is not begun if AS3 finds the edit invalid', async () => {
    const scene = await started();
    const dangling = { ...tenant('x').x.app.pool0_vs, pool: { use: '/Common/Shared/before' } };
    scene.put(common('after', { dangling }));
    await wait(10 * MINUTE);
    expect([inCommon(scene), scene.tenant('Common').state]).toEqual([['before'], 'rejected']);
  });

  it('backs off, and holds up no other tenant, if the device refuses both names together as well', async () => {
    const scene = await started();
    let tries = 0;
    scene.intercept(({ body = '' }) => {
      if (!body.includes('"after":')) return;
      tries++;
      scene.appliance.inject({ name: 'tenant-failed', tenant: 'Common' });
    });
    scene.put(common('after'));
    expect(await promptChanges(scene)).toBeGreaterThanOrEqual(18);
    expect(inCommon(scene)).toEqual(['before']);
    // The edit and the transitional template back off alike: about eight tries each in twenty minutes.
    expect(tries).toBeLessThan(20);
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
