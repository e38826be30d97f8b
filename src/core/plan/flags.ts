// Holds a tenant when the agent has been restarted with a flag that would replace every member of one of its pools.
import { brief } from '../../util/text.ts';
import type { JsonObject } from '../json.ts';
import { membersOf } from '../members.ts';
import type { Problem } from '../problem.ts';
import { ANNOTATIONS } from '../records.ts';
import { poolsOf } from '../template/template.ts';
import { markerOf, type MemberFlags } from './marker.ts';
import { tenantProblem, type Plan, type PlanInput } from './plan.ts';

const NAMES: Record<keyof MemberFlags, string> = {
  memberType: '--pool-member-type',
  useNodeInternal: '--use-node-internal',
  nodeSelector: '--node-label-selector',
  defaultRouteDomain: '--default-route-domain',
  hubMode: '--hubmode',
};

/** The flags that were in force and why they stay so, if `plan`, made with the new ones, must not go ahead. */
export function holdForFlags(input: PlanInput, plan: Plan): { flags: MemberFlags; problem: Problem } | undefined {
  const { accepted, stored, intent, ownership } = input;
  const flags = ownership === 'us' ? markerOf(stored)?.flags : undefined;
  const next = plan.action?.next;
  if (!flags || !accepted || !next || (intent.kind === 'deploy' && intent.adopt === 'true')) return undefined;
  const changed = (Object.keys(NAMES) as (keyof MemberFlags)[]).filter((name) => flags[name] !== input.flags[name]);
  if (changed.length === 0) return undefined;

  // Pods may have been replaced meanwhile, so the comparison is with what the old flags give now.
  const before = input.render(accepted, { superseded: true, flags });
  const moved = replacedPools(before.freshness === 'fresh' ? before.body : stored?.body, plan.rendered?.body);
  if (moved.length === 0) return undefined;
  const message =
    `the agent's flags have changed from ${changed.map((name) => `${NAMES[name]}=${String(flags[name])}`).join(' ')}, ` +
    `which would replace every member of ${brief(moved)}, so the old ones stay in force; restore them, or accept ` +
    `that by setting the annotation ${ANNOTATIONS.adopt}: "true" and then removing it`;
  return { flags, problem: tenantProblem(input, 'FlagsHeld', message) };
}

/** The pools that have members from a Service, and would keep none of them. */
function replacedPools(from: JsonObject | undefined, to: JsonObject | undefined): string[] {
  const after = poolsOf(to);
  return [...poolsOf(from)].flatMap(([pool, entries]) => {
    const next = after.get(pool);
    if (!next) return [];
    const places = (list: JsonObject[], body: JsonObject | undefined): string[] =>
      [...membersOf(pool, list, body).values()].map(({ node, port }) => `${node ?? ''} ${port}`);
    const kept = new Set(places(next, to));
    // A static entry stays whatever becomes of the others, so each entry is judged by itself.
    const isReplaced = (entry: JsonObject): boolean => {
      const had = places([entry], from);
      return had.length > 0 && !had.some((place) => kept.has(place));
    };
    return entries.some(isReplaced) ? [pool] : [];
  });
}
