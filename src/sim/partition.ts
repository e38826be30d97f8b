// What a declared tenant becomes on the device, and how a partition moves from one state to the next.

import { isIPv6, SocketAddress } from 'node:net';
import { asList, asObject, canonical, childrenOfClass, isObject, type Json } from './wire.ts';

export interface Member {
  /** With a `%` suffix in any route domain but 0. */
  address: string;
  port: number;
  adminState: string;
  priorityGroup: number;
  ratio: number;
  connectionLimit: number;
  /** The node's path on the device. */
  node: string;
  shared: boolean;
}

export interface VirtualAddress {
  address: string;
  /** The address object's path on the device. */
  path: string;
}

export interface DeviceObject {
  className: string;
  config: string;
  virtualAddresses?: VirtualAddress[];
  /** The objects of `/Common/Shared` that it refers to. */
  uses?: string[];
}

/** Never changed in place, so that saved states and snapshots can share one. */
export interface Partition {
  /** Everything but pool members, by path. */
  readonly objects: ReadonlyMap<string, DeviceObject>;
  readonly pools: ReadonlyMap<string, readonly Member[]>;
}

export const MEMBER_DEFAULTS = { adminState: 'enable', priorityGroup: 0, ratio: 1, connectionLimit: 0 };

export function memberName({ node, address, port }: Member): string {
  return `${node}${node.endsWith(address) && address.includes(':') ? '.' : ':'}${port}`;
}

/** One spelling for each address: shortest IPv6 form, and no suffix for route domain 0. */
export function normalAddress(address: string, defaultRouteDomain = 0): string {
  const [ip = '', suffix] = address.split('%');
  const routeDomain = suffix === undefined ? defaultRouteDomain : Number(suffix);
  const short = ip.includes(':') && isIPv6(ip) ? new SocketAddress({ address: ip, family: 'ipv6' }).address : ip;
  return routeDomain ? `${short}%${routeDomain}` : short;
}

const numberOr = (value: unknown, fallback: number): number => (typeof value === 'number' ? value : fallback);

/** The device members that one entry of a pool's `members` stands for. Discovered members are not modelled. */
export function expandMember(entry: Json, tenantName: string, tenant: Json): Member[] {
  if (entry.enable === false || (entry.addressDiscovery ?? 'static') !== 'static') return [];
  const routeDomain = numberOr(entry.routeDomain, numberOr(tenant.defaultRouteDomain, 0));
  const shared = entry.shareNodes === true;
  const servers = [
    ...asList(entry.serverAddresses).map((address): Json => ({ address })),
    ...asList(entry.servers).map(asObject),
  ];
  return servers.map((server) => {
    const address = normalAddress(String(server.address), routeDomain);
    return {
      address,
      port: numberOr(entry.servicePort, 0),
      adminState: typeof entry.adminState === 'string' ? entry.adminState : MEMBER_DEFAULTS.adminState,
      priorityGroup: numberOr(entry.priorityGroup, MEMBER_DEFAULTS.priorityGroup),
      ratio: numberOr(entry.ratio, MEMBER_DEFAULTS.ratio),
      connectionLimit: numberOr(entry.connectionLimit, MEMBER_DEFAULTS.connectionLimit),
      node: `/${shared ? 'Common' : tenantName}/${typeof server.name === 'string' ? server.name : address}`,
      shared,
    };
  });
}

const byName = (members: readonly Member[]): Map<string, Member> =>
  new Map(members.map((member) => [memberName(member), member]));

/** Of two members with one name, the later wins. */
export function sortMembers(members: readonly Member[]): Member[] {
  return [...byName(members).values()].sort((a, b) =>
    a.address === b.address ? a.port - b.port : a.address < b.address ? -1 : 1,
  );
}

/** The address objects that an item creates. One that it only points to belongs to whoever declares it. */
function virtualAddressesOf(item: Json, path: string, tenant: Json): VirtualAddress[] {
  const normal = (address: string): string => normalAddress(address, numberOr(tenant.defaultRouteDomain, 0));
  if (item.class === 'Service_Address') return [{ address: normal(String(item.virtualAddress)), path }];
  const partition = item.shareAddresses === true ? 'Common' : path.split('/')[1];
  return asList(item.virtualAddresses)
    .map((entry) => asList(entry)[0] ?? entry)
    .filter((entry) => typeof entry === 'string')
    .map(normal)
    .map((address) => ({ address, path: `/${partition ?? ''}/${address}` }));
}

function sharedObjectsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, child]: [string, unknown]) => {
    if (typeof child !== 'string') return sharedObjectsIn(child);
    return ['use', 'bigip', 'pool'].includes(key) && child.startsWith('/Common/Shared/') ? [child] : [];
  });
}

