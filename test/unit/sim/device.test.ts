// The simulated device over time: monitors, the 503s and costs of plain calls, late scripts and the control routes.
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Appliance } from '../../../src/sim/appliance.ts';
import { addresses, app, call, member, pool, post, tenant } from './support.ts';

const MEMBERS = '/mgmt/tm/ltm/pool/~T~A~web/members';
const monitored = (...entries) => ({ T: app({ web: { ...pool(...entries), monitors: ['http'] } }) });
const states = async (sim) => (await call(sim, `GET ${MEMBERS}`)).json.items.map(({ state }) => state);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it('checks a member before its verdict, and again once AS3 re-creates it or the device reboots', async () => {
  const sim = new Appliance({ monitorMs: 5000 });
  sim.unreachable.add('10.0.0.2');
  await post(sim, monitored(member(['10.0.0.1', '10.0.0.2'])));
  expect(await states(sim)).toEqual(['checking', 'checking']);
  vi.advanceTimersByTime(5000);
  sim.byHand.disableMember('/T/A/web', '10.0.0.1');
  expect(await states(sim)).toEqual(['up', 'down']);
  await post(sim, monitored(member(['10.0.0.1', '10.0.0.2', '10.0.0.3'])), '', { persist: true });
  expect(await states(sim)).toEqual(['checking', 'down', 'checking']);
  vi.advanceTimersByTime(5000);
  sim.unreachable.clear();
  expect(await states(sim)).toEqual(['up', 'up', 'up']);
  sim.reboot();
  expect(await states(sim)).toEqual(['checking', 'checking', 'checking']);
});

it.for([
  ['never', [200, 200, 200, 200]],
  ['script', [200, 503, 503, 200]],
  ['post', [503, 503, 503, 200]],
])('with restBusy %s, answers %j before a script, in it, in the save and afterwards', async ([restBusy, expected]) => {
  const sim = new Appliance({ restBusy, requestMs: 1000, tenantMs: 1000, saveMs: 1000 });
  void post(sim, { T: tenant() }, '', { persist: true });
  const seen = [];
  for (const ms of [500, 1000, 1000, 1000]) {
    await vi.advanceTimersByTimeAsync(ms);
    seen.push((await call(sim, 'GET /mgmt/tm/ltm/pool')).status);
  }
  expect(seen).toEqual(expected);
});

it('spends restMs on a plain call', async () => {
  const sim = new Appliance({ restMs: 20 });
  void call(sim, 'GET /mgmt/tm/ltm/pool');
  await vi.runAllTimersAsync();
  expect(sim.requests.map(({ startedAt, endedAt }) => endedAt - startedAt)).toEqual([20]);
});

it('applies a late script after it has failed the tenant, and does not store it', async () => {
  const sim = new Appliance();
  sim.declare({ T: tenant('10.0.0.1') });
  sim.inject({ name: 'script-late', ms: 5000 });
  const reply = post(sim, { T: tenant('10.0.0.2') });
  await vi.advanceTimersByTimeAsync(30_000);
  expect((await reply).json.results).toMatchObject([{ code: 422, response: expect.stringContaining('taking longer') }]);
  expect(addresses(sim, '/T/A/web')).toEqual(['10.0.0.1']);
  await vi.advanceTimersByTimeAsync(5000);
  expect([addresses(sim, '/T/A/web'), sim.stored('T')]).toEqual([['10.0.0.2'], tenant('10.0.0.1')]);
});

it('takes hand edits, unreachable addresses and connection counts by control routes', async () => {
  const sim = new Appliance();
  sim.declare(monitored(member(['10.0.0.1', '10.0.0.2'])));
  await call(sim, 'POST /sim/edit', { action: 'force-offline', path: '/T/A/web', member: '10.0.0.1' });
  await call(sim, 'PUT /sim/unreachable', ['10.0.0.2']);
  await call(sim, 'PUT /sim/connections', { '10.0.0.2': 12 });
  expect(await states(sim)).toEqual(['user-down', 'down']);
  expect((await call(sim, `GET ${MEMBERS}/stats`)).body).toContain('"serverside.curConns":{"value":12}');
});

it.for([
  ['POST /sim/edit', { action: 'constructor', path: '/T/A/web' }, 400],
  ['POST /sim/edit', { action: 'add-member', path: '/T/A/web', member: 'pod' }, 400],
  ['POST /sim/edit', { action: 'delete-member', path: '/T/A/web', member: '10.0.0.9' }, 404],
  ['POST /sim/edit', { action: 'delete-virtual', path: '/T/A/web' }, 404],
  ['POST /sim/edit', { action: 'add-object', path: '/U/note' }, 404],
  ['PUT /sim/unreachable', '10.0.0.1', 400],
  ['PUT /sim/connections', { '10.0.0.1': -1 }, 400],
  ['GET /mgmt/tm/ltm/pool/~T~%zz/members', undefined, 400],
])('refuses %s %j with %i', async ([line, body, status]) => {
  const sim = new Appliance();
  sim.declare({ T: tenant('10.0.0.1') });
  expect([(await call(sim, line, body)).status, addresses(sim, '/T/A/web')]).toEqual([status, ['10.0.0.1']]);
});
