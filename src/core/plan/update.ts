// Plans the direct updates and the next post that bring the appliance to a rendered template, if any are needed.
import { contentDigest, digestOf } from '../digest.ts';
import { withMarks } from '../direct/marks.ts';
import { directProblems, expectsDirectUpdates, planWrites, readFirst, takesDirectUpdates } from '../direct/plan.ts';
import type { Writes } from '../direct/writes.ts';
import { respectHandStates } from '../live/by-hand.ts';
import { isRepairDue } from '../live/drift.ts';
import { placeOf } from '../live/place.ts';
import { withAdminStates } from '../live/with-admin-states.ts';
import type { Member } from '../members.ts';
import type { Rendered } from '../resolve/render.ts';
import type { Freshness } from '../resolve/view.ts';
import { poolsOf, wantsSave, withPools, type Template } from '../template/template.ts';
import { conflicts, stateWithout } from './conflicts.ts';
import { withSafeDescriptions } from './descriptions.ts';
import { markerOf, type Marker } from './marker.ts';
import { hasSameFacts, nextMarker, owesResync, ownMarker } from './next-marker.ts';
import type { Action, Plan, PlanInput, State } from './plan.ts';
import { priorityOf } from './priority.ts';
import { nextStep, type Applied, type Step } from './sequence.ts';

/**
 * The first row that fits decides:
 *
 * | Case                                                                    | State      | Post       |
 * | ----------------------------------------------------------------------- | ---------- | ---------- |
 * | A watch that the render needs has never synced                          | `waiting`  | no         |
 * | Such a watch is failing, and the appliance has the tenant               | `waiting`  | no         |
 * | A pool is to keep its members, and only a reading can say which it has  | `waiting`  | no         |
 * | A new template would empty a pool while its new members are withheld    | `held`     | no         |
 * | A new template would leave a pool empty until a way is written          | `pending`  | no         |
 * | The appliance has refused this template, and its back-off has not ended | `rejected` | no         |
 * | The appliance has refused this template                                 | `rejected` | yes        |
 * | The device lacks something, the marker is out of date, or drift is due  | `pending`  | yes        |
 * | Direct updates can give the device all that it lacks                    | `pending`  | a catch-up |
 * | The device has all but members that are withheld                        | `degraded` | a catch-up |
 * | Anything else                                                           | `synced`   | a catch-up |
 *
 * The first two rows do not apply where other sources can be read, and the members of those that cannot are kept.
 * A catch-up is planned only while the stored copy is behind the device.
 */
export function planUpdate(input: PlanInput, filled: Rendered & { freshness: Freshness }): Plan {
  if (mustWait(input, filled)) return waiting(filled);
  if (keepsUnknownMembers(input, filled)) return { ...waiting(filled), direct: readFirst(input) };

  const isDirect = takesDirectUpdates(input, filled);
  const { rendered, byHand } = respectHandStates(input, isDirect ? withMarks(filled) : filled);
  const changesTemplate = ownMarker(input)?.template !== rendered.template.digest;
  const isTaken = (member: Member): boolean => input.nodeHolder(member) !== undefined;
  const applied = appliedOf(input, rendered);
  const wanted = nextStep(applied, {
    body: rendered.body,
    newTemplate: changesTemplate,
    isTaken,
    noWayTo: input.noWayTo,
  });
  const problems = [...conflicts(input, wanted), ...rendered.problems, ...directProblems(input, rendered)];
  const plan = { rendered, problems, awaited: wanted.withheld.flatMap(({ node }) => node ?? []) };
  const delayed = changesTemplate && stateBeforeEdit(wanted);
  if (delayed) return { ...plan, state: delayed };

  const mayWrite = isDirect && !changesTemplate && isSettled(input);
  const writes = mayWrite ? planWrites(input, rendered, wanted.whole, byHand) : undefined;
  // While direct updates do all the work, a post has only the members that the device has already.
  const step = writes?.result
    ? standstill(applied, wanted)
    : withSafeDescriptions(wanted, applied.body, input.live.findings);
  const marker = nextMarker(input, rendered, step, byHand);
  const post = planPost(input, { rendered, step, marker, changesTemplate }, plan);
  return writes ? withWrites(post, writes) : { ...post, direct: post.action && readFirst(input) };
}

function waiting(rendered: Rendered): Plan {
  return { state: 'waiting', rendered, problems: rendered.problems };
}

function keepsUnknownMembers({ awaitsReading }: PlanInput, { slots }: Rendered): boolean {
  return awaitsReading && slots.some(({ frozen }) => frozen);
}

function withWrites(plan: Plan, writes: Writes): Plan {
  const state = plan.state === 'rejected' ? 'rejected' : 'pending';
  return { afterwards: plan.state, ...plan, state, delivered: undefined, direct: { kind: 'write', ...writes } };
}

/**
 * The step that changes no member on the device. Only the pools that would change are taken from the stored copy,
 * because AS3 masks the secrets in that copy.
 */
function standstill(applied: Applied, { withheld, unreached, whole }: Step): Step {
  const { added, removed, edited } = whole.change;
  const changing = new Set([...added, ...removed, ...edited.map(({ to }) => to)].map(({ pool }) => pool));
  const body = withPools(
    whole.body,
    [...poolsOf(applied.body)].filter(([pool]) => changing.has(pool)),
  );
  return { body, change: { added: [], removed: [], edited: [] }, unconfirmed: false, withheld, unreached, whole };
}

