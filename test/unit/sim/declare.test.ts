// What a declaration does to the simulated device and to its stored copy.

import { createHash } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { Appliance } from '../../../src/sim/appliance.ts';
import { addresses, app, call, DECLARE, member, messages, pool, post, tenant } from './support.ts';

let sim: Appliance;
beforeEach(() => {
  sim = new Appliance();
});

const service = (fields: object) => app({ vs: { class: 'Service_TCP', ...fields } });
const members = (...entries: unknown[]) => app({ web: pool(...entries) });
const common = (items: object) => ({ class: 'Tenant', Shared: { class: 'Application', ...items } });

test.each([
  ['a newer schema', { schemaVersion: '3.57.0' }, 422, '/schemaVersion'],
  ['a bad tenant name', { '1T': tenant() }, 422, 'propertyName'],
  ['an unknown class', { T: app({ x1: { class: 'Poool' } }) }, 422, '/T/A/x1/class'],
  ['a bad address', { T: tenant('10.0.0.256') }, 422, '.bigip'],
  ['a repeated address', { T: tenant('10.0.0.1', '10.0.0.1%0') }, 422, '.bigip'],
  ['equal member objects', { T: members(member([]), member([], { ratio: 1 })) }, 422, 'duplicate values'],
  ['null members', { T: app({ web: { class: 'Pool', members: null } }) }, 422, 'should be array'],
  ['an unknown member key', { T: members(member([], { colour: 1 })) }, 422, 'Invalid data property: colour'],
  ['another application in Common', { Common: tenant() }, 422, '/Common/A'],
  ['a broken pool pointer', { T: service({ pool: 'gone' }) }, 422, 'non-existent object gone'],
  ['a broken use pointer', { T: service({ iRules: [{ use: '/Common/Shared/r1' }] }) }, 422, 'non-existent'],
  ['a missing object', { T: service({ profileTCP: { bigip: '/Common/gone' } }) }, 422, 'Unable to find /Common/gone'],
  ['a null constant', { T: app({}, { constants: { class: 'Constants', a: { b: null } } }) }, 500, 'null'],
])('%s fails the whole request', async (_name, fields, status, text) => {
  sim.missingObjects.add('/Common/gone');
  const reply = await post(sim, { Good: tenant('10.9.9.9'), ...fields });
  expect(reply).toMatchObject({ status, body: expect.stringContaining(text) });
  expect([sim.tenants(), sim.busy]).toEqual([[], false]);
});

describe('nodes', () => {
  const at = (rest: object) => members(member(['10.0.0.1'], rest));
  test.each([
    [{}, {}, 'conflicts with bigip node /Old/10.0.0.1'],
    [{}, { shareNodes: true }, 'conflicts with bigip node /Old/10.0.0.1'],
    [{ shareNodes: true }, {}, '/New/10.0.0.1 conflicts with /Common/10.0.0.1'],
    [{ shareNodes: true }, { shareNodes: true }, 'success'],
    [{}, { routeDomain: 2 }, 'success'],
  ])('moving an address from %o to %o in one request', async (before, after, text) => {
    sim.declare({ Old: at(before) });
    expect((await post(sim, { Old: tenant(), New: at(after) })).body).toContain(text);
  });

  test('a hand-made node in Common is reused', async () => {
    sim.addHandMade('Common', { pools: { old: ['10.0.0.1:80'] } });
    expect((await post(sim, { T: at({}), U: at({}) })).status).toBe(200);
  });

  test('the second of two tenants introducing an address fails alone', async () => {
    expect((await post(sim, { T: at({}), U: at({}) })).status).toBe(207);
    expect([sim.tenants(), sim.storedTenants()]).toEqual([['T'], ['T']]);
  });
});

