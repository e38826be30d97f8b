// Pool members as the device sees them, one per address and port, however their entries are grouped.
import { isDeepStrictEqual } from 'node:util';
import { canonical } from './digest.ts';
import { isObject, listOf, type Json, type JsonObject } from './json.ts';
import { shortestForm } from './records.ts';
import { isRewritten } from './secrets.ts';
import { poolsOf } from './template/template.ts';

export interface Member {
  pool: string;
  /** Identifies the member in its pool. */
  key: string;
  /** The address with its route domain; undefined when AS3 finds the addresses itself. */
  node: string | undefined;
  port: number;
  shared: boolean;
  enabled: boolean;
  /** Its other properties, canonical and without defaults. A change in them is an edit. */
  attributes: string;
  entry: JsonObject;
  /** Its item in the entry's `serverAddresses` or `servers`. */
  item: Json | undefined;
}

export interface MemberChange {
  added: Member[];
  removed: Member[];
  edited: { from: Member; to: Member }[];
}

/** AS3's words, from the least restrictive to the most. */
export const ADMIN_STATES: readonly string[] = ['enable', 'disable', 'offline'];

const IDENTITY = new Set(['serverAddresses', 'servers', 'servicePort', 'shareNodes', 'routeDomain']);
const DEFAULTS = new Map<string, Json>(
  Object.entries({
    enable: true,
    adminState: 'enable',
    addressDiscovery: 'static',
    priorityGroup: 0,
    ratio: 1,
    dynamicRatio: 1,
    connectionLimit: 0,
    rateLimit: -1,
  }),
);

export function routeDomainOf(tenant: JsonObject | undefined): number {
  return Number(tenant?.defaultRouteDomain ?? 0);
}

function nodeOf(item: Json, routeDomain: number): string {
  const written = isObject(item) ? item.address : item;
  const address = typeof written === 'string' ? written.toLowerCase() : '';
  if (address.includes('%')) return address.replace(/%0$/, '');
  return routeDomain ? `${address}%${routeDomain}` : address;
}

function itemsOf(entry: JsonObject): Json[] {
  return entry.enable === false ? [] : listOf(entry.serverAddresses).concat(listOf(entry.servers));
}

function isEnabled(entry: JsonObject): boolean {
  return (entry.adminState ?? 'enable') === 'enable';
}

/** An entry whose addresses AS3 finds itself counts as one. */
export function countMembers(entries: JsonObject[]): number {
  return entries.reduce((sum, entry) => sum + (itemsOf(entry).length || Number(entry.enable !== false)), 0);
}

/** How many members of these entries take new connections. */
export function countEnabled(entries: JsonObject[]): number {
  return countMembers(entries.filter(isEnabled));
}

/** An entry's addresses, listed or named, as Kubernetes would write them. */
export function addressesOf({ serverAddresses, servers }: JsonObject): string[] {
  return [...listOf(serverAddresses), ...listOf(servers)].map((item) => shortestForm(nodeOf(item, 0)));
}

export function membersOf(pool: string, entries: JsonObject[], tenant: JsonObject | undefined): Map<string, Member> {
  const members = new Map<string, Member>();
  for (const entry of entries) {
    const isAttribute = ([key, value]: [string, Json]): boolean =>
      !IDENTITY.has(key) && value !== null && DEFAULTS.get(key) !== value;
    const attributes = canonical(Object.fromEntries(Object.entries(entry).filter(isAttribute)), isRewritten);
    const [port, shared] = [Number(entry.servicePort), entry.shareNodes === true];
    const enabled = isEnabled(entry);
    const routeDomain = Number(entry.routeDomain ?? routeDomainOf(tenant));
    const add = (name: string, node?: string, item?: Json): void => {
      const key = `${name} ${port}${shared ? ' shared' : ''}`;
      members.set(key, { pool, key, node, port, shared, enabled, attributes, entry, item });
    };
    for (const item of itemsOf(entry)) {
      const node = nodeOf(item, routeDomain);
      add(node, node, item);
    }
    const found =
      entry.bigip ?? entry.hostname ?? (entry.addressDiscovery === 'static' ? null : entry.addressDiscovery);
    if (found && entry.enable !== false) add(canonical(found));
  }
  return members;
}

/** The member entries that give exactly these members. */
export function entriesOf(members: Iterable<Member>): JsonObject[] {
  const entries = new Map<JsonObject, JsonObject>();
  for (const { entry, item } of members) {
    const { serverAddresses, servers, ...rest } = entry;
    const copy = entries.get(entry) ?? rest;
    entries.set(entry, copy);
    if (item !== undefined) ((copy[isObject(item) ? 'servers' : 'serverAddresses'] ??= []) as Json[]).push(item);
  }
  return [...entries.values()];
}

/** The nodes that a tenant's members need, and whether each is shared. */
export function nodesOf(tenant: JsonObject | undefined): Map<string, boolean> {
  const nodes = new Map<string, boolean>();
  for (const entry of [...poolsOf(tenant).values()].flat()) {
    const routeDomain = Number(entry.routeDomain ?? routeDomainOf(tenant));
    for (const item of itemsOf(entry)) nodes.set(nodeOf(item, routeDomain), entry.shareNodes === true);
  }
  return nodes;
}

/** The usual pool is one entry of sorted addresses, of which a change leaves thousands as they are at either end. */
function withoutCommonEnds(was: JsonObject[], is: JsonObject[]): [JsonObject[], JsonObject[]] {
  const [{ serverAddresses: before, ...attributes } = {}, { serverAddresses: after, ...same } = {}] = [was[0], is[0]];
  if (was.length !== 1 || is.length !== 1 || !isDeepStrictEqual(attributes, same)) return [was, is];
  const [old, next] = [listOf(before), listOf(after)];
  const most = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === next[head]) head++;
  while (tail < most - head && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  const middle = (addresses: Json[]): JsonObject[] => [
    { ...attributes, serverAddresses: addresses.slice(head, addresses.length - tail) },
  ];
  return [middle(old), middle(next)];
}

export function diffMembers(from: JsonObject | undefined, to: JsonObject | undefined): MemberChange {
  const change: MemberChange = { added: [], removed: [], edited: [] };
  const [before, after] = [poolsOf(from), poolsOf(to)];
  for (const pool of new Set([...before.keys(), ...after.keys()])) {
    let [was = [], is = []] = [before.get(pool), after.get(pool)];
    if (routeDomainOf(from) === routeDomainOf(to)) {
      if (isDeepStrictEqual(was, is)) continue;
      [was, is] = withoutCommonEnds(was, is);
    }
    const left = membersOf(pool, was, from);
    for (const member of membersOf(pool, is, to).values()) {
      const old = left.get(member.key);
      if (!old) change.added.push(member);
      else if (old.attributes !== member.attributes) change.edited.push({ from: old, to: member });
      left.delete(member.key);
    }
    for (const member of left.values()) change.removed.push(member);
  }
  return change;
}

export function memberName({ node, key, port }: Pick<Member, 'node' | 'key' | 'port'>): string {
  if (node === undefined) return key;
  return node.includes(':') ? `[${node}]:${port}` : `${node}:${port}`;
}
