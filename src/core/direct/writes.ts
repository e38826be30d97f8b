// Which member changes can be made by iControl REST, so that AS3 afterwards finds the device as it would have left it.
import { sharesAllNodes } from '../common.ts';
import type { JsonObject } from '../json.ts';
import { adminOf, isDiscovered, placeOf } from '../live/findings.ts';
import type { Member, MemberChange } from '../members.ts';
import { poolsFilledBy } from '../plan/priority.ts';
import type { Step } from '../plan/sequence.ts';
import { priorityGroupOf } from '../resolve/claims.ts';
import { poolsOf } from '../template/template.ts';
import { drained } from './marks.ts';

/** `mayReturn`: its pod is still there, so a state that someone has just given it by hand must be noticed first. */
export type MemberWrite =
  | { kind: 'add'; member: Member }
  | { kind: 'change'; member: Member; from: Member; mayReturn: boolean }
  | { kind: 'remove'; member: Member; mayReturn: boolean };

export interface Writes {
  /** In the order in which they are to be made. */
  writes: MemberWrite[];
  /** The tenant after all of them, if they leave nothing for a post to change. */
  result: JsonObject | undefined;
}

export interface WriteRules {
  tenant: string;
  /** Members that only a post may touch. */
  isReserved: (place: string) => boolean;
  hasPod: (member: Member) => boolean;
  wasRefused: (member: Member) => boolean;
}

/** Each addition or removal takes two calls, so beyond this many in one tenant a post is quicker. */
const MAX_ADDED_AND_REMOVED = 50;
/** A post changes a state by deleting the member and making it again, so many more calls are worth avoiding that. */
const MAX_STATE_CHANGES = 500;

/** The properties that a direct write can copy to a new member, or that say nothing about it. */
const PLAIN = new Set([
  ...['serverAddresses', 'servicePort', 'shareNodes', 'routeDomain', 'addressDiscovery', 'enable', 'adminState'],
  ...['ratio', 'priorityGroup', 'connectionLimit', 'dynamicRatio', 'rateLimit', 'description', 'remark', 'metadata'],
]);

/**
 * | Change                                                   | Write                                   |
 * | -------------------------------------------------------- | --------------------------------------- |
 * | Another admin state                                      | yes                                     |
 * | An addition or removal, on a private node in domain 0    | yes, unless the member has own monitors |
 * | Any other removal                                        | forced offline, and left for a post     |
 * | Any other addition                                       | none                                    |
 * | Whatever would leave a pool dead until a post has filled | none                                    |
 */
export function writesFor({ body, change }: Pick<Step, 'body' | 'change'>, rules: WriteRules): Writes {
  const { added, removed, edited } = change;
  const pools = poolsOf(body);
  const [gone, come] = [placesOf(removed), placesOf(added)];
  const isFree = (member: Member): boolean => {
    const place = placeOf(member.pool, member);
    // A member that changes between a private and a shared node is both removed and added.
    const movesNode = gone.has(place) && come.has(place);
    const isListed = typeof member.item === 'string' && !pools.get(member.pool)?.some(isDiscovered);
    return isListed && !movesNode && !rules.isReserved(place);
  };
  const isPlain = ({ shared, node = '', entry }: Member): boolean =>
    !shared &&
    !sharesAllNodes(rules.tenant) &&
    !node.includes('%') &&
    Object.keys(entry).every((key) => PLAIN.has(key));

  const additions = added
    .filter((member) => isPlain(member) && isFree(member) && !rules.wasRefused(member))
    .map((member): MemberWrite => ({ kind: 'add', member }));
  const changes = edited
    .filter(({ from, to }) => isFree(to) && priorityGroupOf(from.entry) === priorityGroupOf(to.entry))
    .map(({ from, to }): MemberWrite => ({ kind: 'change', member: to, from, mayReturn: true }));
  const removals = removed.filter(isFree).flatMap((from): MemberWrite[] => {
    if (isPlain(from)) return [{ kind: 'remove', member: from, mayReturn: false }];
    if (adminOf(from) === 'offline') return [];
    const member = { ...from, enabled: false, entry: drained(from.entry, 'offline') };
    return [{ kind: 'change', member, from, mayReturn: false }];
  });

  const possible = withinLimits([...additions, ...changes, ...removals]);
  const bare = poolsFilledByPost(change, possible, pools);
  const takesTraffic = ({ kind, member }: MemberWrite): boolean => kind !== 'remove' && member.enabled;
  const leaving = possible
    .filter((write) => !takesTraffic(write) && !bare.has(write.member.pool))
    .map((write) =>
      write.kind === 'add' || write.mayReturn ? write : { ...write, mayReturn: rules.hasPod(write.member) },
    );
  const writes = [...possible.filter(takesTraffic), ...leaving];
  const isWhole = writes.length === added.length + edited.length + removed.length;
  return { writes, result: isWhole && removals.every(({ kind }) => kind === 'remove') ? body : undefined };
}

function placesOf(members: Member[]): Set<string> {
  return new Set(members.map((member) => placeOf(member.pool, member)));
}

function withinLimits(writes: MemberWrite[]): MemberWrite[] {
  const states = writes.filter(({ kind }) => kind === 'change').length;
  return writes.filter(({ kind }) =>
    kind === 'change' ? states <= MAX_STATE_CHANGES : writes.length - states <= MAX_ADDED_AND_REMOVED,
  );
}

/** The pools whose enabled members will all come with a post. Until then, those that they have are the best there is. */
function poolsFilledByPost(change: MemberChange, writes: MemberWrite[], pools: Map<string, JsonObject[]>): Set<string> {
  const written = new Set(writes.map(({ member }) => member));
  const byPost = [...change.added, ...change.edited.map(({ to }) => to)].filter((member) => !written.has(member));
  return poolsFilledBy(byPost, pools);
}

/** The members that these writes take away, and those that they put in or change. */
export function effectOf(writes: MemberWrite[]): MemberChange {
  const ofKind = (kind: MemberWrite['kind']): Member[] =>
    writes.flatMap((each) => (each.kind === kind ? each.member : []));
  const edited = writes.flatMap((each) => (each.kind === 'change' ? { from: each.from, to: each.member } : []));
  return { added: ofKind('add'), removed: ofKind('remove'), edited };
}