test('editing a member loses additions to the other existing pools until the next post', async () => {
  sim.declare({ T: app({ one: pool(member(['10.0.0.1'])), two: pool(member(['10.0.1.1'])) }) });
  const T = app({
    one: pool(member(['10.0.0.1', '10.0.0.2'], { adminState: 'disable' })),
    two: pool(member(['10.0.1.2'])),
    fresh: pool(member(['10.0.2.1'])),
  });
  expect(messages(await post(sim, { T }))).toEqual(['T: success']);
  expect(['one', 'two', 'fresh'].map((name) => sim.members(`/T/A/${name}`).length)).toEqual([2, 0, 1]);
  await post(sim, { T });
  expect(addresses(sim, '/T/A/two')).toEqual(['10.0.1.2']);
});

test('a marker changes the stored copy but not the device', async () => {
  sim.declare({ T: tenant('10.0.0.1') });
  const T = { ...tenant('10.0.0.1'), constants: { class: 'Constants', digest: 'x' } };
  expect(messages(await post(sim, { T }))).toEqual(['T: no change']);
  expect(sim.stored('T')).toEqual(T);
});

test('a dry run sees drift, and one tenant asking for it holds back all', async () => {
  const T = tenant('10.0.0.1');
  sim.declare({ T });
  expect(messages(await post(sim, { T }, '?controls.dryRun=true'))).toEqual(['T: no change']);
  sim.editMember('/T/A/web', '10.0.0.1', null);
  const reply = await post(sim, { T, U: app({}, { controls: { dryRun: true } }) });
  expect(messages(reply)).toEqual(['T: success', 'U: success']);
  expect([sim.pools(), sim.storedTenants()]).toEqual([{ '/T/A/web': [] }, ['T']]);
});

test('Common is processed first and last, also when only pointed to', async () => {
  sim.declare({ Common: common({ p1: pool(), p2: pool() }) });
  const T = service({ pool: '/Common/Shared/p1' });
  expect((await post(sim, { T }, '/T')).status).toBe(422);
  expect(messages(await post(sim, { T }))).toEqual(['Common: no change', 'T: success', 'Common: no change']);
  expect(messages(await post(sim, { Common: common({ p1: pool() }) }))).toEqual([
    'Common: no change',
    'Common: success',
  ]);
});

test.each([
  ['an empty tenant', () => post(sim, { T: { class: 'Tenant' } }), ['Hand', 'U']],
  ['an empty tenant named like a hand-made partition', () => post(sim, { Hand: { class: 'Tenant' } }), ['T', 'U']],
  ['a path filter', () => post(sim, { V: tenant(), W: tenant() }, '/V'), ['Hand', 'T', 'U', 'V']],
  ['updateMode complete', () => post(sim, { updateMode: 'complete', T: tenant() }), ['Hand', 'T']],
  ['DELETE of one', () => call(sim, `DELETE ${DECLARE}/U`), ['Hand', 'T']],
  ['DELETE with an empty name', () => call(sim, `DELETE ${DECLARE}/`), ['Hand']],
])('partitions left after %s', async (_name, act, left) => {
  sim.declare({ T: tenant(), U: tenant() });
  sim.addHandMade('Hand', { virtuals: ['vs'] });
  expect((await act()).status).toBe(200);
  expect(sim.tenants()).toEqual(left);
});

test.each([
  [undefined, 204, 404],
  [{}, 204, 204],
  [{ U: tenant() }, 200, 404],
  [{ T: tenant() }, 200, 200],
])('reading a stored copy of %j', async (seed, all, one) => {
  if (seed) sim.declare(seed);
  const replies = [await call(sim, `GET ${DECLARE}`), await call(sim, `GET ${DECLARE}/T`)];
  expect(replies.map(({ status }) => status)).toEqual([all, one]);
});

test('secrets read back encrypted', async () => {
  await post(sim, { T: app({ crt: { class: 'Certificate', passphrase: { ciphertext: 'cGFzcw==' } } }) });
  const { passphrase } = (await call(sim, `GET ${DECLARE}`)).json.T.A.crt;
  expect(passphrase).toMatchObject({ miniJWE: true, ciphertext: expect.not.stringContaining('cGFzcw') });
});