function planPost(input: PlanInput, update: Update, plan: Omit<Plan, 'state'>): Plan {
  const { rendered, step, marker } = update;
  const onDevice: Plan = { ...plan, ...standingOf(input, update) };
  const sameFacts = hasSameFacts(ownMarker(input), marker);
  if (sameFacts && hasContent(input, update) && ownMarker(input)?.digest === marker.digest) return onDevice;

  const rejection = input.rejection(rendered.template);
  if (rejection) {
    const rejected: Plan = { ...plan, state: 'rejected', problems: [rejection.problem, ...plan.problems] };
    return rejection.due ? { ...rejected, action: actionOf(input, update) } : rejected;
  }
  const [action, drifts] = [actionOf(input, update), input.live.drift.length > 0];
  const final =
    isOursAlready(input) && !step.unconfirmed && step.body === rendered.body && !drifts && onDevice.delivered === true;
  const catchesUp = action.priority === 'background' && sameFacts && !drifts && expectsDirectUpdates(input.stored);
  return catchesUp
    ? { ...onDevice, action: { ...action, priority: 'catchUp' }, final }
    : { ...plan, state: 'pending', afterwards: onDevice.state, action, final };
}

/** How the tenant stands once the device has this step. */
function standingOf(input: PlanInput, { rendered, step }: Update): Pick<Plan, 'state' | 'delivered'> {
  if (withholds(step)) return { state: stateWithout(input, step) };
  return rendered.unread?.keys.length ? { state: 'waiting' } : { state: 'synced', delivered: true };
}

/**
 * Whether the render is too uncertain to post. A failing watch may hide live pods, so a tenant on the appliance waits
 * for it, while a tenant that the appliance lacks has nothing to lose. If only some sources are `unread`, their members
 * can be kept, provided that the stored copy is ours.
 */
function mustWait(
  { ownership, stored, unmanaged }: PlanInput,
  { freshness, unread }: Rendered & { freshness: Freshness },
): boolean {
  const exists = ownership !== 'nobody' && (stored ?? unmanaged) !== undefined;
  if (unread) return exists ? ownership !== 'us' || !stored : !unread.failing || unread.blindSlot;
  return freshness === 'unsynced' || (freshness === 'stale' && exists);
}

/**
 * What the next post starts from. If a post is due anyway, it starts from the members that the device has shown. A
 * single reading is never the reason for a post.
 */
function appliedOf(input: PlanInput, { body: wanted }: Rendered): Applied {
  const { stored, live, deferred, sentStates } = input;
  const deviations = new Map(Object.entries(live.findings?.deviations ?? {}));
  const posts = stored && deviations.size > 0 && (isRepairDue(input) || stored.digest !== contentDigest(wanted));
  const body = posts ? withAdminStates(stored.body, deviations) : stored?.body;
  const mayHave = (member: Member): boolean => {
    const place = placeOf(member.pool, member);
    // Until the device is read, direct updates may have given it any member.
    if (stored?.unreadSince !== undefined || place in sentStates) return true;
    return deviations.get(place)?.live === 'missing' || live.findings?.unstored.has(place) === true;
  };
  return { body, mayHave, unconfirmed: isUnconfirmed(input), outcomeUnknown: mayDiffer(input), deferred };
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

function changesMembers({ change: { added, removed, edited }, deferred }: Step): boolean {
  return deferred !== undefined || added.length + removed.length + edited.length > 0;
}

/** Whether both the stored copy and the device have what the post would give them. */
function hasContent(input: PlanInput, { step, marker }: Update): boolean {
  return input.stored?.digest === marker.digest && isSettled(input) && !changesMembers(step);
}

interface Update {
  rendered: Rendered;
  step: Step;
  marker: Marker;
  changesTemplate: boolean;
}

function actionOf(input: PlanInput, update: Update): Action {
  const { rendered, step, marker, changesTemplate } = update;
  const { template } = rendered;
  // A post that records what someone did by hand changes the stored copy, and nothing on the device.
  const sameMembers = isSettled(input) && !changesMembers(step);
  const sameContent = changesTemplate ? hasContent(input, update) && !escapesDigest(template) : sameMembers;
  const resyncs = owesResync(input);
  const markerOnly = sameContent && !resyncs;
  // A half-applied tenant may have been saved since, and a reboot would bring that back unseen.
  const worthSaving = (changesTemplate && !markerOnly) || input.outcomeUnknown || resyncs;
  return {
    tenant: input.tenant,
    verb: isOursAlready(input) ? (input.stored ? 'update' : 'create') : 'adopt',
    priority: markerOnly ? 'background' : priorityOf(input, step, rendered),
    persist: worthSaving && wantsSave(template),
    changesTemplate,
    resyncs,
    change: step.change,
    deferred: step.deferred,
    repairs: input.live.drift,
    template,
    next: { body: step.body, marker },
  };
}

/**
 * Whether the template has secrets or request-wide constants. They reach the device, but the content digest does not
 * show a change in them.
 */
function escapesDigest({ body, settings }: Template): boolean {
  return settings.constants !== undefined || digestOf(body) !== contentDigest(body);
}

function withholds({ withheld, unreached }: Step): boolean {
  return withheld.length > 0 || unreached !== undefined;
}

/** The state in which a new template waits, if what is withheld would leave one of its pools empty. */
function stateBeforeEdit(step: Step): State | undefined {
  if (emptiesPool(step)) return 'held';
  return step.unreached?.barePools.size ? 'pending' : undefined;
}

/** Whether a pool would lose its members while their replacements are withheld. */
function emptiesPool({ body, change, withheld }: Step): boolean {
  if (withheld.length === 0) return false;
  const [pools, losing] = [poolsOf(body), new Set(change.removed.map(({ pool }) => pool))];
  return withheld.some(({ pool }) => losing.has(pool) && pools.get(pool)?.length === 0);
}
