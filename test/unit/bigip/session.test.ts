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

it('logs in once more after a spurious 401, and leaks no token', async () => {
  const { as3, appliance } = connected();
  appliance.inject('unauthorized');
  expect(await as3.schemaVersion()).toBe('3.56.0');
  expect(appliance.activeTokens()).toHaveLength(1);
});

it('gives up on a request when a fresh token is refused too', async () => {
  const { as3, appliance, requestsTo } = connected();
  appliance.inject('unauthorized', { times: Infinity });
  await expect(as3.read()).rejects.toThrow('Administrator');
  expect(requestsTo('/login')).toHaveLength(2);
  expect(appliance.activeTokens()).toEqual([]);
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
