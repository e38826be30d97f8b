// What the device reader makes of refusals, outages and odd replies. test/real-as3/reader.test.ts has its ordinary reads.
import { expect, it, vi } from 'vitest';
import { As3 } from '../../../src/bigip/as3.ts';
import { safeReason } from '../../../src/bigip/ltm-replies.ts';
import { post, tenant } from '../sim/support.ts';
import { connected, MINUTE } from './support.ts';

const READS = [
  (device) => device.pools('T'),
  (device) => device.virtuals('T'),
  (device) => device.members('T', 'A/web'),
  (device) => device.memberDetails('T', 'A/web'),
  (device) => device.virtualDetails('T'),
  (device) => device.storedVersion(),
];
const kinds = (device) =>
  Promise.all(
    READS.map((read) =>
      read(device).then(
        () => 'read',
        ({ kind }) => kind,
      ),
    ),
  );
const all = (kind) => READS.map(() => kind);
const answering = (json) => new As3('bigip', { request: async () => ({ status: 200, json }) }).device;

function withTenant(options) {
  const rig = connected(options);
  rig.appliance.declare({ T: tenant('10.0.0.1') });
  return { ...rig, device: rig.as3.device };
}

// Time stands still in these, so a read that waited would never end.
it.for(['ltm-401', 'ltm-403', 'ltm-denied', 'ltm-404', 'ltm-501'])(
  'takes %s for forbidden, with no wait and no new login',
  async (fault) => {
    const { appliance, device, requestsTo } = withTenant();
    appliance.inject(fault, { times: Infinity });
    expect(await kinds(device)).toEqual(all('forbidden'));
    await vi.advanceTimersByTimeAsync(MINUTE);
    expect(await kinds(device)).toEqual(all('forbidden'));
    expect([requestsTo('/login').length, appliance.activeTokens().length]).toEqual([1, 1]);
  },
);

it.for([
  [{ name: 'ltm-busy' }, 'busy'],
  [{ name: 'ltm-restarting' }, 'unavailable'],
  [{ name: 'ltm-404', on: 'any', path: '/mgmt/tm/' }, 'unavailable'],
  [{ name: 'html-503', on: 'ltm' }, 'unavailable'],
  [{ name: 'html-502', on: 'ltm' }, 'unknown'],
  [{ name: 'down', on: 'ltm' }, 'unknown'],
  [{ name: 'ltm-ignored', on: 'ltm' }, 'unknown'],
])('takes %j for %s', async ([fault, kind]) => {
  const { appliance, device } = withTenant();
  appliance.inject(fault, { times: Infinity });
  expect(await kinds(device)).toEqual(all(kind));
  appliance.clearFaults();
  expect(await kinds(device)).toEqual(all('read'));
});

it('does not take a late token, a lost one, or a single 401 or 404 for a prohibition', async () => {
  const { appliance, device } = withTenant({ tokenDelayMs: 1000 });
  const nothing = () => {};
  const inject = (fault) => () => appliance.inject(fault);
  for (const occasion of [nothing, () => appliance.expireTokens(), inject('ltm-401'), inject('ltm-404')]) {
    occasion();
    const outcome = kinds(device);
    await vi.advanceTimersByTimeAsync(2000);
    expect(await outcome).toEqual(all('read'));
  }
});

it('is told that the appliance is busy while a script runs', async () => {
  const { appliance, device } = withTenant({ tenantMs: 1000 });
  void post(appliance, { U: tenant() });
  await vi.advanceTimersByTimeAsync(500);
  expect(await kinds(device)).toEqual(all('busy'));
});

it('makes one call for each read', async () => {
  const { device, requestsTo } = withTenant();
  await kinds(device);
  expect(requestsTo('/mgmt/tm/')).toHaveLength(READS.length);
});

