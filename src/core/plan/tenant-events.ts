// The events that happen to a tenant on one appliance, and the pure function that folds each into the tenant's state.
import { backoffMs } from '../../util/time.ts';
import { AS3_LOCK_MS } from '../batch/costs.ts';
import type { Feeders } from '../resolve/feeder.ts';
import type { Origins } from '../resolve/origins.ts';
import type { Intent } from '../template/catalog.ts';
import { declaredDigest, type Template } from '../template/template.ts';
import { withCertificatesOf } from './certificates.ts';
import { markerOf, recoverTemplate, type Stored } from './marker.ts';
import { subjectOf, type Action, type Ownership } from './plan.ts';
import { sentStatesOf } from './sent-states.ts';
import { rejectionKeyOf, rejectionOf, repairTimes, type Rejection, type TenantState } from './tenant-state.ts';

/** The first and the longest wait before another try. */
type Backoff = readonly [baseMs: number, maxMs: number];

/** A refused edit is retried slowly, in case an object that it refers to appears. */
const EDIT_RETRY: Backoff = [10_000, 300_000];
/** A refusal of the template in force freezes its members, and an outage may end soon: both are retried sooner. */
const MEMBER_RETRY: Backoff = [1000, 30_000];
/** A post that has hung is retried rarely, since it may hang again. */
const HANG_RETRY: Backoff = [60_000, 600_000];
/** The back-off after an outcome that says nothing against the template. */
const PAUSE: Backoff = [250, 30_000];
/** The back-off after AS3 has stopped waiting for a script, which may yet be applied. */
const LATE_SCRIPT: Backoff = [20_000, 120_000];
/** Drift that returns this long after a repair's back-off has ended counts as new, and its back-off starts afresh. */
const REPAIR_HOLDS_MS = 900_000;

/** `jitter` is a random number from 0 to 1. The events of one request share it, so its tenants are retried together. */
export type TenantEvent =
  // Before and after a plan:
  | { kind: 'observed'; ownership: Ownership; stored: Stored | undefined; inScope: (id: string) => boolean }
  | { kind: 'declared'; tenant: string; ownership: Ownership; stored: Stored | undefined; intent: Intent }
  | { kind: 'resync'; value: string }
  | { kind: 'resolved'; feeders: Feeders; origins: Origins }
  | { kind: 'synced' }
  // A post, and what came of it:
  | { kind: 'sent'; action: Action }
  | { kind: 'answered' }
  | { kind: 'noReply'; sentAt: number; jitter: number; stillRunning?: boolean }
  | { kind: 'applied'; action: Action }
  | { kind: 'refused'; action: Action; rejection: Omit<Rejection, 'key' | 'count' | 'retryAt'>; jitter: number }
  | { kind: 'lockKeyRefused'; version: string; jitter: number }
  | { kind: 'suspected'; group: string; named?: boolean }
  | { kind: 'measured'; costMs: number }
  // A turn of direct updates has begun:
  | { kind: 'writing' }
  // A direct update has failed, or a reply has hidden what became of a creation:
  | { kind: 'membersUnknown' }
  // Changes in the surroundings:
  | { kind: 'looked' }
  | { kind: 'partitionAbsent' }
  | { kind: 'freed'; group: string | undefined }
  | { kind: 'termChanged' };

type Handlers = {
  [K in TenantEvent['kind']]: (
    state: TenantState,
    event: Extract<TenantEvent, { kind: K }>,
    now: number,
  ) => Partial<TenantState>;
};

