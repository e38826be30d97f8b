// Takes in what has come of each post to one appliance: for its tenants, the scheduler, the saver and the log.
import type { Queued } from '../../core/batch/batch.ts';
import { LONGEST_POST_MS, TARGET_REQUEST_MS, type Timing } from '../../core/batch/costs.ts';
import {
  divide,
  judgeRefusal,
  judgeResults,
  judgeSilence,
  suspectRest,
  wentUnanswered,
  type Post,
  type PostResult,
  type Refusal,
  type Verdict,
} from '../../core/batch/outcome.ts';
import type { Ending, Scheduler } from '../../core/batch/scheduler.ts';
import { changesWithEveryPost } from '../../core/direct/plan.ts';
import type { Action } from '../../core/plan/plan.ts';
import { wantsSave } from '../../core/template/template.ts';
import { backoffMs } from '../../util/time.ts';
import { ApplianceFault, type PostReport, type Reporter } from '../ports.ts';
import type { Reconciler } from './reconciler.ts';
import type { Saver } from './saver.ts';

/** How a post ended. After `unanswered` or `failed`, AS3's stored copy must be read again. */
export type Written = 'applied' | 'refused' | 'failed' | 'unanswered';

export interface Sent {
  batch: Queued[];
  sentAt: number;
  /** Whether the post was to save the configuration itself. */
  persist: boolean;
}

/** For this long after a post has hung, any other is expected to hang too. */
const WARY_MS = 600_000;
const STILL_RUNNING_RETRY_MS = [500, 5000] as const;

export class PostResults {
  readonly #reconciler: Reconciler;
  readonly #scheduler: Scheduler;
  readonly #saver: Saver;
  readonly #reporter: Reporter;
  #retryAt = 0;
  #waryUntil = 0;
  /** The last post, if it ended without a result, and how many posts AS3 has since turned away as busy. */
  #unanswered: { post: Post; busyReplies: number; outage: string | undefined } | undefined;

  constructor(reconciler: Reconciler, scheduler: Scheduler, saver: Saver, reporter: Reporter) {
    this.#reconciler = reconciler;
    this.#scheduler = scheduler;
    this.#saver = saver;
    this.#reporter = reporter;
  }

  /** Why the appliance takes no posts, if they keep failing at once and no tenant has been found to be the cause. */
  get outage(): string | undefined {
    const outage = this.#unanswered?.outage;
    // Only a post can show that the outage has ended, so none is reported while there is nothing to post.
    return outage !== undefined && this.#reconciler.pending().length > 0 ? outage : undefined;
  }

  /** When to post again, after AS3 was still busy with an earlier post of ours. */
  get retryAt(): number {
    return this.#retryAt;
  }

  /** Whether a post has hung lately, or one of these tenants has gone unanswered. */
  mayHang(batch: Queued[]): boolean {
    return performance.now() < this.#waryUntil || batch.some(this.#wentUnanswered);
  }

