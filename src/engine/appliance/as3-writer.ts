// The loop that talks to one appliance, one request at a time: read, post, save, and back off when it fails.
import { buildRequest, chooseBatch, persists, type Queued } from '../../core/batch/batch.ts';
import type { Action } from '../../core/plan/plan.ts';
import type { Problem } from '../../core/problem.ts';
import { wantsSave } from '../../core/template/template.ts';
import { Signal, backoffMs, sleep } from '../../util/time.ts';
import type { Reconciler, LaneContext } from './reconciler.ts';
import { Outcomes } from './outcomes.ts';
import { ApplianceFault, type Leadership, type LoadBalancer } from '../ports.ts';
import { Saver } from './saver.ts';
import { PartitionScanner } from './partitions.ts';

export interface DeliveryOptions {
  /** Infinity turns periodic reads off. */
  verifyIntervalMs: number;
  postDelayMs: number;
}

/** A longer request keeps urgent changes waiting; a shorter one spends more of its time on AS3's fixed costs. */
const TARGET_REQUEST_MS = 10_000;
const FIRST_BATCH = 10;
const MAX_BATCH = 100;
/** A predecessor's last post may land after the first read, so the second comes early, and then twice as late. */
const FIRST_VERIFY_MS = 8000;
/** Other writers hold AS3's lock now and then; that is worth a word only when it lasts. */
const QUIET_BUSY_REPLIES = 5;

export class As3Writer {
  readonly balancer: LoadBalancer;
  readonly lane: Reconciler;
  readonly saver: Saver;
  readonly wakeUp = new Signal();
  /** Why the appliance does not answer. */
  outage: Problem | undefined;
  /** Since when the appliance has owed an answer. */
  silentSince: number | undefined;
  /** The leadership term in which the stored copy was last read. */
  readInTerm: number | undefined;
  readonly #context: LaneContext & { options: DeliveryOptions; leadership: Leadership };
  readonly #outcomes: Outcomes;
  readonly #surveyor: PartitionScanner;
  #schemaVersion: string | undefined;
  #readAt = 0;
  #verifyMs = FIRST_VERIFY_MS;
  #postAt = 0;
  #posts = 0;
  /** Whether the last post ended without a result. */
  #unanswered = false;
  #batchSize = FIRST_BATCH;

  constructor(
    balancer: LoadBalancer,
    lane: Reconciler,
    context: LaneContext & { options: DeliveryOptions; leadership: Leadership },
  ) {
    this.balancer = balancer;
    this.lane = lane;
    this.saver = new Saver(balancer, context.problems);
    this.#context = context;
    this.#surveyor = new PartitionScanner(balancer, lane);
    this.#outcomes = new Outcomes(lane, balancer.name);
  }