it('gives up on calls that hang, sends only four at once, and drops one that is given up while it waits', async () => {
  const { appliance, device, requestsTo } = withTenant();
  appliance.inject({ name: 'hang-before', on: 'ltm' }, { times: 4 });
  const hanging = kinds(device);
  const stop = new AbortController();
  const waiting = device.pools('U', stop.signal);
  await vi.advanceTimersByTimeAsync(1000);
  expect(requestsTo('/ltm/')).toHaveLength(4);
  stop.abort();
  await expect(waiting).rejects.toMatchObject({ kind: 'unknown' });
  await vi.advanceTimersByTimeAsync(MINUTE);
  expect((await hanging).slice(0, 4)).toEqual(['unknown', 'unknown', 'unknown', 'unknown']);
  expect(requestsTo('eq%20U')).toEqual([]);
  expect(await kinds(device)).toEqual(all('read'));
});

it('leaves out what lies outside applications, and all of Common but Shared', async () => {
  const { appliance, device } = withTenant();
  appliance.addHandMade('T', { virtuals: ['old'], pools: { old: ['10.0.1.1'], 'A/deep/old': [] } });
  appliance.addHandMade('Common', { virtuals: ['x/old', 'Shared/front'], pools: { 'x/old': [], 'Shared/db': [] } });
  expect([[...(await device.pools('T')).keys()], await device.virtuals('T')]).toEqual([['A/web'], new Set()]);
  expect([...(await device.pools('Common')).keys(), ...(await device.virtuals('Common'))]).toEqual([
    'Shared/db',
    'Shared/front',
  ]);
});

it('keeps names from changing the URL', async () => {
  const { appliance, device } = withTenant();
  expect(await device.members('T', 'A/../web?x=#%')).toBeUndefined();
  expect(appliance.requests.at(-1).url).toBe('/mgmt/tm/ltm/pool/~T~A~..~web%3Fx%3D%23%25/members');
  expect(await device.pools('T&$top=1')).toEqual(new Map());
});

const POOLS = { kind: 'tm:ltm:pool:poolcollectionstate' };
const poolOf = (...items) => ({ ...POOLS, items: [{ fullPath: '/T/A/web', membersReference: { items } }] });

it.for([
  undefined,
  { items: [] },
  { kind: 'tm:ltm:virtual:virtualcollectionstate' },
  { ...POOLS, items: {} },
  { ...POOLS, items: [], nextLink: 'more' },
  { ...POOLS, items: [{}] },
  { ...POOLS, items: [{ fullPath: '/T/A/web' }] },
  poolOf({ fullPath: '/T/10.0.0.1:80' }),
  poolOf(null),
])('does not take %j for a list of pools', async (json) => {
  await expect(answering(json).pools('T')).rejects.toMatchObject({ kind: 'unknown' });
});

it('gives FQDN and ephemeral members no address, and bears states that it does not know', async () => {
  const session = 'user-enabled';
  const device = answering(
    poolOf(
      { fullPath: '/T/db.example:any', address: 'any6', fqdn: { tmName: 'db.example' }, session, state: 'fqdn-up' },
      { fullPath: '/T/_auto_10.0.0.1:80', address: '10.0.0.1', ephemeral: 'true', session, state: 'up' },
    ),
  );
  expect((await device.pools('T')).get('A/web')).toEqual([
    { path: '/T/db.example', node: undefined, port: 0, priorityGroup: 0, admin: 'enabled', monitor: 'unknown' },
    { path: '/T/_auto_10.0.0.1', node: undefined, port: 80, priorityGroup: 0, admin: 'enabled', monitor: 'up' },
  ]);
});

it.for([
  ['/T/A/m: Response Code: 401 (Unauthorized); sent "GET /?key=hunter2"', '/T/A/m: Response Code: 401'],
  ['/Common/tcp: Unable to connect; hunter2 @2026/01/01', '/Common/tcp: Unable to connect'],
  [`\u001b[2J${'hunter2'.repeat(9999)}`, 'see the appliance for the reason'],
  ['', ''],
])('shows only known words of reason %#', ([reason, shown]) => {
  expect(safeReason(reason)).toBe(shown);
});
