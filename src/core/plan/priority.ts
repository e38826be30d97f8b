// How urgent a post is, judged by the harm that waiting does.
import type { JsonObject } from '../json.ts';
import { countEnabled, type Member, type MemberChange } from '../members.ts';
import type { Feed, Rendered } from '../resolve/render.ts';
import { poolsOf, type Pools } from '../template/template.ts';
import { markerOf } from './marker.ts';
import type { PlanInput, Priority } from './plan.ts';
import type { Step } from './sequence.ts';

/**
 * The priority of a post that changes the device. The first row that fits decides:
 *
 * | The post                                                         | Priority      |
 * | ---------------------------------------------------------------- | ------------- |
 * | follows one whose additions AS3 may have skipped                 | `rescue`      |
 * | repairs drift                                                    | `rescue`      |
 * | gives a live member to a pool in service that has none           | `rescue`      |
 * | adds a pod that waits for the readiness gate                     | `rescue`      |
 * | removes or disables a member                                     | `deadMembers` |
 * | does anything else                                               | `routine`     |
 */
export function priorityOf(
  { stored, accepted, live }: PlanInput,
  { body, change }: Step,
  { feeds }: Rendered,
): Priority {
  // The accepted template counts too, as its pools were in service before the appliance lost them.
  const inService = stored?.body ?? accepted?.body;
  const repairs = markerOf(stored)?.unconfirmed ?? (live.mayRepair && live.drift.length > 0);
  if (repairs || refillsPool(inService, body, change) || admitsGatedPod(feeds, change.added)) {
    return 'rescue';
  }
  return change.removed.length > 0 || change.edited.some(({ to }) => !to.enabled) ? 'deadMembers' : 'routine';
}

/** Whether every enabled member that some pool will have is one that it does not have enabled yet. */
function refillsPool(inService: JsonObject | undefined, body: JsonObject, { added, edited }: MemberChange): boolean {
  const arriving = [...added, ...edited.flatMap(({ from, to }) => (from.enabled ? [] : [to]))];
  if (arriving.length === 0) return false;
  const before = poolsOf(inService);
  return [...poolsFilledBy(arriving, poolsOf(body))].some((pool) => before.has(pool));
}

/** The pools that have no enabled members but these. */
export function poolsFilledBy(members: Member[], pools: Pools): Set<string> {
  const counts = new Map<string, number>();
  for (const { pool, enabled } of members) if (enabled) counts.set(pool, (counts.get(pool) ?? 0) + 1);
  return new Set([...counts].flatMap(([pool, count]) => (count >= countEnabled(pools.get(pool) ?? []) ? pool : [])));
}

function admitsGatedPod(feeds: Feed[], added: Member[]): boolean {
  const gated = new Set(feeds.flatMap(({ pool, gated }) => gated.map(({ address }) => `${pool} ${address}`)));
  return gated.size > 0 && added.some(({ pool, item }) => typeof item === 'string' && gated.has(`${pool} ${item}`));
}