  /** Ends after the request under way, once `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        const idleMs = await this.#turn(signal);
        failures = 0;
        if (!this.#unanswered) this.silentSince = undefined;
        this.#setOutage(undefined);
        if (idleMs > 0) await this.wakeUp.wait(signal, idleMs);
      } catch (error) {
        if (!(error instanceof ApplianceFault)) throw error;
        failures++;
        // Whatever went wrong, someone else may have written meanwhile, or the appliance may have restarted.
        this.#readAt = 0;
        this.#schemaVersion = undefined;
        const reason = error.kind === 'login' ? 'LoginRejected' : 'ApplianceUnavailable';
        const problem = { reason, appliance: this.balancer.name, message: error.message } as const;
        if (error.kind !== 'busy' || failures > QUIET_BUSY_REPLIES) this.#setOutage(problem);
        // A rejected login is not repeated for much longer, but new credentials are looked for often.
        await sleep(backoffMs(failures, 250, error.kind === 'login' ? 5000 : 30_000), signal);
      }
    }
  }

  /** Reads the stored copy, and looks again at partitions that were found outside it. */
  async read(): Promise<void> {
    const { balancer, lane } = this;
    const { leadership, options } = this.#context;
    const term = leadership.term();
    this.silentSince ??= performance.now();
    this.#schemaVersion ??= await balancer.schemaVersion();
    const tenants = await balancer.read();
    if (term === undefined || term !== this.readInTerm) lane.forget();
    if (term !== this.readInTerm) {
      lane.planned = false;
      this.#verifyMs = FIRST_VERIFY_MS;
      if (term !== undefined) {
        this.saver.inherit(() => [...lane.memories()].some(({ accepted }) => accepted && wantsSave(accepted)));
      }
    }
    lane.inventory.replace(tenants);
    lane.leading = term !== undefined;
    await this.#surveyor.survey();
    this.readInTerm = term;
    const { verifyIntervalMs } = options;
    const verifyInMs = verifyIntervalMs < Infinity ? Math.min(this.#verifyMs, verifyIntervalMs) : Infinity;
    this.#readAt = Math.min(performance.now() + verifyInMs, this.#surveyor.retryAt);
    this.#verifyMs *= 2;
  }

  /** Returns whether a new tenant turned out to have a partition, which calls for new plans. */
  async findPartitions(batch: Queued[]): Promise<boolean> {
    const found = await this.#surveyor.find(batch.map(({ action }) => action.tenant));
    // Another AS3 client may have created it since the last read.
    if (found) await this.read();
    return found;
  }

  /** Returns how long there is nothing to do. */
  async #turn(signal: AbortSignal): Promise<number> {
    const { leadership } = this.#context;
    if (performance.now() >= this.#readAt || leadership.term() !== this.readInTerm) await this.read();
    await this.lane.flush();
    const mayWrite = (): boolean =>
      !signal.aborted && this.readInTerm !== undefined && leadership.term() === this.readInTerm;
    if (!mayWrite()) return this.#readAt - performance.now();

    if (performance.now() >= this.saver.dueAt) await this.saver.save();
    const queue = this.lane.queued();
    if (queue.length === 0 || performance.now() < this.#postAt) {
      return Math.min(this.#readAt, this.saver.dueAt, queue.length > 0 ? this.#postAt : Infinity) - performance.now();
    }
    const batch = chooseBatch(queue, { most: this.#batchSize, oldestLeads: this.#posts % 3 === 2 });
    this.silentSince ??= performance.now();
    for (const { action } of batch) this.lane.inFlight.add(action.tenant);
    try {
      if (!(await this.findPartitions(batch)) && mayWrite()) {
        await this.#post(batch, mayWrite);
        if (!this.#unanswered) await this.#surveyor.settleDoubts([...this.lane.inFlight]);
      }
    } finally {
      for (const tenant of this.lane.inFlight) this.lane.touch(tenant);
      this.lane.inFlight.clear();
    }
    return 0;
  }

  async #post(batch: Queued[], mayWrite: () => boolean): Promise<void> {
    const { balancer, lane, saver } = this;
    const { reporter, options } = this.#context;
    const actions = batch.map(({ action }) => action);
    // A half-applied tenant may have been saved since, and a reboot would bring that back unseen.
    const repairs = ({ tenant, template }: Action): boolean =>
      lane.inventory.outcomeUnknown.has(tenant) && wantsSave(template);
    const persist = !saver.failing && actions.some((action) => persists(action) || repairs(action));
    const request = buildRequest(batch, this.#schemaVersion, persist);
    for (const { tenant, template } of actions) {
      const memory = lane.memory(tenant);
      if (memory) memory.attempted = template;
    }
    const unsaved = actions.some(({ template }) => wantsSave(template));
    const startedAt = performance.now();
    const report = { appliance: balancer.name, actions };
    this.#posts++;
    try {
      const result = await balancer.post(request, mayWrite);
      const durationMs = performance.now() - startedAt;
      this.#unanswered = false;
      const { reread, ...recorded } = this.#outcomes.record(batch, result);
      reporter.posted({ ...report, ...recorded, durationMs });
      if (reread) this.#readAt = 0;
      if (result.kind === 'unsaved') saver.failed(result.message);
      if (result.kind !== 'results') return;
      if (persist) saver.saved();
      else if (unsaved) saver.changed();
      this.#measure(batch.length, durationMs, result.workMs);
    } catch (error) {
      if (!(error instanceof ApplianceFault)) throw error;
      const durationMs = performance.now() - startedAt;
      reporter.posted({ ...report, outcome: 'failed', detail: error.message, durationMs, latenciesMs: [] });
      if (error.kind !== 'unknown') throw error;
      if (unsaved) saver.changed();
      this.#unanswered = true;
      this.#readAt = 0;
      if (!this.#outcomes.recordSilence(batch, error.message, durationMs)) throw error;
    } finally {
      this.#postAt = performance.now() + options.postDelayMs;
    }
  }

  /** Where the fixed cost of a request is high, tenants get as much time again, or batches would shrink to one. */
  #measure(tenants: number, durationMs: number, workMs = durationMs): void {
    const fixedMs = Math.max(0, durationMs - workMs);
    const budgetMs = Math.max(TARGET_REQUEST_MS - fixedMs, fixedMs);
    this.#batchSize = Math.max(1, Math.min(MAX_BATCH, Math.round(budgetMs / (Math.max(workMs, 1) / tenants))));
    this.lane.debounce.replyMs = durationMs;
  }

  #setOutage(problem: Problem | undefined): void {
    if (problem ?? this.outage) this.#context.problems.set(this, [problem]);
    this.outage = problem;
  }
}
