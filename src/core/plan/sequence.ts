// Turns the desired tenant into the next one that AS3 will apply in full.
import type { JsonObject } from '../json.ts';
import { diffMembers, entriesOf, membersOf, type Member, type MemberChange } from '../members.ts';
import { poolsOf, withPools } from '../template/template.ts';

export interface Applied {
  body: JsonObject | undefined;
  /** The last post's additions may have been skipped. */
  unconfirmed: boolean;
  /** A post ended without a clear outcome, so the device may differ from `body`. */
  outcomeUnknown: boolean;
}

export interface Step {
  body: JsonObject;
  change: MemberChange;
  unconfirmed: boolean;
  /** Members left out until another tenant gives up their node. */
  withheld: Member[];
}

export interface Goal {
  body: JsonObject;
  /** A new template goes whole, since only the whole can be called accepted. */
  newTemplate: boolean;
  isTaken: (member: Member) => boolean;
}

/**
 * Two things stand in the way. AS3 refuses a node that another tenant has, even if the same request removes it there.
 * And when any member is edited, it skips additions to the tenant's existing pools and still reports success; such a
 * post is marked unconfirmed and followed by one without edits. Under constant churn the two kinds alternate.
 */
export function nextStep(applied: Applied, goal: Goal): Step {
  let { body } = goal;
  let change = diffMembers(applied.body, body);
  const adjust = (drop: Member[], keep: Member[]): void => {
    if (drop.length + keep.length === 0) return;
    body = replaceMembers(body, drop, keep);
    change = diffMembers(applied.body, body);
  };

  const withheld = change.added.filter(goal.isTaken);
  // A member that only changes between a private and a shared node stays as it is until it can.
  const stuck = new Set(withheld.map(({ pool, node }) => `${pool} ${node ?? ''}`));
  adjust(withheld, stuck.size > 0 ? change.removed.filter(({ pool, node }) => stuck.has(`${pool} ${node ?? ''}`)) : []);

  if (!applied.outcomeUnknown && change.edited.length === 0) return { body, change, unconfirmed: false, withheld };
  if (applied.unconfirmed && !applied.outcomeUnknown && !goal.newTemplate) {
    adjust(
      [],
      change.edited.map(({ from }) => from),
    );
    return { body, change, unconfirmed: false, withheld };
  }
  const existing = poolsOf(applied.body);
  const atRisk = change.added.filter(({ pool }) => existing.has(pool));
  if (goal.newTemplate) adjust([], lastMembers(body, atRisk, change.removed));
  return { body, change, unconfirmed: applied.outcomeUnknown || applied.unconfirmed || atRisk.length > 0, withheld };
}

/** The removals that would leave a pool without an enabled member if the additions `atRisk` were skipped. */
function lastMembers(body: JsonObject, atRisk: Member[], removed: Member[]): Member[] {
  const risky = new Set(atRisk.map(({ pool, key }) => `${pool} ${key}`));
  const nodes = new Set(atRisk.map(({ node, shared }) => `${node ?? ''} ${String(!shared)}`));
  const pools = poolsOf(body);
  const bare = [...new Set(atRisk.map(({ pool }) => pool))].filter((pool) =>
    [...membersOf(pool, pools.get(pool) ?? [], body).values()].every(
      ({ key, enabled }) => !enabled || risky.has(`${pool} ${key}`),
    ),
  );
  // A node cannot be private and shared at once, and the old member's own monitors may be gone from the template.
  const canStay = ({ node, shared, entry }: Member): boolean =>
    !nodes.has(`${node ?? ''} ${String(shared)}`) && !entry.monitors;
  return removed.filter((member) => bare.includes(member.pool) && canStay(member));
}

function replaceMembers(body: JsonObject, drop: Member[], keep: Member[]): JsonObject {
  const declared = poolsOf(body);
  const pools = new Map<string, Map<string, Member>>();
  const membersIn = (pool: string): Map<string, Member> => {
    const members = pools.get(pool) ?? membersOf(pool, declared.get(pool) ?? [], body);
    pools.set(pool, members);
    return members;
  };
  for (const { pool, key } of drop) membersIn(pool).delete(key);
  for (const member of keep) membersIn(member.pool).set(member.key, member);
  return withPools(
    body,
    [...pools].map(([pool, members]) => [pool, entriesOf(members.values())]),
  );
}
