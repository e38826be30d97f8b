// Plans the next post that brings the appliance to a rendered template, if one is needed.
import { isDeepStrictEqual } from 'node:util';
import { contentDigest, digestOf } from '../digest.ts';
import { poolAt, respectHandStates } from '../live/by-hand.ts';
import { placeOf, withAdminStates } from '../live/findings.ts';
import type { Member } from '../members.ts';
import type { Rendered } from '../resolve/render.ts';
import { poolsOf, wantsSave, type Template } from '../template/template.ts';
import { conflicts, stateWithout } from './conflicts.ts';
import { makeMarker, markerOf, type Author, type HandState, type Marker } from './marker.ts';
import { isAgent } from './ownership.ts';
import type { Action, Freshness, Plan, PlanInput } from './plan.ts';
import { priorityOf } from './priority.ts';
import { nextStep, type Applied, type Step } from './sequence.ts';

/** Both keep the marker small. */
const MAX_SCOPE = 10;
const MAX_FORMER_AUTHORS = 8;

/**
 * The first row that fits decides:
 *
 * | Case                                                                   | State      | Post |
 * | ---------------------------------------------------------------------- | ---------- | ---- |
 * | A watch that the render needs has never synced                         | `waiting`  | no   |
 * | Such a watch is failing, and the appliance has the tenant              | `waiting`  | no   |
 * | A new template would empty a pool while its new members are withheld   | `held`     | no   |
 * | The appliance has all but members whose nodes another partition keeps  | `degraded` | no   |
 * | The appliance has this content and this marker, and no drift is due    | `synced`   | no   |
 * | The appliance has refused this template, and its back-off has not ended | `rejected` | no   |
 * | The appliance has refused this template                                | `rejected` | yes  |
 * | Anything else                                                          | `pending`  | yes  |
 */
export function planUpdate(input: PlanInput, filled: Rendered & { freshness: Freshness }): Plan {
  if (mustWait(input, filled.freshness)) return { state: 'waiting', rendered: filled, problems: filled.problems };

  const { rendered, byHand } = respectHandStates(input, filled);
  const { template } = rendered;
  const changesTemplate = ownMarker(input)?.template !== template.digest;
  const isTaken = (member: Member): boolean => input.nodeHolder(member) !== undefined;
  const step = nextStep(appliedOf(input, rendered), { body: rendered.body, newTemplate: changesTemplate, isTaken });
  const problems = [...conflicts(input, step), ...rendered.problems];
  const plan = { rendered, problems, awaited: step.withheld.flatMap(({ node }) => node ?? []) };
  if (changesTemplate && emptiesPool(step)) return { ...plan, state: 'held' };

  const marker = nextMarker(input, rendered, step, byHand);
  if (hasContent(input, marker) && isSameMarker(ownMarker(input), marker)) {
    return {
      ...plan,
      ...(step.withheld.length > 0 ? { state: stateWithout(input, step) } : { state: 'synced', delivered: true }),
    };
  }
  const rejection = input.rejection(template);
  const action = (): Action => actionOf(input, { rendered, step, marker, changesTemplate });
  if (!rejection) {
    const final =
      isOursAlready(input) && !step.unconfirmed && step.body === rendered.body && input.live.drift.length === 0;
    return { ...plan, state: 'pending', action: action(), final };
  }
  const rejected: Plan = { ...plan, state: 'rejected', problems: [rejection.problem, ...problems] };
  return rejection.due ? { ...rejected, action: action() } : rejected;
}

/** A failing watch may hide live pods, so it changes nothing. But a tenant that the appliance lacks loses nothing. */
function mustWait({ ownership, stored, unmanaged }: PlanInput, freshness: Freshness): boolean {
  const exists = ownership !== 'nobody' && (stored ?? unmanaged) !== undefined;
  return freshness === 'unsynced' || (freshness === 'stale' && exists);
}

/** Whether drift calls for a post now. */
function isRepairDue({ live }: PlanInput): boolean {
  return live.mayRepair && live.drift.length > 0;
}

/** A post starts from the members that the device has. But what one reading shows is no reason for a post. */
function appliedOf(input: PlanInput, { body: wanted }: Rendered): Applied {
  const { stored, live, deferred, sentStates } = input;
  const deviations = new Map(Object.entries(live.findings?.deviations ?? {}));
  const posts = stored && deviations.size > 0 && (isRepairDue(input) || stored.digest !== contentDigest(wanted));
  const body = posts ? withAdminStates(stored.body, deviations) : stored?.body;
  const mayHave = (member: Member): boolean => {
    const place = placeOf(member.pool, member);
    return place in sentStates || deviations.get(place)?.live === 'missing';
  };
  return { body, mayHave, unconfirmed: isUnconfirmed(input), outcomeUnknown: mayDiffer(input), deferred };
}

function ownMarker({ ownership, stored }: PlanInput): Marker | undefined {
  return ownership === 'us' ? markerOf(stored) : undefined;
}