  /** Throws the fault again if the trouble is the whole appliance's. */
  take({ batch, sentAt, persist }: Sent, reply: PostResult | ApplianceFault): Written {
    const post = this.#postOf(batch, sentAt);
    if (!(reply instanceof ApplianceFault)) return this.#answered(post, reply, persist);
    this.#report(post, { outcome: 'failed', detail: reply.message });
    if (reply.kind === 'unknown') this.#silent(post, reply.message);
    else if (reply.kind !== 'busy' || !this.#stillRunning()) throw reply;
    return 'unanswered';
  }

  readonly #wentUnanswered = ({ action }: Queued): boolean =>
    wentUnanswered(this.#reconciler.knowledge.states.get(action.tenant), action);

  #answered(post: Post, result: PostResult, persisted: boolean): Written {
    const { states } = this.#reconciler.knowledge;
    this.#unanswered = undefined;
    for (const { tenant } of post.batch.map(({ action }) => action)) {
      const isUnknown = result.kind === 'results' && result.tenants.get(tenant)?.kind === 'unknown';
      if (!isUnknown) states.dispatch(tenant, { kind: 'answered' });
    }
    if (result.kind === 'results') return this.#processed(post, result, persisted);
    this.#report(post, { outcome: result.kind === 'refused' ? 'rejected' : 'partial', detail: result.message });
    this.#ended(post, { overran: post.durationMs >= TARGET_REQUEST_MS, failedMs: post.durationMs });
    if (result.kind === 'refused') return this.#refused(post, result);
    this.#saver.failed(result.message);
    // This reply hides the tenants' results. A creation may have left a partition that the stored copy will not show.
    const created = post.batch.filter(({ action }) => action.verb === 'create');
    for (const { action } of created) states.dispatch(action.tenant, { kind: 'membersUnknown' });
    return 'failed';
  }

  #processed(post: Post, { tenants, runTimes }: Extract<PostResult, { kind: 'results' }>, persisted: boolean): Written {
    const pace = this.#measure(post, { durationMs: post.durationMs, runTimes, saved: persisted });
    if (!persisted) this.#unsaved(post.batch);
    this.#dispatch(judgeResults(post, tenants));
    const failed: string[] = [];
    const applied: Action[] = [];
    const latenciesMs: number[] = [];
    for (const { action, since } of post.batch) {
      const result = tenants.get(action.tenant);
      if (result?.kind === 'applied') {
        this.#reconciler.confirm(action, result.lockKey);
        applied.push(action);
        if (action.priority === 'catchUp') this.#caughtUp(action, result.changed);
        else latenciesMs.push(performance.now() - since);
      } else {
        failed.push(`${action.tenant} ${result?.kind === 'lockKeyRefused' ? 'outdated' : (result?.kind ?? 'failed')}`);
      }
    }
    const outcome = failed.length === 0 ? 'applied' : failed.length < post.batch.length ? 'partial' : 'rejected';
    this.#report(post, { outcome, detail: failed.join(', ') || undefined, applied, latenciesMs });
    this.#ended(post, { ...pace, failedMs: failed.length > 0 ? post.durationMs : undefined });
    return failed.length > 0 ? 'failed' : 'applied';
  }

