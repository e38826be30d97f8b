// The life of the login token, and how slowly a rejected login is repeated.
import { expect, it, vi } from 'vitest';
import { Session } from '../../../src/bigip/session.ts';
import { connected, MINUTE } from './support.ts';

it('renews its one token before it expires', async () => {
  const { as3, appliance, requestsTo } = connected({ tokenTimeoutS: 600 });
  for (let minute = 0; minute < 60; minute++) {
    await as3.read();
    expect(appliance.activeTokens()).toHaveLength(1);
    await vi.advanceTimersByTimeAsync(MINUTE);
  }
  expect(appliance.requests.filter(({ status }) => status === 401)).toEqual([]);
  expect(requestsTo('/login').length).toBeLessThanOrEqual(8);
});

/** Lets time pass until the work has ended. */
async function finished(work) {
  const outcome = Promise.allSettled([work]);
  await vi.runAllTimersAsync();
  await outcome;
  return work;
}

it('logs in once more after a spurious 401, and leaks no token', async () => {
  const { as3, appliance, requestsTo } = connected();
  await as3.read();
  appliance.inject('unauthorized');
  expect(await as3.schemaVersion()).toBe('3.56.0');
  expect([requestsTo('/login').length, appliance.activeTokens().length]).toEqual([2, 1]);
});

it.for([1000, 4000])('waits for a token that is refused for %i ms after each login', async (tokenDelayMs) => {
  const { as3, appliance, requestsTo } = connected({ tokenDelayMs });
  expect(await finished(as3.read())).toEqual(new Map());
  expect(requestsTo('/login')).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(17 * MINUTE);
  expect(await finished(as3.read())).toEqual(new Map());
  expect([requestsTo('/login').length, appliance.activeTokens().length]).toEqual([2, 1]);
});

it('keeps a token that takes longer than a request waits', async () => {
  const { as3, requestsTo } = connected({ tokenDelayMs: 20_000 });
  await expect(finished(as3.read())).rejects.toMatchObject({ kind: 'unavailable' });
  await vi.advanceTimersByTimeAsync(15_000);
  expect(await as3.read()).toEqual(new Map());
  expect(requestsTo('/login')).toHaveLength(1);
});

it('names the role when no token is ever taken, and logs in at most twice a minute', async () => {
  const { as3, appliance, requestsTo } = connected();
  appliance.inject('unauthorized', { times: Infinity });
  for (const end = performance.now() + 5 * MINUTE; performance.now() < end;) {
    await expect(finished(as3.read())).rejects.toThrow('Administrator');
    await vi.advanceTimersByTimeAsync(1000);
  }
  expect(requestsTo('/login')).toHaveLength(10);
  expect(appliance.activeTokens()).toHaveLength(1);
});

it('shares one login among concurrent requests: at the start, at renewal and after a restart', async () => {
  const { as3, appliance, requestsTo } = connected({ tokenDelayMs: 1000 });
  const occasions = [() => {}, () => vi.advanceTimersByTime(17 * MINUTE), () => appliance.expireTokens()];
  for (const [index, occasion] of occasions.entries()) {
    occasion();
    await finished(Promise.all(Array.from({ length: 8 }, () => as3.read())));
    expect([requestsTo('/login').length, appliance.activeTokens().length]).toEqual([index + 1, 1]);
  }
});

it('revokes a token whose login is under way when it closes', async () => {
  const { as3, appliance, session } = connected();
  await finished(Promise.allSettled([as3.read(), session.close()]));
  expect(appliance.requests.map(({ method }) => method)).toContain('DELETE');
});

it('repeats a rejected login slowly, but a new password at once', async () => {
  const { as3, credentials, requestsTo } = connected({ password: 'changed' });
  for (let second = 0; second < 1800; second += 5) {
    await expect(as3.read()).rejects.toMatchObject({ kind: 'login' });
    await vi.advanceTimersByTimeAsync(5000);
  }
  const times = requestsTo('/login').map(({ startedAt }) => startedAt);
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  expect(gaps.length).toBeGreaterThan(4);
  expect(Math.min(...gaps)).toBeGreaterThanOrEqual(30_000);
  credentials.password = 'changed';
  expect(await as3.read()).toEqual(new Map());
});

it.for(['down', 'html-503', 'html-502'])('does not take a login that meets %s for a rejected one', async (fault) => {
  const { as3, appliance } = connected();
  appliance.inject(fault);
  await expect(as3.read()).rejects.toMatchObject({ kind: 'unavailable' });
  expect(await as3.read()).toEqual(new Map());
});

it('says so when the user holds too many tokens', async () => {
  const { as3, appliance, credentials } = connected();
  const login = { method: 'POST', url: '/mgmt/shared/authn/login', headers: {}, body: JSON.stringify(credentials) };
  for (let count = 0; count < 100; count++) await appliance.handle(login);
  await expect(as3.read()).rejects.toThrow('too many tokens');
});

it.for([401, 500])('does not quote a login reply of %i that echoes the password', async (status) => {
  const echo = async ({ body }) => ({ status, text: JSON.stringify({ message: body, originalRequestBody: body }) });
  const session = new Session(echo, () => ({ username: 'admin', password: 'hunter2' }));
  await expect(session.request('GET', '/')).rejects.toMatchObject({ message: expect.not.stringContaining('hunter2') });
});
