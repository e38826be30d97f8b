// The loop that talks to one appliance, one post at a time: read, post, save, and back off when the appliance fails.
import { isDeepStrictEqual } from 'node:util';
import type { Queued } from '../../core/batch/batch.ts';
import type { Note, Problem } from '../../core/problem.ts';
import { wantsSave } from '../../core/template/template.ts';
import { AT_ONCE, backoffMs, Signal, sleep, within } from '../../util/time.ts';
import { NetworkWriter, type Network, type NetworkHost } from '../network/writer.ts';
import { ApplianceFault, type Leadership, type LoadBalancer } from '../ports.ts';
import type { GateView } from '../readiness-gate.ts';
import type { StatusWriter } from '../status-writer.ts';
import { As3Writer, type WriterContext } from './as3-writer.ts';
import { Details } from './details.ts';
import { DirectLane } from './direct-lane.ts';
import { createGateView } from './gate-view.ts';
import { HealthPoller } from './health-poller.ts';
import { LiveReader, LOOK_MS } from './live-reader.ts';
import { Predecessor } from './predecessor.ts';
import { ReadAccess } from './read-access.ts';
import { Reconciler, type ReconcilerContext } from './reconciler.ts';
import { Saver } from './saver.ts';
import { Standings } from './standings.ts';
import { StoredReader } from './stored-reader.ts';

export interface ControllerOptions {
  /** Infinity turns periodic reads off. */
  verifyIntervalMs: number;
  postDelayMs: number;
}

export type ControllerContext = Omit<ReconcilerContext, 'ways'> &
  WriterContext & {
    options: ControllerOptions;
    leadership: Leadership;
    network: Network | undefined;
    statuses: StatusWriter;
  };

/** `term` is the leadership term in which the stored copy was last read. Posts leave only while that term lasts. */
export type Phase =
  | { kind: 'unread'; term?: undefined }
  | { kind: 'standby'; term?: undefined }
  | { kind: 'leading'; term: number }
  | { kind: 'down'; term: number | undefined; problem: Problem };

/** Other clients hold AS3's lock now and then, so a busy AS3 is reported only after this many replies in a row. */
const QUIET_BUSY_REPLIES = 5;

export class Controller {
  readonly name: string;
  readonly balancer: LoadBalancer;
  readonly reconciler: Reconciler;
  readonly saver: Saver;
  readonly liveReader: LiveReader;
  readonly details: Details;
  readonly standings: Standings;
  readonly gateView: GateView;
  /** Undefined unless the agent keeps routes or a tunnel. */
  readonly network: NetworkWriter | undefined;
  readonly #context: ControllerContext;
  readonly #access: ReadAccess;
  readonly #stored: StoredReader;
  readonly #predecessor: Predecessor;
  readonly #health: HealthPoller;
  readonly #writer: As3Writer;
  readonly #lane: DirectLane;
  readonly #wakeUp = new Signal();
  #phase: Phase = { kind: 'unread' };
  /** Since when the appliance has owed an answer, and to what. A read that works does not end the silence of a post. */
  #silence: { since: number; endsWith: 'read' | 'post' } | undefined;

