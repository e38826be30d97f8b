// The simulated appliance over time and under faults: tokens, the lock, tasks, and its HTTPS server.

import { Agent, request } from 'undici';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { serveAppliance } from '../../../src/sim/appliance-server.ts';
import { Appliance, type Fault } from '../../../src/sim/appliance.ts';
import { BASIC, call, DECLARE, messages, post, tenant } from './support.ts';

const INFO = 'GET /mgmt/shared/appsvcs/info';
const TWO = { T: tenant('10.0.0.1'), U: tenant('10.0.0.2') };

let sim: Appliance;
beforeEach(() => {
  vi.useFakeTimers();
  sim = new Appliance();
});
afterEach(() => vi.useRealTimers());

const login = (password = 'admin') => call(sim, 'POST /mgmt/shared/authn/login', { username: 'admin', password }, {});
const task = (id: string) => call(sim, `GET /mgmt/shared/appsvcs/task/${id}`);

test('a token can be extended, and expires', async () => {
  const { token } = (await login()).json.token;
  const headers = { 'x-f5-auth-token': token };
  const extend = (timeout: number) => call(sim, `PATCH /mgmt/shared/authz/tokens/${token}`, { timeout }, headers);
  expect([(await extend(36_001)).status, (await extend(2000)).status]).toEqual([406, 200]);
  vi.advanceTimersByTime(1_999_000);
  expect((await call(sim, INFO, undefined, headers)).status).toBe(200);
  vi.advanceTimersByTime(1000);
  expect((await call(sim, INFO, undefined, headers)).body).toContain('X-F5-Auth-Token does not exist');
});

test('logins need the password and stop at 100 tokens', async () => {
  expect((await login('wrong')).status).toBe(401);
  for (let count = 0; count < 100; count++) await login();
  expect((await login()).status).toBe(400);
  await call(sim, `DELETE /mgmt/shared/authz/tokens/${sim.activeTokens()[0]}`);
  expect((await login()).status).toBe(200);
});

test('a slow write holds the lock, turns into a task, and costs what was set', async () => {
  Object.assign(sim.options, { requestMs: 10_000, tenantMs: 20_000, saveMs: 5000 });
  const slow = post(sim, TWO, '', { persist: true });
  await vi.advanceTimersByTimeAsync(45_000);
  const { status, json } = await slow;
  expect([status, sim.tenants(), sim.storedTenants()]).toEqual([202, ['T'], []]);
  expect((await task(json.id)).json.results).toMatchObject([{ code: 0, message: 'in progress' }]);
  expect((await post(sim, TWO)).status).toBe(503);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(messages(await task(json.id))).toEqual(['T: success', 'U: success']);
  expect(sim.posts.at(-1)).toMatchObject({ tenants: ['T', 'U'], status: 200, endedAt: 55_000 });
});

test('a slow tenant takes its own time, reports it, and succeeds', async () => {
  expect((await call(sim, 'POST /sim/faults', { name: 'tenant-slow', tenant: 'U' })).status).toBe(400);
  await call(sim, 'POST /sim/faults', { name: 'tenant-slow', tenant: 'U', ms: 50_000 });
  const slow = post(sim, TWO);
  await vi.advanceTimersByTimeAsync(49_999);
  const { status, json } = await slow;
  expect([status, sim.tenants()]).toEqual([202, ['T']]);
  await vi.advanceTimersByTimeAsync(1);
  expect((await task(json.id)).json.results).toMatchObject([
    { tenant: 'T', message: 'success', runTime: 0 },
    { tenant: 'U', message: 'success', runTime: 50_000 },
  ]);
});

test('burst handling queues a second write', async () => {
  sim.options.requestMs = 100;
  await call(sim, 'POST /mgmt/shared/appsvcs/settings', { burstHandlingEnabled: true });
  const both = Promise.all([post(sim, TWO), post(sim, TWO)]);
  await vi.advanceTimersByTimeAsync(200);
  expect(await both).toMatchObject([{ status: 200 }, { status: 200 }]);
});

test('a reboot cancels running work', async () => {
  sim.options.tenantMs = 100;
  const { json } = await post(sim, TWO, '?async=true');
  await vi.advanceTimersByTimeAsync(150);
  sim.reboot();
  await vi.advanceTimersByTimeAsync(100);
  expect([(await task(json.id)).json.results[0].message, sim.tenants()]).toEqual(['task cancelled', []]);
});

