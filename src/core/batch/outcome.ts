// Reads the end of a post as events for its tenants: what is applied, what is refused, and who is to blame.
import { versionOf, type Stored } from '../plan/marker.ts';
import { existingObjectsIn, needsOf, REPLY_TOPIC } from '../plan/needs.ts';
import { subjectOf, type Action } from '../plan/plan.ts';
import type { TenantEvent } from '../plan/tenant-events.ts';
import { rejectionOf, type Rejection, type TenantState } from '../plan/tenant-state.ts';
import type { Queued } from './batch.ts';
import { bisect, type Clues } from './bisect.ts';
import { TARGET_REQUEST_MS } from './costs.ts';

export type TenantResult =
  | { kind: 'applied'; changed: boolean; lockKey: string | undefined }
  /** Someone else wrote the tenant since it was read, or AS3 gave a key that it does not take back. */
  | { kind: 'lockKeyRefused' }
  /** AS3 stopped waiting for its script, which may yet be applied. */
  | { kind: 'unknown' }
  /** `leftovers`: a deletion removed the applications, and then found other objects in the partition. */
  | { kind: 'failed'; message: string; leftovers?: boolean };

/** AS3 has refused the whole request, and applied nothing. */
export interface Refusal {
  kind: 'refused';
  message: string;
  /** The tenant that the reply names, which may be the wrong one. */
  suspect?: string | undefined;
  /** An address that the device has as a node elsewhere. */
  node?: string | undefined;
  /** The path of an object that the device lacks. */
  missing?: string | undefined;
}

export type PostResult =
  /** `runTimes` is what AS3 says it spent on each tenant. */
  | { kind: 'results'; tenants: Map<string, TenantResult>; runTimes: Map<string, number | undefined> }
  | Refusal
  /** AS3 processed and stored the request, but the save failed, and the reply then has no results. */
  | { kind: 'unsaved'; message: string };

export interface Post {
  appliance: string;
  batch: Queued[];
  sentAt: number;
  durationMs: number;
  /** The fixed cost of a request to this appliance. */
  fixedMs: number;
  /** Whether the post before this one was answered. */
  afterAnswer: boolean;
  jitter: number;
  /** A tenant as it was known when the post left. */
  lookUp: (tenant: string) => { state: TenantState; stored: Stored | undefined; source: string | undefined };
}

export type Verdict = [tenant: string, event: TenantEvent];

/** How many times in a row a lock key may be refused before the tenant is reported. */
const LOCK_KEY_REFUSALS = 3;
/** How many posts of a tenant may end without a result before it is reported, if nothing shows that it is at fault. */
const SILENCES_IN_OUTAGE = 4;

export function judgeResults(post: Post, results: Map<string, TenantResult>): Verdict[] {
  return post.batch.flatMap(({ action }): Verdict[] => {
    const { tenant } = action;
    const result = results.get(tenant) ?? { kind: 'failed', message: 'the reply has no result for it' };
    if (result.kind === 'applied') return [[tenant, { kind: 'applied', action }]];
    if (result.kind === 'unknown') return judgeLateScript(post, action);
    if (result.kind === 'failed' && result.leftovers && !action.next) {
      const message = `its applications are removed, but the partition holds objects made by hand; the appliance says: ${result.message}; delete those there`;
      return [reject(post, action, message, { cause: 'leftovers' })];
    }
    if (result.kind === 'failed') return [reject(post, action, quoting(result.message), { cause: 'failed' })];
    const { state, stored } = post.lookUp(tenant);
    const noted: Verdict = [tenant, { kind: 'lockKeyRefused', version: versionOf(stored), jitter: post.jitter }];
    if ((state.lockKeyRefused?.count ?? 0) + 1 < LOCK_KEY_REFUSALS) return [noted];
    const message = 'another client keeps writing the tenant just before hubsync does; stop that client';
    return [noted, reject(post, action, message, { cause: 'invalid' })];
  });
}

/** AS3 refuses a whole request for one tenant's fault. This blames that tenant, or divides the batch to find it. */
export function judgeRefusal(post: Post, { message, suspect, missing }: Refusal): Verdict[] {
  const actions = post.batch.map(({ action }) => action);
  // A missing object explains the refusal for every tenant that names it, so the batch need not be divided.
  const lacking = actions.filter(
    ({ next, template }) => next && existingObjectsIn(template?.body).includes(missing ?? ''),
  );
  const culprit = actions.length === 1 ? actions[0] : (lacking.find(({ tenant }) => tenant === suspect) ?? lacking[0]);
  if (!culprit) return divide(post, { named: suspect });
  const rest = actions.filter((action) => action !== culprit && !lacking.includes(action));
  return [
    reject(post, culprit, quoting(message), { cause: 'invalid', missing: lacking[0] && missing }),
    ...suspectRest(rest),
  ];
}