test('a lock key holds for one change', async () => {
  sim.declare({ T: tenant() });
  const { optimisticLockKey } = (await call(sim, `GET ${DECLARE}?showHash=true`)).json.T;
  const encoded = btoa(JSON.stringify(tenant()));
  expect(optimisticLockKey).toBe(createHash('sha256').update(encoded).digest('base64'));
  const T = { ...tenant('10.0.0.1'), optimisticLockKey };
  expect((await post(sim, { T })).status).toBe(200);
  expect((await post(sim, { T })).body).toContain('does not match the hash');
  expect(sim.stored('T')).toEqual(tenant('10.0.0.1'));
});

test('the key of a Certificate named useCert reads back sealed anew after each write, and spoils the lock key', async () => {
  const T = app({ useCert: { class: 'Certificate', certificate: 'public', privateKey: 'private' } });
  const read = async () => (await call(sim, `GET ${DECLARE}?showHash=true`)).json.T;
  await post(sim, { T });
  const first = await read();
  expect(first.A.useCert.privateKey).toMatchObject({ miniJWE: true });
  expect(await read()).toEqual(first);
  expect((await post(sim, { T: { ...T, optimisticLockKey: first.optimisticLockKey } })).status).toBe(422);
  expect((await read()).optimisticLockKey).not.toBe(first.optimisticLockKey);
  expect(messages(await post(sim, { T }))).toEqual(['T: no change']);
});

test('a virtual address is free for another partition once its holder is gone', async () => {
  const holder = service({ virtualAddresses: ['192.0.2.1'] });
  sim.declare({ T: holder });
  expect(messages(await post(sim, { U: holder, T: { class: 'Tenant' } }))).toEqual([
    'U: declaration failed',
    'T: success',
  ]);
  expect(messages(await post(sim, { U: holder }))).toEqual(['U: success']);
});

test('an object of Common stays while a tenant uses it', async () => {
  sim.declare({ Common: common({ p1: pool() }), T: service({ pool: '/Common/Shared/p1' }) });
  const reply = await post(sim, { Common: common({ p2: pool() }) });
  expect(messages(reply)).toEqual(['Common: success', 'Common: declaration failed']);
  expect(Object.keys(sim.pools())).toEqual(['/Common/Shared/p1', '/Common/Shared/p2']);
  expect(sim.stored('Common')).toEqual(common({ p1: pool() }));
});

test('a reboot returns to the last save, and a restore to its snapshot', async () => {
  await post(sim, { T: tenant('10.0.0.1') }, '', { persist: true, syncToGroup: '/Common/ha' });
  await post(sim, { U: tenant() });
  await call(sim, 'POST /mgmt/tm/sys/config', { command: 'save' });
  await post(sim, { T: tenant('10.0.0.2'), V: tenant() });
  const snapshot = sim.snapshot();
  sim.reboot();
  expect([sim.tenants(), sim.saves, sim.syncs]).toEqual([['T', 'U'], 2, ['/Common/ha']]);
  expect([addresses(sim, '/T/A/web'), sim.stored('T')]).toEqual([['10.0.0.1'], tenant('10.0.0.1')]);
  sim.wipe();
  expect(sim.tenants()).toEqual([]);
  sim.restore(snapshot);
  expect(sim.storedTenants()).toEqual(['T', 'U', 'V']);
});

test('iControl lists what is on the device', async () => {
  sim.declare({ T: service({}) });
  sim.addHandMade('H', { pools: { full: ['10.0.0.1:80'], empty: [] } });
  const items = async (path: string) => (await call(sim, `GET /mgmt/tm/${path}`)).json.items;
  expect(await items('auth/partition')).toMatchObject([{ name: 'Common' }, { name: 'T' }, { name: 'H' }]);
  expect(await items('ltm/virtual?$filter=partition+eq+H')).toBeUndefined();
  expect(await items('ltm/virtual?$filter=partition%20eq%20T')).toEqual([
    { name: 'vs', partition: 'T', subPath: 'A', fullPath: '/T/A/vs' },
  ]);
  const [full, empty] = await items('ltm/pool?expandSubcollections=true&$filter=partition+eq+H');
  expect(full.membersReference.items).toMatchObject([{ name: '10.0.0.1:80' }]);
  expect(empty.membersReference.items).toBeUndefined();
});