/** The partition a tenant asks for, or undefined when it asks for none. */
export function compileTenant(name: string, tenant: Json): Partition | undefined {
  const applications = childrenOfClass(tenant, 'Application');
  if (tenant.enable === false || applications.length === 0) return undefined;
  const objects = new Map<string, DeviceObject>();
  const pools = new Map<string, Member[]>();
  for (const [appName, application] of applications) {
    if (application.enable === false) continue;
    const config = String(numberOr(tenant.defaultRouteDomain, 0));
    objects.set(`/${name}/${appName}/`, { className: 'Application', config });
    for (const [itemName, item] of Object.entries(application)) {
      if (!isObject(item) || item.class === 'Constants') continue;
      const path = `/${name}/${appName}/${itemName}`;
      const { members, ...rest } = item;
      objects.set(path, {
        className: String(item.class),
        config: canonical(item.class === 'Pool' ? rest : item),
        virtualAddresses: virtualAddressesOf(item, path, tenant),
        uses: sharedObjectsIn(item),
      });
      if (item.class !== 'Pool') continue;
      pools.set(path, sortMembers(asList(members).flatMap((entry) => expandMember(asObject(entry), name, tenant))));
    }
  }
  return { objects, pools };
}

function sameMember(a: Member, b: Member | undefined): boolean {
  return (Object.keys(a) as (keyof Member)[]).every((key) => a[key] === b?.[key]);
}

export function samePartition(a: Partition | undefined, b: Partition | undefined): boolean {
  if (!a || !b) return a === b;
  return (
    a.objects.size === b.objects.size &&
    [...a.objects].every(([path, { config }]) => b.objects.get(path)?.config === config) &&
    [...a.pools].every(([path, members]) => {
      const others = b.pools.get(path);
      return others?.length === members.length && members.every((member, index) => sameMember(member, others[index]));
    })
  );
}

/** Everything in either; `top` wins where both have a path. */
export function overlay(base: Partition | undefined, top: Partition | undefined): Partition | undefined {
  if (!base || !top) return base ?? top;
  return { objects: new Map([...base.objects, ...top.objects]), pools: new Map([...base.pools, ...top.pools]) };
}

/** What AS3 leaves alone in Common: all that lies outside `/Common/Shared`. */
export function outsideShared(common: Partition | undefined): Partition | undefined {
  const outside = ([path]: [string, unknown]): boolean => !path.startsWith('/Common/Shared/');
  const objects = new Map([...(common?.objects ?? [])].filter(outside));
  return objects.size > 0 ? { objects, pools: new Map([...(common?.pools ?? [])].filter(outside)) } : undefined;
}

/**
 * What AS3 really leaves on the device. Once any member of a tenant is edited it drops every member addition to that
 * tenant's existing pools, counting on the rewrite that an edit causes; but only the edited pools are rewritten.
 */
export function withEditHazard(live: Partition | undefined, wanted: Partition | undefined): Partition | undefined {
  if (!live || !wanted) return wanted;
  const unedited = new Map<string, Member[]>();
  let anyEdit = false;
  for (const [path, members] of wanted.pools) {
    const before = live.pools.get(path);
    if (!before) continue;
    const present = byName(before);
    const kept = members.filter((member) => present.has(memberName(member)));
    if (kept.every((member) => sameMember(member, present.get(memberName(member))))) unedited.set(path, kept);
    else anyEdit = true;
  }
  return anyEdit ? { objects: wanted.objects, pools: new Map([...wanted.pools, ...unedited]) } : wanted;
}

/** A partition made outside AS3. Members are `address`, `address:port` or, for IPv6, `address.port`. */
export function handMadePartition(name: string, virtuals: string[], pools: Record<string, string[]>): Partition {
  const toMember = (text: string): Member => {
    const [, address = text, port = 80] = /^([^:]+):(\d+)$/.exec(text) ?? /^(.*:[^.]*)\.(\d+)$/.exec(text) ?? [];
    return { address, port: Number(port), ...MEMBER_DEFAULTS, node: `/${name}/${address}`, shared: false };
  };
  const entries = (items: string[], className: string): [string, DeviceObject][] =>
    items.map((item) => [`/${name}/${item}`, { className, config: 'hand-made' }]);
  return {
    objects: new Map([...entries(virtuals, 'Service_Generic'), ...entries(Object.keys(pools), 'Pool')]),
    pools: new Map(Object.entries(pools).map(([pool, list]) => [`/${name}/${pool}`, sortMembers(list.map(toMember))])),
  };
}
