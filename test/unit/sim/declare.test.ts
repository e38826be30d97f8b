// What a declaration does to the simulated device and its stored copy, beyond the sequences of test/real-as3.

import { createHash } from 'node:crypto';
import { beforeEach, expect, test } from 'vitest';
import { Appliance } from '../../../src/sim/appliance.ts';
import { addresses, app, call, DECLARE, member, messages, pool, post, tenant } from './support.ts';

let sim: Appliance;
beforeEach(() => {
  sim = new Appliance();
});

const service = (fields: object) => app({ vs: { class: 'Service_TCP', ...fields } });

test('a refused request leaves the lock free', async () => {
  expect((await post(sim, { T: tenant('10.0.0.256') })).status).toBe(422);
  expect(sim.busy).toBe(false);
});

test('a hand-made node in Common is reused', async () => {
  sim.addHandMade('Common', { pools: { old: ['10.0.0.1:80'] } });
  expect((await post(sim, { T: tenant('10.0.0.1'), U: tenant('10.0.0.1') })).status).toBe(200);
  expect(sim.members('/U/A/web')).toMatchObject([{ node: '/Common/10.0.0.1' }]);
});

test('a shared node that was counted twice stays until the device returns to a state without it', async () => {
  const shared = (address, rest = {}) => pool(member([address], { shareNodes: true, ...rest }));
  const claim = async () => (await post(sim, { U: tenant('10.0.0.2') }, '?controls.dryRun=true')).status;
  sim.declare({ T: app({ one: shared('10.0.0.1'), two: pool() }) });
  await post(sim, { T: app({ one: shared('10.0.0.1', { ratio: 2 }), two: shared('10.0.0.2') }) });
  const snapshot = sim.snapshot();
  expect(await claim()).toBe(422);
  sim.reboot();
  expect(await claim()).toBe(200);
  sim.restore(snapshot);
  expect(await claim()).toBe(422);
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
  expect(await items('ltm/virtual?$filter=partition%20eq%20T')).toMatchObject([
    { name: 'vs', partition: 'T', subPath: 'A', fullPath: '/T/A/vs' },
  ]);
  const [full, empty] = await items('ltm/pool?expandSubcollections=true&$filter=partition+eq+H');
  expect(full.membersReference.items).toMatchObject([{ name: '10.0.0.1:80' }]);
  expect(empty.membersReference.items).toBeUndefined();
});
