// Chooses the next batch for one appliance, and posts it.
import type { Queued } from '../../core/batch/batch.ts';
import { isCatchUp } from '../../core/batch/catch-up.ts';
import { buildRequest } from '../../core/batch/request.ts';
import { Scheduler, type Choice } from '../../core/batch/scheduler.ts';
import { sleep } from '../../util/time.ts';
import { ApplianceFault, type LoadBalancer, type Reporter } from '../ports.ts';
import { backlogOf } from './backlog.ts';
import { PostResults, type Written } from './post-results.ts';
import type { Reconciler } from './reconciler.ts';
import type { Saver } from './saver.ts';

export interface WriterContext {
  reporter: Reporter;
  options: { postDelayMs: number };
}

export interface Permit {
  schemaVersion: string | undefined;
  mayWrite: () => boolean;
}

/** How often a post that has probably hung checks whether other work is waiting behind it. */
const PATIENCE_POLL_MS = 500;

export class As3Writer {
  readonly #balancer: LoadBalancer;
  readonly #reconciler: Reconciler;
  readonly #saver: Saver;
  readonly #postDelayMs: number;
  readonly #scheduler = new Scheduler();
  readonly #results: PostResults;
  #notBefore = 0;
  #isPosting = false;

  constructor(balancer: LoadBalancer, reconciler: Reconciler, saver: Saver, { reporter, options }: WriterContext) {
    this.#balancer = balancer;
    this.#reconciler = reconciler;
    this.#saver = saver;
    this.#postDelayMs = options.postDelayMs;
    this.#results = new PostResults(reconciler, this.#scheduler, saver, reporter);
  }

  get outage(): string | undefined {
    return this.#results.outage;
  }

  get isPosting(): boolean {
    return this.#isPosting;
  }

  next(): Choice {
    const waitUntil = Math.max(this.#notBefore, this.#results.retryAt);
    if (performance.now() < waitUntil) return { waitUntil };
    const { costs, direct } = this.#reconciler.knowledge;
    this.#scheduler.heldUp(direct.turnedAwayAt);
    return this.#scheduler.next(backlogOf(this.#reconciler), costs.capacity, performance.now());
  }

  /** Throws an ApplianceFault if the trouble is the whole appliance's. */
  async write(batch: Queued[], { schemaVersion, mayWrite }: Permit): Promise<Written> {
    const { states } = this.#reconciler.knowledge;
    const patienceMs = this.#patienceMs(batch);
    const persist = this.#savesInPost(batch, patienceMs);
    const request = buildRequest(batch, schemaVersion, persist);
    for (const { action } of batch) states.dispatch(action.tenant, { kind: 'sent', action });
    const [sentAt, giveUp, ended] = [performance.now(), new AbortController(), new AbortController()];
    if (patienceMs < Infinity) void this.#giveUpWhenInTheWay(patienceMs, giveUp, ended.signal);
    this.#isPosting = true;
    const reply = await this.#balancer.post(request, { mayWrite, giveUp: giveUp.signal }).catch(asFault);
    this.#isPosting = false;
    if (patienceMs < Infinity) ended.abort();
    this.#notBefore = performance.now() + this.#postDelayMs;
    return this.#results.take({ batch, sentAt, persist }, reply);
  }

  /**
   * How long to wait for a reply before giving way to other work. The wait is limited only for a post that may hang, so
   * that other tenants do not sit through a second timeout.
   */
  #patienceMs(batch: Queued[]): number {
    const { costs } = this.#reconciler.knowledge;
    return this.#results.mayHang(batch) ? costs.patienceMs(batch.map(({ costMs }) => costMs)) : Infinity;
  }

  async #giveUpWhenInTheWay(patienceMs: number, giveUp: AbortController, ended: AbortSignal): Promise<void> {
    await sleep(patienceMs, ended);
    const isAwaited = (): boolean =>
      this.#reconciler.hasDirectWork() ||
      backlogOf(this.#reconciler).some((queued) => queued.isolation.kind !== 'quarantined' && !isCatchUp(queued));
    while (!ended.aborted && !isAwaited()) await sleep(PATIENCE_POLL_MS, ended);
    if (!ended.aborted) giveUp.abort();
  }

  /**
   * Whether the post should save the configuration itself. The reply then comes only after the save, so a post that
   * other work waits for leaves the save to the `Saver`.
   */
  #savesInPost(batch: Queued[], patienceMs: number): boolean {
    const { states, observed } = this.#reconciler.knowledge;
    const awaited = batch.some(({ action }) => states.isAwaited(action, observed.get(action.tenant)));
    return this.#saver.isQuick && patienceMs === Infinity && !awaited && batch.some(({ action }) => action.persist);
  }
}

function asFault(error: unknown): ApplianceFault {
  if (error instanceof ApplianceFault) return error;
  throw error;
}