  constructor(balancer: LoadBalancer, context: ControllerContext, onPlanned: () => void) {
    const wake = (): void => {
      this.#lane.wake();
      this.#wakeUp.notify();
      this.liveReader.wake();
      onPlanned();
    };
    this.name = balancer.name;
    this.balancer = balancer;
    this.#context = context;
    const isLeading = (): boolean => this.#phase.term !== undefined;
    this.network = this.#networkWriter();
    this.reconciler = new Reconciler(
      balancer,
      { ...context, ways: this.network?.ways },
      {
        isLeading,
        onPlanned: wake,
        onOutcome: (tenant) => context.statuses.changed(this.standings.update(tenant)),
      },
    );
    this.standings = new Standings(context.hub, this.reconciler, () => this.#obstacle());
    this.saver = new Saver(balancer, context.problems, wake);
    this.#writer = new As3Writer(balancer, this.reconciler, this.saver, context);
    const { device } = balancer;
    const { reconciler } = this;
    const access = (this.#access = new ReadAccess(balancer.name, context.problems));
    this.#predecessor = new Predecessor(balancer, access, reconciler);
    this.#stored = new StoredReader(balancer, access, reconciler.knowledge.observed, context.options.verifyIntervalMs);
    const term = (): number | undefined => (this.#phase.kind === 'leading' ? this.#phase.term : undefined);
    this.liveReader = new LiveReader({
      device,
      access,
      reconciler,
      intervalMs: context.options.verifyIntervalMs,
      term,
    });
    this.#health = new HealthPoller(device, access, {
      onReading: onPlanned,
      onDeviation: (tenant) => this.liveReader.request(tenant, LOOK_MS),
    });
    this.#lane = new DirectLane({
      balancer,
      reconciler,
      liveReader: this.liveReader,
      saver: this.saver,
      reporter: context.reporter,
      term: () => this.#term(),
      isDown: () => this.#phase.kind === 'down',
      isPosting: () => this.#writer.isPosting,
      onWritten: () => this.#stored.wroteDirectly(),
      // The read that follows writes also shows whether the appliance has gone silent, which the gate must know.
      onHang: () => {
        this.#stored.wroteDirectly();
        this.#wakeUp.notify();
      },
    });
    this.gateView = createGateView(reconciler, this.#health, {
      hasRead: () => this.#term() !== undefined && !this.#predecessor.isPosting,
      silentSince: () => this.#silence?.since,
    });
    this.details = new Details(device, reconciler);
    context.leadership.onChange(wake);
  }

  get phase(): Phase {
    return this.#phase;
  }

  /** Ends after the request under way, once `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.race([
      Promise.all([this.#loop(signal), this.#lane.run(signal), this.network?.run(signal)]),
      ...[this.liveReader, this.#health].map((reader) => reader.run(signal).then(never)),
    ]);
  }

  /** The present term, if this process leads and has read the appliance in it. */
  #term(): number | undefined {
    return this.#phase.term === this.#context.leadership.term() ? this.#phase.term : undefined;
  }

  /** Why the plans for this appliance may not be true of the device, if there is a reason. */
  #obstacle(): Note | undefined {
    if (this.#phase.kind === 'down') return this.#phase.problem;
    if (this.#term() === undefined) return { reason: 'NotSynced', message: 'it has not been read yet' };
    const message = 'AS3 is still working on a post from before this leader took over';
    return this.#predecessor.isPosting ? { reason: 'NotSynced', message } : undefined;
  }

  #networkWriter(): NetworkWriter | undefined {
    const { network } = this.#context;
    const host: NetworkHost = {
      name: this.name,
      device: this.balancer.network,
      knowledge: () => this.reconciler.knowledge,
      knowsTenants: () =>
        this.#phase.kind === 'leading' && this.#term() !== undefined && this.reconciler.knowsAllTenants(),
      enqueue: (tenant) => this.reconciler.enqueue(tenant),
      written: () => {
        this.saver.changed(false);
        this.#wakeUp.notify();
      },
    };
    return network && new NetworkWriter(host, { ...this.#context, network });
  }

  async #loop(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        const nextAt = await this.#turn(signal);
        failures = 0;
        this.#silence = undefined;
        const { outage } = this.#writer;
        if (outage !== undefined && this.#phase.term !== undefined) this.#enterDown('ApplianceUnavailable', outage);
        else this.#enter(phaseIn(this.#phase.term));
        if (nextAt > performance.now()) await this.#wakeUp.wait(signal, nextAt - performance.now());
      } catch (error) {
        if (!(error instanceof ApplianceFault)) throw error;
        this.#failed(error, ++failures);
        // The session has its own, longer pause for a rejected login. This loop comes round often, to pick up new
        // credentials.
        await sleep(backoffMs(failures, 250, error.kind === 'login' ? 5000 : 30_000), signal);
      }
    }
  }

  /** Reads the stored copy, and looks again at partitions that were found outside it. */
  async read(): Promise<void> {
    const { reconciler } = this;
    const { partitions, states } = reconciler.knowledge;
    const term = this.#context.leadership.term();
    const newTerm = term !== this.#phase.term;
    const earlier = this.#silence;
    this.#silence = { since: earlier?.since ?? performance.now(), endsWith: 'read' };
    const wasRead = await this.#stored.read({ newTerm });
    this.#silence = earlier?.endsWith === 'post' ? earlier : undefined;
    if (newTerm || (term === undefined && wasRead)) reconciler.termChanged();
    if (newTerm && term !== undefined) {
      const anyWantsSave = (): boolean =>
        [...states.entries()].some(([, { accepted }]) => accepted && wantsSave(accepted));
      this.saver.inherit(() => this.network !== undefined || anyWantsSave());
    }
    // An appliance that reads may still refuse posts, so it stays down until the whole turn has gone well.
    this.#enter(this.#phase.kind === 'down' ? { ...this.#phase, term } : phaseIn(term));
    await partitions.scan();
    this.#stored.scheduleNext(partitions.retryAt);
  }

  /**
   * Returns whether a partition turns out to exist for one of these tenants that is new. It must then be planned again.
   */
  async findPartitions(tenants: string[]): Promise<boolean> {
    const { observed, states, partitions } = this.reconciler.knowledge;
    // Tenants whose creation was cut short are skipped. There was no partition before that attempt, so any that exists
    // now is ours.
    const found = await partitions.find(
      tenants.filter((name) => !observed.get(name) && !states.get(name).outcomeUnknown),
    );
    // Another AS3 client may have created the partition since the last read.
    if (found) await this.read();
    return found;
  }

  /** Does the next thing that is due, and returns when there will be more. */
  async #turn(signal: AbortSignal): Promise<number> {
    const { leadership } = this.#context;
    if (performance.now() >= this.#stored.dueAt || leadership.term() !== this.#phase.term) {
      await this.#readAfterPredecessor();
    }
    const { term } = this.#phase;
    const mayWrite = (): boolean => !signal.aborted && term !== undefined && leadership.term() === term;
    if (mayWrite()) await this.saver.saveIfDue();
    await this.reconciler.flush();
    if (!mayWrite()) return this.#stored.dueAt;
    if (this.network) await this.network.catchUp();

    const { posting, waitUntil } = await this.#lane.giveWay(async () => {
      await this.reconciler.flush();
      const choice = this.#writer.next();
      if ('waitUntil' in choice) return { waitUntil: Math.min(this.#stored.dueAt, this.saver.dueAt, choice.waitUntil) };
      return { waitUntil: AT_ONCE, posting: this.#post(choice.batch, mayWrite) };
    }, signal);
    await posting;
    return waitUntil;
  }

  async #readAfterPredecessor({ hasApplied = false } = {}): Promise<void> {
    const term = this.#context.leadership.term();
    const newTerm = term !== this.#phase.term;
    const conclude = term === undefined ? undefined : await this.#predecessor.ask({ newTerm, hasApplied });
    await this.read();
    if (!conclude || term !== this.#phase.term) return;
    await conclude();
    this.#stored.dueBy(this.#predecessor.dueAt);
    this.#context.statuses.wake();
  }

  async #post(batch: Queued[], mayWrite: () => boolean): Promise<void> {
    const tenants = batch.map(({ action }) => action.tenant);
    this.#silence ??= { since: performance.now(), endsWith: 'post' };
    await this.reconciler.whileWriting(tenants, async () => {
      const isAsPlanned = this.liveReader.remember(tenants);
      if (await this.findPartitions(tenants)) return;
      await Promise.all([this.liveReader.look(tenants), within(LOOK_MS, this.#health.catchUp())]);
      // Only tenants that are still as they were planned are posted, and the others are planned again from what the
      // device has.
      const sound = batch.filter(({ action }) => isAsPlanned(action.tenant) && !this.reconciler.isCalledOff(action));
      if (sound.length === 0 || !mayWrite()) return;
      const written = await this.#writer.write(sound, { schemaVersion: this.#stored.schemaVersion, mayWrite });
      if (written !== 'unanswered') this.#silence = undefined;
      if (written === 'failed' || written === 'unanswered') this.#stored.doubt();
      for (const tenant of tenants) this.liveReader.written(tenant);
      if (written === 'failed' || written === 'refused') await this.#lookForLeftovers(tenants);
      if (written === 'applied' && this.#predecessor.isAwaited) {
        await this.#readAfterPredecessor({ hasApplied: true });
      }
    });
  }

  /**
   * Checks whether an earlier, interrupted attempt to create these tenants left a partition. AS3 has just answered, so
   * that attempt is over.
   */
  async #lookForLeftovers(tenants: string[]): Promise<void> {
    const { observed, states } = this.reconciler.knowledge;
    const unsure = tenants.filter((tenant) => states.get(tenant).outcomeUnknown && !observed.get(tenant));
    const partitions = unsure.length > 0 ? await this.balancer.partitions() : undefined;
    for (const tenant of unsure) if (!partitions?.has(tenant)) states.dispatch(tenant, { kind: 'partitionAbsent' });
  }

  #failed({ kind, message }: ApplianceFault, failures: number): void {
    this.#stored.applianceFailed();
    if (kind === 'busy' && failures <= QUIET_BUSY_REPLIES) return;
    // A reboot takes back the direct updates since the last save.
    this.reconciler.knowledge.observed.doubtAll();
    this.#enterDown(kind === 'login' ? 'LoginRejected' : 'ApplianceUnavailable', message);
  }

  #enterDown(reason: Problem['reason'], message: string): void {
    this.#enter({ kind: 'down', term: this.#phase.term, problem: { reason, appliance: this.name, message } });
  }

  #enter(phase: Phase): void {
    if (phase.kind === 'down' || this.#phase.kind === 'down') {
      this.#context.problems.set(this, phase.kind === 'down' ? [phase.problem] : []);
    }
    if (phase.kind === 'down') this.#access.reset();
    else if (this.#phase.kind === 'down') this.network?.readAgain();
    if (!isDeepStrictEqual(phase, this.#phase)) this.#context.statuses.wake();
    this.#phase = phase;
    this.#lane.wake();
    this.liveReader.wake();
  }
}

function phaseIn(term: number | undefined): Phase {
  return term === undefined ? { kind: 'standby' } : { kind: 'leading', term };
}

/** Never resolves. `run` fails if a reader fails, but does not wait for a reader to finish. */
function never(): Promise<never> {
  return new Promise(() => undefined);
}
