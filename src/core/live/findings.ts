// Compares what the device has with AS3's stored copy of a tenant.
import { adminOf, isStricter, type AdminState } from '../admin-state.ts';
import { sharesAllNodes } from '../common.ts';
import { markedState } from '../direct/marks.ts';
import { childrenOfClass, isObject, type JsonObject } from '../json.ts';
import { memberName, membersOf, nodesOf, type Member } from '../members.ts';
import { markerOf, type Stored } from '../plan/marker.ts';
import { isSlot, poolsOf } from '../template/template.ts';
import { byPlace } from './place.ts';
import { canonicalNode, descriptionOf, type LiveMember } from './reading.ts';

/** A member that the device lacks, or has in another admin state than the stored copy. */
export interface Deviation {
  pool: string;
  stored: AdminState;
  live: AdminState | 'missing';
  /** The member's description says that hubsync gave it the live state. */
  marked?: true;
}

/** What one reading of a tenant's pools shows. It holds for as long as the stored tenant stays the same. */
export interface Findings {
  /** The members that are missing or in another admin state, by `placeOf`. */
  deviations: Record<string, Deviation>;
  /** By `placeOf`, the descriptions that are not as stored. '' is none. */
  descriptions: Record<string, string>;
  /** The members that the device has and the stored copy lacks, by `placeOf`. */
  unstored: Set<string>;
  /** What a post should repair, in words. */
  drift: string[];
  /** What was done by hand and is respected, in words. */
  handChanges: string[];
  /** The pools whose monitors have marked every member down. */
  down: string[];
  /** How many members the device has in each pool. */
  counts: Record<string, number>;
  /** The tenant has pools, and the device has none of them. */
  gone: boolean;
}

/** AS3 takes either word for a member's description. */
export function remarkOf({ entry }: Pick<Member, 'entry'>): string | undefined {
  return descriptionOf(entry.description ?? entry.remark);
}

export function comparePools(stored: Stored, live: Map<string, LiveMember[]>): Findings {
  const findings: Findings = {
    deviations: {},
    descriptions: {},
    unstored: new Set(),
    drift: [],
    handChanges: [],
    down: [],
    counts: {},
    gone: false,
  };
  const pools = poolsOf(stored.body);
  for (const [pool, entries] of pools) {
    const members = live.get(pool);
    findings.counts[pool] = members?.length ?? 0;
    if (!members) findings.drift.push(`pool ${pool} is missing`);
    else if (isAllDown(members)) findings.down.push(pool);
    // In a pool that uses AS3's service discovery, all members are managed by that, so they are not compared.
    if (!entries.some(isDiscovered)) compareMembers(pool, entries, { stored, members }, findings);
  }
  findings.gone = pools.size > 0 && [...pools.keys()].every((pool) => !live.has(pool));
  return findings;
}

function compareMembers(
  pool: string,
  entries: JsonObject[],
  { stored, members }: { stored: Stored; members: LiveMember[] | undefined },
  { deviations, descriptions, unstored, drift, handChanges }: Findings,
): void {
  const marker = markerOf(stored);
  const addressed = members?.filter(({ node }) => node) ?? [];
  const unmatched = byPlace(pool, addressed);
  const declared = [...membersOf(pool, entries, stored.body).values()].filter(({ node }) => node !== undefined);
  for (const [place, member] of byPlace(pool, declared)) {
    const found = unmatched.get(place);
    const deviation = deviationOf(member, found);
    if (found && found.description !== remarkOf(member)) descriptions[place] = found.description ?? '';
    unmatched.delete(place);
    if (!deviation) continue;
    deviations[place] = deviation;
    const list = isByHand(deviation, place in (marker?.byHand ?? {})) ? handChanges : drift;
    if (members) list.push(`member ${memberName(member)} of pool ${pool} is ${deviation.live}`);
  }
  unmatched.forEach((_, place) => unstored.add(place));
  for (const stranger of strangersIn(pool, marker?.slots[pool] ?? [], [...unmatched.values()])) drift.push(stranger);
}

function deviationOf(member: Member, found: LiveMember | undefined): Deviation | undefined {
  const [stored, live = 'missing'] = [adminOf(member), found?.admin];
  if (live === stored) return undefined;
  return { pool: member.pool, stored, live, ...(markedState(found?.description) === live && { marked: true }) };
}

/**
 * Whether a deviation is a person's change that hubsync respects: a stricter state, or any change to a member whose
 * state the marker has `recorded` as set by hand.
 */
function isByHand({ stored, live, marked }: Deviation, recorded: boolean): boolean {
  return live !== 'missing' && !marked && (recorded || isStricter(live, stored));
}

/**
 * Reports strangers: members that the device has and the stored copy lacks. Only pools with a slot are checked. Pools
 * with a `bigip` member are not, since that member has no declared address by which to tell it from a stranger.
 */
function strangersIn(pool: string, declared: JsonObject[], unmatched: LiveMember[]): string[] {
  if (!declared.some(isSlot) || declared.some(({ bigip }) => bigip)) return [];
  return unmatched.map((each) => `pool ${pool} has the stranger ${memberName({ ...each, key: '' })}`);
}

export function isDiscovered({ addressDiscovery = 'static' }: JsonObject): boolean {
  return addressDiscovery !== 'static' && addressDiscovery !== 'fqdn';
}

function isAllDown(members: LiveMember[]): boolean {
  const monitored = members.filter(({ admin }) => admin !== 'offline');
  return monitored.length > 0 && monitored.every(({ monitor }) => monitor === 'down');
}

/** The services that must have a virtual server, as `application/name`. */
export function servicesOf(body: JsonObject): string[] {
  return childrenOfClass(body, 'Application').flatMap(([app, application]) =>
    Object.entries(application).flatMap(([name, item]) =>
      isObject(item) && item.virtualAddresses !== undefined && item.enable !== false ? [`${app}/${name}`] : [],
    ),
  );
}

/**
 * Reports missing virtual servers. AS3 makes extra virtual servers for a service's further addresses and its redirect,
 * and names them after the service. Which extra ones there should be is learnt from `seen`, those that the device has
 * had under the same template.
 */
export function compareVirtuals(
  body: JsonObject,
  live: Set<string>,
  seen: string[],
): { drift: string[]; seen: string[] } {
  const services = new Set(servicesOf(body));
  const derived = [...live].filter(
    (name) => name.endsWith('-') && services.has(name.replace(/(-Redirect-)?(-\d+-)?$/, '')),
  );
  const expected = [...new Set([...seen, ...derived])];
  const missing = [...services, ...expected].filter((name) => !live.has(name));
  return { drift: missing.map((name) => `virtual server ${name} is missing`), seen: expected };
}

/**
 * Whether to look for leftover nodes in this tenant: direct updates may create its nodes, and no service discovery
 * does.
 */
export function mayLeaveNodes(tenant: string, stored: Stored | undefined): stored is Stored {
  if (!markerOf(stored)?.direct || sharesAllNodes(tenant)) return false;
  return ![...poolsOf(stored?.body).values()].flat().some(isDiscovered);
}

/** A crash between two direct writes can leave a node without a member, which keeps other tenants from its address. */
export function compareNodes(body: JsonObject, live: string[]): string[] {
  const used = new Set([...nodesOf(body)].flatMap(([node, shared]) => (shared ? [] : canonicalNode(node))));
  return live.filter((node) => !used.has(node)).map((node) => `node ${node} is left over`);
}