const HANDLERS: Handlers = {
  observed: ({ accepted, foreign }, { ownership, stored, inScope }) => {
    const theirs = ownership === 'other' || ownership === 'inherited';
    return {
      foreign: stored ? theirs : foreign,
      accepted: accepted && !theirs && inScope(accepted.source) ? accepted : undefined,
    };
  },

  declared: (state, event) => {
    const { intent } = event;
    const accepted = templateInForce(state, event);
    const wanted = [
      intent.kind === 'deploy' ? intent.template.digest : 'removal',
      ...(accepted ? [declaredDigest(accepted.digest)] : []),
    ];
    // The digest of a renewal, or of a transitional template, begins with that of the template that it is made from.
    return { accepted, rejections: state.rejections.filter(({ key }) => wanted.some((each) => key.startsWith(each))) };
  },

  // Whoever asks for a resync may have fixed the cause of a failure, so every back-off ends.
  resync: (_, { value }) => ({ resync: value, rejections: [], repair: undefined }),

  resolved: (_, { feeders, origins }) => ({ feeders, origins }),

  synced: () => ({ rejections: [] }),

  sent: (state, { action }) => ({
    // The deletion of a tenant whose creation was cut short has no template.
    attempted: action.template ?? state.attempted,
    attemptedBody: action.verb === 'create' ? action.next?.body : undefined,
    posts: state.posts + 1,
    unseenSinceEdit: action.changesTemplate || (state.outcomeUnknown && state.unseenSinceEdit),
    sent: { action, earlier: sentStatesOf(state) },
  }),

  answered: () => ({ noReply: undefined, group: undefined }),

  noReply: ({ noReply }, { sentAt, jitter, stillRunning }, now) => {
    const count = (noReply?.count ?? 0) + 1;
    return {
      outcomeUnknown: true,
      group: undefined,
      noReply: { count, since: noReply?.since ?? sentAt, mayRunUntil: now + AS3_LOCK_MS },
      notBefore: now + backoffMs(count, ...(stillRunning ? LATE_SCRIPT : PAUSE), jitter),
    };
  },

  applied: (state, { action }, now) => {
    const applied = rejectionKeyOf(subjectOf(action));
    // A certificate renewal that is applied also ends the rejections of earlier renewals. A post that only changes
    // members does not.
    const isEnded = (key: string): boolean =>
      action.changesTemplate ? declaredDigest(key) === declaredDigest(applied) : key === applied;
    const rejections = state.rejections.filter(({ key }) => !isEnded(key));
    const accepted = action.next && action.template;
    const editRefused = state.editRefused && !(action.changesTemplate && rejections.length === 0);
    return {
      accepted,
      attempted: accepted,
      attemptedBody: undefined,
      outcomeUnknown: false,
      rejections,
      editRefused,
      lockKeyRefused: undefined,
      sent: undefined,
      emptied: false,
      deferred: action.deferred,
      repair: repairAfter(state, action, now),
    };
  },

  refused: (state, { action, rejection, jitter }, now) => {
    const key = rejectionKeyOf(subjectOf(action));
    const count = (rejectionOf(state, subjectOf(action))?.count ?? 0) + 1;
    const retryAt = now + backoffMs(count, ...backoffFor(action, rejection.cause), jitter);
    return {
      rejections: [...state.rejections.filter((each) => each.key !== key), { ...rejection, key, count, retryAt }],
      editRefused: state.editRefused || action.changesTemplate,
      emptied: state.emptied || rejection.cause === 'leftovers',
      // AS3 rolls a failed tenant back as best it can, so the device may differ from the stored copy. What a failed
      // creation leaves behind is found later, like any other partition that AS3 does not know.
      outcomeUnknown:
        state.outcomeUnknown || (['failed', 'leftovers'].includes(rejection.cause) && hasStoredCopy(action)),
    };
  },

  lockKeyRefused: ({ lockKeyRefused }, { version, jitter }, now) => {
    const count = (lockKeyRefused?.count ?? 0) + 1;
    return { lockKeyRefused: { count, version }, notBefore: now + backoffMs(count, ...PAUSE, jitter) };
  },

  // The tenant that a refusal names is the likely culprit, so the others go before it.
  suspected: ({ notBefore }, { group, named }, now) => ({ group, notBefore: named ? now + PAUSE[0] : notBefore }),

  measured: (_, { costMs }) => ({ costMs }),

  writing: ({ posts }) => ({ posts: posts + 1 }),

  membersUnknown: () => ({ outcomeUnknown: true, unseenSinceEdit: false }),

  looked: () => ({ unseenSinceEdit: false }),

  partitionAbsent: () => ({ outcomeUnknown: false }),

  freed: ({ rejections }, { group }) => ({
    rejections: rejections.map((each) => ({ ...each, retryAt: 0, missing: undefined })),
    group,
  }),

  // Another leader may have written since.
  termChanged: () => ({ accepted: undefined, attempted: undefined, feeders: {}, origins: {} }),
};

export function reduce(state: TenantState, event: TenantEvent, now: number): TenantState {
  const handle = HANDLERS[event.kind] as (state: TenantState, event: TenantEvent, now: number) => Partial<TenantState>;
  return { ...state, ...handle(state, event, now) };
}

/** Records a repair. Drift after a post with an unknown outcome is our own doing, and is not counted as one. */
function repairAfter(state: TenantState, { repairs = [] }: Action, now: number): TenantState['repair'] {
  const { repair, outcomeUnknown } = state;
  if (repairs.length === 0 || outcomeUnknown) return repair;
  const returned = repair && now < repairTimes(state).nextAt + REPAIR_HOLDS_MS;
  return { drift: repairs, at: now, count: returned ? repair.count + 1 : 1 };
}

function hasStoredCopy({ verb }: Action): boolean {
  return verb !== 'create';
}

function backoffFor({ changesTemplate }: Action, cause: Rejection['cause']): Backoff {
  if (cause === 'hung') return HANG_RETRY;
  return changesTemplate && cause !== 'outage' ? EDIT_RETRY : MEMBER_RETRY;
}

/** A parsed template is preferred to one recovered from the appliance, because it has the real secrets. */
function templateInForce(
  { accepted, attempted }: TenantState,
  { tenant, ownership, stored, intent }: Extract<TenantEvent, { kind: 'declared' }>,
): Template | undefined {
  if (intent.kind === 'remove' && ownership === 'nobody') return undefined;
  const marker = ownership === 'us' ? markerOf(stored) : undefined;
  if (!stored || !marker) return accepted;
  const declared = intent.kind === 'deploy' ? intent.template : undefined;
  const known =
    [declared, attempted].find((each) => each?.digest === marker.template) ??
    accepted ??
    recoverTemplate(tenant, stored, marker);
  // With certificates from Secrets, the digests agree only once the parsed template has those of the known one.
  const refilled = declared?.digest === declaredDigest(known.digest) ? withCertificatesOf(declared, known) : undefined;
  return refilled?.digest === known.digest ? refilled : known;
}
