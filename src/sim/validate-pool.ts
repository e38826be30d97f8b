// AS3's checks on a Pool and its members that need no knowledge of the device.

import { isIP } from 'node:net';
import { MEMBER_DEFAULTS, normalAddress, serversOf } from './member.ts';
import { asList, asObject, canonical, invalid, isObject, Refusal, unknownWord, type Json } from './wire.ts';

const POOL_KEYS = new Set(
  `class label remark allowNATEnabled allowSNATEnabled loadBalancingMode minimumMembersActive monitors minimumMonitors
  members metadata reselectTries serviceDownAction slowRampTime`.split(/\s+/),
);
const STATIC_MEMBER_KEYS = new Set(
  `remark description servicePort bigip enable connectionLimit rateLimit dynamicRatio ratio priorityGroup monitors
  minimumMonitors metadata adminState addressDiscovery shareNodes routeDomain serverAddresses servers`.split(/\s+/),
);
const ENTRY_DEFAULTS = { ...MEMBER_DEFAULTS, enable: true, shareNodes: false, addressDiscovery: 'static' };
const MAXIMA = { servicePort: 65_535, priorityGroup: 65_535, routeDomain: 65_534, ratio: 100 };
const ADMIN_STATES: unknown[] = [undefined, 'enable', 'disable', 'offline'];

export function checkRange(value: unknown, pointer: string, max: number): void {
  if (value === undefined) return;
  if (typeof value !== 'number' || !Number.isInteger(value)) throw invalid(pointer, 'should be integer');
  if (value < 0 || value > max) throw invalid(pointer, value < 0 ? 'should be >= 0' : `should be <= ${max}`);
}

/** As lax as AS3's format, which lets an empty string and a prefix length through. */
function isAddress(value: string): boolean {
  const ip = /^([^%/]+)(?:%\d{1,5})?(?:\/\d{1,3})?$/.exec(value)?.[1];
  return value === '' || (ip !== undefined && isIP(ip) !== 0);
}

function checkKeys(object: Json, allowed: Set<string>): void {
  const unknown = Object.keys(object).find((key) => !allowed.has(key));
  if (unknown !== undefined) throw unknownWord(unknown);
}

function checkMember(entry: unknown, pointer: string): void {
  if (!isObject(entry)) throw invalid(pointer, 'should be object');
  for (const [key, max] of Object.entries(MAXIMA)) checkRange(entry[key], `${pointer}/${key}`, max);
  if (!ADMIN_STATES.includes(entry.adminState)) {
    throw invalid(`${pointer}/adminState`, 'should be equal to one of the allowed values');
  }
  if ((entry.addressDiscovery ?? 'static') !== 'static') return;
  checkKeys(entry, STATIC_MEMBER_KEYS);
  if (entry.servicePort === undefined) throw invalid(pointer, "should have required property 'servicePort'");
  if (typeof entry.bigip === 'string') return;
  const addresses = serversOf(entry).map(({ address }) => address);
  const listed = Array.isArray(entry.serverAddresses) || Array.isArray(entry.servers);
  // The misleading text is AS3's: it reports the last alternative of its schema that failed.
  if (!listed || !addresses.every(isAddress) || new Set(addresses).size < addresses.length) {
    throw invalid(pointer, "should have required property 'bigip'");
  }
  const seen = new Set<string>();
  for (const address of addresses.map((one) => normalAddress(one))) {
    if (seen.has(address)) {
      throw invalid(pointer.replace(/\/\d+$/, ''), `serverAddresses/servers array has duplicate address ${address}`);
    }
    seen.add(address);
  }
}

export function checkPool(pool: Json, pointer: string): void {
  checkKeys(pool, POOL_KEYS);
  if (pool.members === undefined) return;
  if (!Array.isArray(pool.members)) throw invalid(`${pointer}/members`, 'should be array');
  const entries = asList(pool.members);
  entries.forEach((entry, index) => checkMember(entry, `${pointer}/members/${index}`));
  if (entries.length < 2) return;
  const distinct = new Set(entries.map((entry) => canonical({ ...ENTRY_DEFAULTS, ...asObject(entry) })));
  if (distinct.size < entries.length) throw new Refusal(422, 'declaration has duplicate values in members');
}