test('free writes use no timer, and logs and tasks stay bounded', async () => {
  sim.options.logLimit = 5;
  const { json } = await post(sim, TWO, '?async=true');
  for (let count = 0; count < 30; count++) await post(sim, TWO);
  expect([(await task(json.id)).status, sim.posts.length, sim.requests.length]).toEqual([404, 5, 5]);
  expect(vi.getTimerCount()).toBe(0);
});

test.each<[Fault, string, string, string]>([
  ['busy', '503 .*in progress', '', ''],
  ['html-503', '503 <!DOCTYPE', '', ''],
  ['html-502', '502 <!DOCTYPE', '', ''],
  ['unauthorized', '401', '', ''],
  ['as3-restarting', '404 .*not registered', '', ''],
  ['echo-500', '500 .*10.0.0.1', '', ''],
  ['null-exception', '422 .*null exception', '', ''],
  ['validator-crash', '500', '', ''],
  ['down', 'cut', '', ''],
  ['cut-before', 'cut', '', ''],
  ['cut-after', 'cut', 'TU', 'TU'],
  ['hang-before', 'silence', '', ''],
  ['hang-after', 'silence', 'TU', 'TU'],
  ['save-failed', '500 .*failed to save', 'TU', 'TU'],
  [{ name: 'tenant-failed', tenant: 'U' }, '207', 'T', 'T'],
  ['invalid-unnamed', '422 (?!.*tenant)', '', ''],
  [{ name: 'invalid-misnamed', tenant: 'T' }, '422 .*\\["U"\\]', '', ''],
])('fault %j strikes once', async (fault, answer, live, stored) => {
  sim.inject(fault);
  let seen = 'silence';
  post(sim, TWO, '', { persist: true }).then(
    ({ status, body }) => (seen = `${status} ${body}`),
    () => (seen = 'cut'),
  );
  await vi.advanceTimersByTimeAsync(0);
  expect(seen).toMatch(new RegExp(`^${answer}`));
  expect([sim.tenants().join(''), sim.storedTenants().join(''), sim.posts.length]).toEqual([live, stored, 1]);
  expect((await post(sim, TWO)).status).toBe(200);
});

test.each<[Fault, string, string[]]>([
  ['task-cancelled', 'task cancelled', ['T']],
  ['task-lost', 'No record found', []],
  ['task-stuck', 'in progress', []],
  ['busy', '"code":503', []],
  ['invalid-unnamed', '"code":422', []],
])('fault %j shows in the task', async (fault, text, live) => {
  sim.inject(fault);
  const { json } = await post(sim, TWO, '?async=true');
  await vi.advanceTimersByTimeAsync(0);
  expect((await task(json.id)).body).toContain(text);
  expect([sim.tenants(), sim.storedTenants(), sim.busy]).toEqual([live, [], false]);
});

test('control routes need credentials, check their input, and outlive a lasting fault', async () => {
  expect((await call(sim, 'POST /sim/faults', { name: 'busy' }, {})).status).toBe(401);
  expect((await call(sim, 'POST /sim/faults', { name: 'nonsense' })).status).toBe(400);
  await call(sim, 'POST /sim/faults', { name: 'html-503', times: 'always' });
  expect([(await call(sim, INFO)).status, (await call(sim, INFO)).status]).toEqual([503, 503]);
  await call(sim, 'DELETE /sim/faults');
  expect((await call(sim, INFO)).status).toBe(200);
});

test('the server has a verifiable certificate, bounds bodies and cuts connections', async () => {
  vi.useRealTimers();
  const server = await serveAppliance(sim, { maxBodyBytes: 1000 });
  onTestFinished(server.close);
  const dispatcher = new Agent({ connect: { ca: server.cert } });
  const send = async (body: string) =>
    (await request(server.url + DECLARE, { method: 'POST', headers: BASIC, body, dispatcher })).statusCode;
  expect(await send(JSON.stringify({ class: 'ADC', schemaVersion: '3.0.0', ...TWO }))).toBe(200);
  expect([await send('{'), await send(' '.repeat(1001))]).toEqual([400, 413]);
  sim.inject('cut-before');
  await expect(send('{}')).rejects.toThrow();
});