/**
 * Judges a post that ended without a result. The first time, the likely cause is the network or a restart of AS3, so
 * the post is simply repeated.
 */
export function judgeSilence(post: Post, detail: string): Verdict[] {
  const { batch, sentAt, durationMs, jitter } = post;
  const actions = batch.map(({ action }) => action);
  const noted = actions.map(({ tenant }): Verdict => [tenant, { kind: 'noReply', sentAt, jitter }]);
  const cause = durationMs >= TARGET_REQUEST_MS ? 'hung' : post.afterAnswer ? 'noReply' : 'outage';
  const [first, second] = actions;
  if (first && !second && isToBlame(post, first, cause)) {
    const message = `its posts keep ending without a result (${detail}); see the appliance's restnoded log, or split the tenant`;
    return [...noted, reject(post, first, message, { cause, needs: [REPLY_TOPIC] })];
  }
  if (!second) return noted;
  const again = actions.some((action) => wentUnanswered(post.lookUp(action.tenant).state, action));
  return [...noted, ...(again || cause === 'hung' ? divide(post, { lostMs: durationMs }) : suspectAll(actions))];
}

function judgeLateScript(post: Post, action: Action): Verdict[] {
  const noted: Verdict = [
    action.tenant,
    { kind: 'noReply', sentAt: post.sentAt, jitter: post.jitter, stillRunning: true },
  ];
  if (!isToBlame(post, action, 'hung')) return [noted];
  const message = 'the outcome of its posts is unknown, as their scripts take longer than AS3 waits; split the tenant';
  return [noted, reject(post, action, message, { cause: 'hung', needs: [REPLY_TOPIC] })];
}

/** A tenant whose own posts keep going unanswered may be what crashes AS3 or makes it time out. */
function isToBlame(post: Post, action: Action, cause: Rejection['cause']): boolean {
  const silences = (post.lookUp(action.tenant).state.noReply?.count ?? 0) + 1;
  return earlierRejection(post, action) !== undefined || silences >= (cause === 'outage' ? SILENCES_IN_OUTAGE : 2);
}

/** Whether the last try of this action, or the tenant's last post of any kind, ended without a result. */
export function wentUnanswered(state: TenantState, action: Action): boolean {
  return state.noReply !== undefined || rejectionOf(state, subjectOf(action))?.needs.includes(REPLY_TOPIC) === true;
}

export function divide({ batch, fixedMs }: Post, clues: Pick<Clues, 'named' | 'lostMs'>): Verdict[] {
  const actions = batch.map(({ action }) => action);
  const groups = bisect(actions, { ...clues, fixedMs, dividedBefore: batch[0]?.isolation.kind === 'suspect' });
  return groups.flatMap((group) => suspectAll(group, clues.named));
}

/**
 * AS3 names only the first fault of a request, so the other tenants may have faults too, and are kept apart from new
 * work. Tenants that refer to no object on the device cannot be missing one, so they form a group of their own.
 */
export function suspectRest(actions: Action[]): Verdict[] {
  const refers = ({ template }: Action): boolean => existingObjectsIn(template?.body).length > 0;
  return [...suspectAll(actions.filter((action) => !refers(action))), ...suspectAll(actions.filter(refers))];
}

/** Puts these tenants in one group. A tenant is in one group at a time, so the first tenant's name identifies it. */
function suspectAll(actions: Action[], named?: string): Verdict[] {
  const group = actions[0]?.tenant ?? '';
  return actions.map(({ tenant }) => [tenant, { kind: 'suspected', group, named: tenant === named }]);
}

function earlierRejection({ lookUp }: Post, action: Action): Rejection | undefined {
  return rejectionOf(lookUp(action.tenant).state, subjectOf(action));
}

function reject(
  post: Post,
  action: Action,
  message: string,
  known: Pick<Rejection, 'cause'> & Partial<Rejection>,
): Verdict {
  const { appliance, jitter } = post;
  const { tenant } = action;
  const { stored, source } = post.lookUp(tenant);
  const rejection = {
    problem: { reason: 'Rejected', configMap: source, tenant, appliance, message } as const,
    needs: needsOf(action, stored?.body),
    ...known,
  };
  return [tenant, { kind: 'refused', action, rejection, jitter }];
}

function quoting(text: string): string {
  return `the appliance says: ${text}; correct the template, or create what it refers to`;
}
