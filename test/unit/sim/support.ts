// Builders and a minimal client for driving the simulated appliance.

import type { Appliance } from '../../../src/sim/appliance.ts';

export const DECLARE = '/mgmt/shared/appsvcs/declare';
export const BASIC = { authorization: `Basic ${btoa('admin:admin')}` };

export async function call(sim: Appliance, line: string, body?: unknown, headers: Record<string, string> = BASIC) {
  const [method, url] = line.split(' ') as [string, string];
  const reply = await sim.handle({ method, url, headers, body: JSON.stringify(body) });
  return { ...reply, json: reply.contentType === 'application/json' ? JSON.parse(reply.body) : undefined };
}

export function post(sim: Appliance, fields: object, suffix = '', wrapper: object = {}) {
  const declaration = { class: 'ADC', schemaVersion: '3.50.0', ...fields };
  return call(sim, `POST ${DECLARE}${suffix}`, { class: 'AS3', persist: false, declaration, ...wrapper });
}

export const member = (serverAddresses: string[], rest: object = {}) => ({ servicePort: 80, serverAddresses, ...rest });
export const pool = (...members: unknown[]) => ({ class: 'Pool', members });
export const app = (items: object, rest: object = {}) => ({
  class: 'Tenant',
  A: { class: 'Application', ...items },
  ...rest,
});
export const tenant = (...addresses: string[]) => app({ web: pool(member(addresses)) });
export const addresses = (sim: Appliance, path: string) => sim.members(path).map(({ address }) => address);
export const messages = (reply: { json: { results: { tenant: string; message: string }[] } }) =>
  reply.json.results.map((result) => `${result.tenant}: ${result.message}`);
