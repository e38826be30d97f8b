// Finds malformed addresses and ports.
import { isObject, type Json } from '../json.ts';
import { shortestForm } from '../records.ts';
import { isSlot } from '../template/template.ts';
import { finderOf, valuesAt, VIRTUAL_SERVER, type Finding, type Item } from './finding.ts';

export interface Address {
  ip: string;
  routeDomain: number | undefined;
  /** Undefined for a single host. */
  prefix: number | undefined;
}

const PARTS = /^([\d.:a-f]+)(?:%(0|[1-9]\d*))?(?:\/(0|[1-9]\d*))?$/i;
const IPV4 = /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/;

/** Reads an IPv4 or IPv6 address, which may be followed by `%` and a route domain, and by `/` and a prefix length. */
export function parseAddress(text: Json | undefined): Address | undefined {
  const [, ip = '', domain, length] = (typeof text === 'string' && PARTS.exec(text)) || [];
  const bits = IPV4.test(ip) ? 32 : ip.includes(':') && URL.canParse(`http://[${ip}]`) ? 128 : undefined;
  const [routeDomain, prefix] = [domain, length].map((part) => (part === undefined ? undefined : Number(part)));
  if (!bits || (routeDomain ?? 0) > 65535 || (prefix ?? 0) > bits) return undefined;
  return { ip: shortestForm(ip), routeDomain, prefix: prefix === bits ? undefined : prefix };
}

/** An object is a pointer to a list of addresses or ports, and a list is a pair of a destination and a source. */
const isIndirect = (value: Json): boolean => typeof value === 'object' && value !== null;

const addressesIn = finderOf([
  [VIRTUAL_SERVER, 'virtualAddresses/*'],
  [VIRTUAL_SERVER, 'virtualAddresses/*/*'],
  [VIRTUAL_SERVER, 'sourceAddress'],
  [/^Service_Address$/, 'virtualAddress'],
  [/^Pool$/, 'members/*/serverAddresses/*'],
  [/^Pool$/, 'members/*/servers/*/address'],
  [/^SNAT_Pool$/, 'snatAddresses/*'],
  [/^SNAT_Translation$/, 'address'],
  [/^Monitor$/, 'targetAddress'],
]);
const NO_ADDRESS = 'must be an IPv4 or IPv6 address, which may have a %route domain and a /prefix length';

export function badAddresses(item: Item): Finding[] {
  const { path, className, body } = item;
  // An empty `targetAddress` stands for the member's own.
  const isSound = (value: Json): boolean =>
    isIndirect(value) || (value === '' && className === 'Monitor') || parseAddress(value) !== undefined;
  const isList = !VIRTUAL_SERVER.test(className) || isIndirect(body.virtualAddresses ?? []);
  return [
    ...(isList ? [] : [{ path: [...path, 'virtualAddresses'], message: 'must be a list of addresses' }]),
    ...addressesIn(item).flatMap(([value, at]) => (isSound(value) ? [] : { path: at, message: NO_ADDRESS })),
  ];
}

export function badPorts({ path, className, body }: Item): Finding[] {
  // The schema has no type for the port of a Service_Forwarding, so AS3 passes text on to the device.
  const takesText = className === 'Service_Forwarding';
  const ports = [
    ...valuesAt(body, ['virtualPort'], path).filter(([port]) => VIRTUAL_SERVER.test(className) && !isObject(port)),
    ...(className === 'Monitor' ? valuesAt(body, ['targetPort'], path) : []),
    // The port of a slot was checked when the template was read, and may be in quotes.
    ...(className === 'Pool' ? valuesAt(body, ['members', '*'], path) : []).flatMap(([member, at]) =>
      isObject(member) && !isSlot(member) ? valuesAt(member, ['servicePort'], at) : [],
    ),
  ];
  return ports.flatMap(([written, at]) => {
    const port = takesText && typeof written === 'string' ? Number(written.replace(/^any$/, '0')) : written;
    if (Number.isInteger(port) && Number(port) >= 0 && Number(port) <= 65535) return [];
    return {
      path: at,
      message: `must be a number from 0 to 65535${typeof port === 'string' ? ', without quotes' : ''}`,
    };
  });
}
