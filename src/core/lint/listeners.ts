// Virtual servers that the device would refuse to have together: it could not tell their traffic apart, or two tenants
// would each own the same address.
import { isObject, listOf, type Json, type JsonObject, type Path } from '../json.ts';
import { parseAddress, type Address } from './addresses.ts';
import { VIRTUAL_SERVER, type Finding, type Item, type Tenants } from './finding.ts';
import { follow } from './pointers.ts';

const DEFAULT_PORTS: Record<string, number> = { Service_HTTP: 80, Service_HTTPS: 443 };
const DEFAULT_PROTOCOLS: Record<string, string> = {
  Service_UDP: 'udp',
  Service_SCTP: 'sctp',
  Service_Generic: 'any',
  Service_Forwarding: 'any',
};

interface Listener {
  path: Path;
  /** Equal for two that have the same destination, source, port and protocol, and a VLAN in common. */
  key: string;
  /** Whether this is the redirect on port 80 that AS3 adds to a Service_HTTPS. */
  isRedirect: boolean;
}

/**
 * The VLANs that a virtual server is limited to, or else a single entry that stands for all those it does not reject.
 */
function vlansOf({ allowVlans, rejectVlans }: JsonObject): string[] {
  const names = (list: Json | undefined): string[] =>
    listOf(list).map((vlan) =>
      JSON.stringify(isObject(vlan) ? (vlan.bigip ?? vlan.use ?? vlan) : vlan).replace('/Common/', ''),
    );
  return allowVlans === undefined ? [`all but ${names(rejectVlans).sort().join()}`] : [...new Set(names(allowVlans))];
}

/** The device takes `0.0.0.0` and `::` for any address, with or without `/0`. */
function networkOf({ ip, prefix }: Address): string {
  return `${ip}/${prefix ?? (ip === '0.0.0.0' || ip === '::' ? 0 : '')}`;
}

/** An address that lies on the device is known only by its path. */
function destinationOf(entry: Json | undefined, item: Item, tenants: Tenants): string | undefined {
  const { use, bigip } = isObject(entry) ? entry : {};
  if (typeof bigip === 'string') return bigip;
  const address = parseAddress(typeof use === 'string' ? follow(use, item, tenants)?.virtualAddress : entry);
  const routeDomain = address?.routeDomain ?? Number(tenants.get(item.path[0])?.defaultRouteDomain ?? 0);
  return address && `${networkOf(address)}%${routeDomain}`;
}

/** The destination and source of an entry of `virtualAddresses`. Undefined if the files do not give them. */
function endsOf(entry: Json, item: Item, tenants: Tenants): string | undefined {
  const [destination, source = item.body.sourceAddress] = Array.isArray(entry) ? entry : [entry];
  const [to, from] = [destinationOf(destination, item, tenants), parseAddress(source ?? '0.0.0.0/0')];
  return to && from && `${to} ${networkOf(from).replace(/.*\/0$/, 'any')}`;
}

/** AS3 deploys an application even if it has `enable: false`. */
function isListening({ className, body }: Item): boolean {
  return VIRTUAL_SERVER.test(className) && body.enable !== false && body.virtualType !== 'internal';
}

function listenersOf(item: Item, tenants: Tenants): Listener[] {
  const { path, className, body } = item;
  const port = body.virtualPort ?? DEFAULT_PORTS[className];
  if (typeof port !== 'number') return [];
  const protocol = typeof body.layer4 === 'string' ? body.layer4 : (DEFAULT_PROTOCOLS[className] ?? 'tcp');
  const ports = className === 'Service_HTTPS' && body.redirect80 !== false ? [port, 80] : [port];
  return listOf(body.virtualAddresses).flatMap((entry, index) => {
    const ends = endsOf(entry, item, tenants);
    return (ends === undefined ? [] : vlansOf(body)).flatMap((vlan) =>
      ports.map((each, nth) => ({
        path: [...path, 'virtualAddresses', index],
        key: [ends, each, protocol, vlan].join(' '),
        isRedirect: nth > 0,
      })),
    );
  });
}

/** Finds the virtual servers that clash. Each clash is reported at the later of its two items. */
export function clashes(items: Item[], tenants: Tenants): Finding[] {
  const servers = items.filter(isListening);
  return [...onOnePort(servers, tenants), ...inTwoTenants(servers, tenants)];
}

function onOnePort(servers: Item[], tenants: Tenants): Finding[] {
  const firsts = new Map<string, Listener>();
  return servers
    .flatMap((item) => listenersOf(item, tenants))
    .flatMap((listener) => {
      const first = firsts.get(listener.key);
      if (!first) firsts.set(listener.key, listener);
      if (!first) return [];
      const message =
        first.isRedirect || listener.isRedirect
          ? 'a Service_HTTPS also takes port 80 unless redirect80 is false, and so this address and port are also in'
          : 'this address and port are also in';
      return { path: listener.path, message, other: first.path };
    });
}

/** A virtual address belongs to one partition, whatever the port. Only one in Common serves several tenants. */
function inTwoTenants(servers: Item[], tenants: Tenants): Finding[] {
  const uses = servers.flatMap((item) =>
    listOf(item.body.virtualAddresses).flatMap((entry, index) => {
      const [destination] = [entry].flat();
      const address = destinationOf(destination, item, tenants);
      const isShared = isObject(destination)
        ? typeof destination.use !== 'string' || destination.use.startsWith('/Common/')
        : item.body.shareAddresses === true;
      return address ? { address, isShared, path: [...item.path, 'virtualAddresses', index] } : [];
    }),
  );
  // Once an address is in Common, AS3 uses it from there for every tenant.
  const shared = new Set(uses.filter(({ isShared }) => isShared).map(({ address }) => address));
  const firsts = new Map(uses.toReversed().map(({ address, path }) => [address, path]));
  return uses.flatMap(({ address, path }) => {
    const other = firsts.get(address) ?? path;
    if (shared.has(address) || other[0] === path[0]) return [];
    return { path, message: 'two tenants need shareAddresses: true to use one address, and this is also in', other };
  });
}