function isOursAlready({ ownership }: PlanInput): boolean {
  return ownership === 'us' || ownership === 'nobody';
}

function isUnconfirmed({ stored }: PlanInput): boolean {
  return markerOf(stored)?.unconfirmed === true;
}

/** Whether the device may hold something that the stored copy does not show. */
function mayDiffer({ outcomeUnknown, unmanaged }: PlanInput): boolean {
  return outcomeUnknown || unmanaged !== undefined;
}

/** Whether nothing is known to be wrong on the device, or left in doubt. */
function isSettled(input: PlanInput): boolean {
  return !mayDiffer(input) && !isUnconfirmed(input) && !isRepairDue(input);
}

function hasContent(input: PlanInput, { digest }: Marker): boolean {
  return input.stored?.digest === digest && isSettled(input);
}

/** A fact that the appliance's marker lacks is no reason for a post, and is recorded with the next. */
function isSameMarker(was: Marker | undefined, is: Marker): boolean {
  if (was?.template !== is.template || was.digest !== is.digest || was.deletionHeld !== is.deletionHeld) return false;
  const feeders = Object.entries(was.feeders ?? {});
  return (
    isDeepStrictEqual(was.flags ?? is.flags, is.flags) &&
    isDeepStrictEqual(statesIn(was), statesIn(is)) &&
    feeders.every(([slot, service]) => (is.feeders?.[slot] ?? service) === service)
  );
}

function statesIn({ byHand = {} }: Marker): Map<string, string> {
  return new Map(Object.entries(byHand).map(([place, { state }]) => [place, state]));
}

function nextMarker(
  input: PlanInput,
  { template, feeders }: Rendered,
  step: Step,
  byHand: Record<string, HandState>,
): Marker {
  const { deletion, intent, agent, flags } = input;
  const was = ownMarker(input);
  const marker: Marker = {
    ...makeMarker(template, agent.owner, contentDigest(step.body), Object.keys(byHand).map(poolAt)),
    cluster: agent.cluster ?? was?.cluster,
    scope: agent.scope.slice(0, MAX_SCOPE),
    flags,
    feeders: Object.fromEntries(Object.entries(feeders).map(([slot, { service }]) => [slot, service])),
  };
  // A hold ends only when the tenant is declared again or deleted.
  const earlier = intent.kind === 'deploy' ? undefined : was?.deletionHeld;
  const deletionHeld = deletion.kind === 'held' ? deletion.together : earlier;
  if (deletionHeld) marker.deletionHeld = deletionHeld;
  if (step.unconfirmed) marker.unconfirmed = true;
  if (Object.keys(byHand).length > 0) marker.byHand = byHand;
  const takenFrom = formerAuthors(input);
  if (takenFrom.length > 0) marker.takenFrom = takenFrom;
  return marker;
}

function formerAuthors({ stored, agent }: PlanInput): Author[] {
  const marker = markerOf(stored);
  if (!marker) return [];
  const { owner, cluster, source, takenFrom = [] } = marker;
  const authors = [{ owner, cluster, source }, ...takenFrom];
  return authors.filter((author) => !isAgent(author, agent)).slice(0, MAX_FORMER_AUTHORS);
}

interface Update {
  rendered: Rendered;
  step: Step;
  marker: Marker;
  changesTemplate: boolean;
}

function actionOf(input: PlanInput, { rendered, step, marker, changesTemplate }: Update): Action {
  const { template } = rendered;
  const { added, removed, edited } = step.change;
  // A post that records what someone did by hand changes the stored copy, and nothing on the device.
  const sameMembers = isSettled(input) && !step.deferred && added.length + removed.length + edited.length === 0;
  const markerOnly = changesTemplate ? hasContent(input, marker) && !escapesDigest(template) : sameMembers;
  // A half-applied tenant may have been saved since, and a reboot would bring that back unseen.
  const worthSaving = (changesTemplate && !markerOnly) || input.outcomeUnknown;
  return {
    tenant: input.tenant,
    verb: isOursAlready(input) ? (input.stored ? 'update' : 'create') : 'adopt',
    priority: markerOnly ? 'background' : priorityOf(input, step, rendered),
    persist: worthSaving && wantsSave(template),
    changesTemplate,
    change: step.change,
    deferred: step.deferred,
    repairs: input.live.drift,
    template,
    next: { body: step.body, marker },
  };
}

/** Secrets and the declaration's constants reach the device, but the content digest does not show a change in them. */
function escapesDigest({ body, settings }: Template): boolean {
  return settings.constants !== undefined || digestOf(body) !== contentDigest(body);
}

/** Whether a pool would lose its members while their replacements are withheld. */
function emptiesPool({ body, change, withheld }: Step): boolean {
  if (withheld.length === 0) return false;
  const [pools, losing] = [poolsOf(body), new Set(change.removed.map(({ pool }) => pool))];
  return withheld.some(({ pool }) => losing.has(pool) && pools.get(pool)?.length === 0);
}