  #caughtUp({ tenant, template, next }: Action, changed: boolean): void {
    if (changed && template && next && changesWithEveryPost(template, next.body)) return;
    this.#reconciler.knowledge.direct.caughtUp(tenant, changed);
    // Planning again reports it if the tenant has now gone back to posts.
    if (changed) this.#reconciler.enqueue(tenant);
  }

  /**
   * Learns what each tenant costs. Time that no tenant accounts for is put down to the save, if there was one.
   * Otherwise it makes every tenant of the post a suspect.
   */
  #measure(post: Post, timing: Timing): Pick<Ending, 'overran' | 'slow'> {
    const { states, costs } = this.#reconciler.knowledge;
    const { costs: own, unexplainedMs } = costs.record(timing);
    for (const [tenant, costMs] of own) states.dispatch(tenant, { kind: 'measured', costMs });
    const unexplained = unexplainedMs >= TARGET_REQUEST_MS;
    if (timing.saved) this.#saver.saved(unexplainedMs);
    else if (unexplained) this.#dispatch(divide(post, { lostMs: unexplainedMs }));
    // One long request may be a passing hiccup of the appliance. So a healthy tenant is charged only if AS3's own
    // timing shows it to be slow, while a suspect or quarantined tenant is charged by the measured time.
    const proof = post.batch[0]?.isolation.kind === 'healthy' ? timing.runTimes : own;
    const slow = [...proof].flatMap(([tenant, ms = 0]) =>
      costs.isSlow(ms) ? [{ tenant, ms: ms + costs.fixedMs }] : [],
    );
    return {
      overran: unexplained || [...own.values()].some((ms) => costs.isSlow(ms)),
      // If most of a batch was slow, the appliance is the likely cause, and no tenant is charged.
      slow: slow.length > Math.max(1, proof.size / 2) ? [] : slow,
    };
  }

  #refused(post: Post, refusal: Refusal): Written {
    const { nodes, states } = this.#reconciler.knowledge;
    // AS3 names an address as it is written, without the tenant's route domain, so a member matches by either form.
    const named = post.batch
      .flatMap(({ action }) => action.change.added)
      .flatMap(({ node, item }) => (node !== undefined && [node, item].includes(refusal.node) ? [node] : []));
    // The node is left out from now on, and a read may show who has it.
    if ([...new Set(named)].filter((node) => nodes.refuse(node)).length > 0) {
      this.#dispatch(suspectRest(post.batch.map(({ action }) => action)));
      return 'failed';
    }
    this.#dispatch(judgeRefusal(post, refusal));
    // Other pending tenants that name the missing object are planned again, so that they report it too.
    for (const { tenant, plan } of refusal.missing === undefined ? [] : this.#reconciler.pending()) {
      if (plan.state !== 'rejected' && states.missingObjectOf(plan.action?.template)) this.#reconciler.enqueue(tenant);
    }
    return 'refused';
  }

  #silent(post: Post, cause: string): void {
    const patienceMs = this.#reconciler.knowledge.costs.patienceMs(post.batch.map(({ costMs }) => costMs));
    if (post.durationMs >= TARGET_REQUEST_MS && !post.batch.some(this.#wentUnanswered)) {
      this.#waryUntil = performance.now() + WARY_MS;
    }
    const verdicts = judgeSilence(post, cause);
    const blamed = verdicts.some(([, { kind }]) => kind === 'refused');
    const isOutage = !blamed && !post.afterAnswer && post.durationMs < TARGET_REQUEST_MS;
    this.#unanswered = { post, busyReplies: 0, outage: isOutage ? cause : undefined };
    this.#unsaved(post.batch, false);
    this.#dispatch(verdicts);
    // The tenant is charged `patienceMs` at most, since its next try will give way to other work after that long.
    this.#ended(post, {
      overran: post.durationMs >= TARGET_REQUEST_MS,
      failedMs: Math.min(post.durationMs, patienceMs),
    });
  }

  /**
   * Returns whether AS3 is busy because it is still working on our last post. That post is then charged for the time.
   */
  #stillRunning(): boolean {
    if (!this.#unanswered) return false;
    const { post } = this.#unanswered;
    const now = performance.now();
    const durationMs = now - post.sentAt;
    if (durationMs > post.durationMs + LONGEST_POST_MS) return false;
    const [only, other] = post.batch;
    if (only && !other) this.#dispatch([[only.action.tenant, { kind: 'measured', costMs: durationMs }]]);
    this.#ended({ ...post, durationMs }, { overran: true, failedMs: durationMs });
    this.#retryAt = now + backoffMs(++this.#unanswered.busyReplies, ...STILL_RUNNING_RETRY_MS);
    return true;
  }

  #unsaved(batch: Queued[], confirmed = true): void {
    if (!batch.some(({ action }) => wantsSave(action.template))) return;
    this.#saver.changed(confirmed && batch.some(({ action }) => action.persist));
  }

  #ended({ batch, durationMs }: Post, how: Pick<Ending, 'overran' | 'failedMs' | 'slow'>): void {
    this.#scheduler.ended(batch, { ...how, durationMs, endedAt: performance.now() });
  }

  #postOf(batch: Queued[], sentAt: number): Post {
    const { name, states, observed, costs } = this.#reconciler.knowledge;
    const lookUp: Post['lookUp'] = (tenant) => ({
      state: states.get(tenant),
      stored: observed.get(tenant),
      source: this.#reconciler.get(tenant)?.source,
    });
    const durationMs = performance.now() - sentAt;
    return {
      appliance: name,
      batch,
      sentAt,
      durationMs,
      fixedMs: costs.fixedMs,
      afterAnswer: !this.#unanswered,
      jitter: Math.random(),
      lookUp,
    };
  }

  #dispatch(verdicts: Verdict[]): void {
    for (const [tenant, event] of verdicts) this.#reconciler.knowledge.states.dispatch(tenant, event);
  }

  #report({ appliance, batch, durationMs }: Post, how: Pick<PostReport, 'outcome'> & Partial<PostReport>): void {
    const actions = batch.map(({ action }) => action);
    this.#reporter.posted({ appliance, actions, durationMs, applied: [], latenciesMs: [], ...how });
  }
}
