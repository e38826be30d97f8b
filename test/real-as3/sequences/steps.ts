// The words in which sequences are written: the steps, and the declarations that they send.
import { selfSignedCertificate } from '../../../src/sim/http.ts';
import { app, DECLARE, member, pool } from '../../unit/sim/support.ts';

export { app, member, pool, tenant } from '../../unit/sim/support.ts';

/**
 * A request, and what must follow it.
 *
 * - `gives`: the HTTP status, then each tenant's result, or the tenant that a refusal of the whole request names.
 * - `says`: a phrase of the reply.
 * - `pools`: every live pool afterwards, with its members' names and whatever is not a default. Without it, the pools
 *   must be as before.
 * - `stored`: the tenants of the stored copy afterwards.
 * - `version`: whether the newest data group of the stored copy is then `new` or the `same`.
 */
export const send = (line, body, gives, expected = {}) => ({ line, body, gives, ...expected });

/** `suffix` follows `/declare`. With `keyed`, each tenant carries the lock key that the latest `readKeys` showed. */
export function post(fields, gives, { suffix = '', wrapper = {}, ...expected } = {}) {
  const declaration = { class: 'ADC', schemaVersion: '3.50.0', ...fields };
  return send(`POST ${DECLARE}${suffix}`, { class: 'AS3', persist: false, declaration, ...wrapper }, gives, expected);
}

/** Calls that method of the appliance's `byHand`. */
export const byHand = (edit, args, expected = {}) => ({ edit, args, gives: '200', ...expected });

export const get = (suffix, gives, expected = {}) => send(`GET ${DECLARE}${suffix}`, undefined, gives, expected);
export const remove = (suffix, gives, expected = {}) => send(`DELETE ${DECLARE}${suffix}`, undefined, gives, expected);
export const readKeys = get('?showHash=true', '200');

export const EMPTY = { class: 'Tenant' };
export const SHARED = { shareNodes: true };
export const DRAINED = { adminState: 'disable' };

/** A tenant whose pool `web` has these entries. */
export const web = (...entries) => app({ web: pool(...entries) });
export const common = (items) => ({ class: 'Tenant', Shared: { class: 'Application', template: 'shared', ...items } });
export const virtual = (address, rest = {}) => ({
  class: 'Service_TCP',
  virtualAddresses: [address],
  virtualPort: 80,
  ...rest,
});

/** A tenant whose pool `web` has one address. */
export const at = (address, fields = {}) => web(member([address], fields));

const { cert, key } = await selfSignedCertificate();
export const CERTIFICATE = { class: 'Certificate', certificate: cert, privateKey: key };
