// Makes one appliance's direct updates. Tenants take turns, and the device gets one call at a time, also during the posts
// of other tenants.
import pLimit from 'p-limit';
import { effectOf, type MemberWrite, type Writes } from '../../core/direct/writes.ts';
import type { Stored } from '../../core/plan/marker.ts';
import { replaceMembers } from '../../core/replace-members.ts';
import { wantsSave } from '../../core/template/template.ts';
import { Signal, sleep, within } from '../../util/time.ts';
import { ApplianceFault, type LoadBalancer, type Reporter } from '../ports.ts';
import type { LiveReader } from './live-reader.ts';
import { MemberCalls, Mismatch } from './member-calls.ts';
import type { Planned, Reconciler } from './reconciler.ts';
import type { Saver } from './saver.ts';

/** A turn ends after this long if other work waits or its plan is out of date, and otherwise after the second figure. */
const TURN_MS = { contended: 200, alone: 800 };
/** A turn that lasts longer has a call that hangs. It goes on by itself, and holds up nobody else. */
const HUNG_MS = 1000;
/** A post may have the device turn direct updates away, so it lets them go first, but not for ever. */
const POST_WAITS_MS = 5000;
const BUSY_RETRY_MS = 100;
const DOWN_RETRY_MS = 1000;
/** For this long the device may turn calls away without a post or save of ours to explain it. Then posts take over. */
const BUSY_PATIENCE_MS = 3000;
/** How often each kind of write is read back, to see that the device does as it says. */
const READ_BACK_MS = 60_000;

export interface LaneContext {
  balancer: LoadBalancer;
  reconciler: Reconciler;
  liveReader: LiveReader;
  saver: Saver;
  reporter: Reporter;
  /** The term in which the appliance may be written to now. */
  term: () => number | undefined;
  isDown: () => boolean;
  /** Whether a post or a save of ours is under way. */
  isOccupied: () => boolean;
}

export class DirectLane {
  readonly #context: LaneContext;
  readonly #wakeUp = new Signal();
  readonly #turnEnded = new Signal();
  /** Held for a turn, and while the next post is chosen, so that the choice finds every tenant at rest. */
  readonly #lock = pLimit(1);
  readonly #running = new Set<Promise<void>>();
  readonly #readBackAt = new Map<MemberWrite['kind'], number>();
  /** Since when every call has been turned away, for no known reason. */
  #busySince: number | undefined;
  #notBefore = 0;

  constructor(context: LaneContext) {
    this.#context = context;
  }

  wake(): void {
    this.#wakeUp.notify();
  }

  /** Ends after the calls under way, once `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (!this.#hasWork()) await this.#wakeUp.wait(signal);
      else if (performance.now() < this.#notBefore) {
        await this.#wakeUp.wait(signal, this.#notBefore - performance.now());
      } else await this.#lock(() => this.#takeTurn(signal));
      this.#turnEnded.notify();
    }
    await Promise.all(this.#running);
  }

  /** Runs `choose` between two turns, once no direct update waits or a post has waited long enough. */
  async giveWay<T>(choose: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const deadline = performance.now() + POST_WAITS_MS;
    // Whatever of ours had the device turn calls away has ended.
    this.#notBefore = 0;
    this.wake();
    while ((this.#hasWork() || this.#lock.activeCount > 0) && performance.now() < deadline && !signal.aborted) {
      await this.#turnEnded.wait(signal, deadline - performance.now());
    }
    return this.#lock(choose);
  }

  #hasWork(): boolean {
    const { term, reconciler } = this.#context;
    return term() !== undefined && reconciler.hasDirectWork();
  }

  async #takeTurn(signal: AbortSignal): Promise<void> {
    const { reconciler } = this.#context;
    const term = this.#context.term();
    const mayWrite = (): boolean => !signal.aborted && term !== undefined && this.#context.term() === term;
    const planned = mayWrite() ? reconciler.takeDirectWork() : undefined;
    const work = planned?.plan.direct;
    if (!planned || !work) return;
    const turn = reconciler
      .whileWriting([planned.tenant], () =>
        work.kind === 'read' ? this.#read(planned.tenant, signal) : this.#write(planned, work, mayWrite),
      )
      .then(() => void this.#running.delete(turn));
    this.#running.add(turn);
    await within(HUNG_MS, turn);
  }

  async #read(tenant: string, signal: AbortSignal): Promise<void> {
    const { liveReader, reconciler, isDown } = this.#context;
    const { observed, states } = reconciler.knowledge;
    const fault = await liveReader.readNow(tenant, signal);
    if (this.#waitsOut(fault) || !observed.get(tenant)?.unread) return;
    // A post would fare no better while the appliance is down.
    if (isDown()) this.#notBefore = performance.now() + DOWN_RETRY_MS;
    else states.dispatch(tenant, { kind: 'writeFailed' });
  }

  async #write({ tenant, writesSince }: Planned, work: Writes, mayWrite: () => boolean): Promise<void> {
    const { balancer, reconciler, reporter } = this.#context;
    const { observed, states, direct } = reconciler.knowledge;
    const [stored, startedAt] = [observed.get(tenant), performance.now()];
    if (!stored) return;
    states.dispatch(tenant, { kind: 'writing' });
    const calls = new MemberCalls(balancer, tenant, stored.body, { mayWrite });
    const isOver = (): boolean => {
      const contended = reconciler.isDirty(tenant) || reconciler.hasDirectWork();
      return performance.now() - startedAt >= TURN_MS[contended ? 'contended' : 'alone'] || !mayWrite();
    };
    let [failure, latencyMs]: [ApplianceFault | Mismatch | undefined, number | undefined] = [undefined, undefined];
    try {
      for (const write of work.writes) {
        await this.#make(write, calls);
        if (write === work.writes.at(-1)) latencyMs = performance.now() - writesSince;
        await this.#patiently(() => calls.deleteLooseNode());
        if (isOver()) break;
      }
      await this.#readBack(calls);
      direct.succeeded();
    } catch (error) {
      if (!(error instanceof ApplianceFault || error instanceof Mismatch)) throw error;
      failure = error;
    }
    const isBusy = this.#waitsOut(failure) && calls.looseNode === undefined;
    this.#takeIn(tenant, stored, work, calls.done);
    if (failure && !isBusy) this.#fallBack(tenant, failure, mayWrite());
    reporter.wrote({
      appliance: balancer.name,
      tenant,
      change: effectOf(calls.done),
      outcome: isBusy ? 'busy' : failure ? 'failed' : 'applied',
      detail: failure?.message,
      calls: calls.count,
      durationMs: performance.now() - startedAt,
      latencyMs,
    });
  }

  /** A turn may end before a write, but not between a node and its member. */
  async #make(write: MemberWrite, calls: MemberCalls): Promise<void> {
    try {
      await calls.make(write);
    } catch (error) {
      if (calls.looseNode === undefined || !this.#waitsOut(error)) throw error;
      await this.#patiently(() => calls.make(write));
    }
  }

  async #patiently(call: () => Promise<void>): Promise<void> {
    for (;;) {
      try {
        await call();
        return;
      } catch (error) {
        if (!this.#waitsOut(error)) throw error;
        await sleep(BUSY_RETRY_MS);
      }
    }
  }

  /** Takes note of how a call ended. Returns whether it was turned away, and is to be tried again. */
  #waitsOut(error: unknown): boolean {
    const now = performance.now();
    const isBusy = error instanceof ApplianceFault && error.kind === 'busy';
    this.#busySince = isBusy && !this.#context.isOccupied() ? (this.#busySince ?? now) : undefined;
    if (isBusy) this.#notBefore = now + BUSY_RETRY_MS;
    if (now - (this.#busySince ?? now) < BUSY_PATIENCE_MS) return isBusy;
    this.#busySince = undefined;
    return false;
  }

  /** Checks one write of a turn, if its kind is due. */
  async #readBack(calls: MemberCalls): Promise<void> {
    const { direct } = this.#context.reconciler.knowledge;
    const now = performance.now();
    const write = calls.done.find(({ kind }) => now >= (this.#readBackAt.get(kind) ?? 0));
    if (!write) return;
    if (await calls.readsBack(write)) {
      this.#readBackAt.set(write.kind, now + READ_BACK_MS);
      direct.confirmed(write.kind);
      return;
    }
    const how = 'the device answers a change to a member with success, and then does not show it';
    direct.contradicted(write.kind, how);
    throw new Mismatch(how);
  }

  /** Records what the device has now. */
  #takeIn(tenant: string, stored: Stored, { writes, result }: Writes, done: MemberWrite[]): void {
    const { reconciler, saver, liveReader } = this.#context;
    const { observed, live, states } = reconciler.knowledge;
    if (done.length === 0) return;
    const { added, removed, edited } = effectOf(done);
    const whole = done.length === writes.length ? result : undefined;
    // If the stored copy has been read anew meanwhile, so must the device be.
    if (observed.get(tenant) !== stored) observed.doubt(tenant);
    else {
      observed.amend(tenant, whole ?? replaceMembers(stored.body, removed, [...added, ...edited.map(({ to }) => to)]));
    }
    live.membersChanged(tenant);
    liveReader.written(tenant);
    if (wantsSave(states.get(tenant).accepted)) saver.changed(false);
  }

  /** Nobody knows what the failed call has done, so the device is read again and the tenant posted. */
  #fallBack(tenant: string, failure: ApplianceFault | Mismatch, isLeader: boolean): void {
    const { reconciler, liveReader } = this.#context;
    const { observed, states, direct } = reconciler.knowledge;
    observed.doubt(tenant);
    if (!isLeader) return;
    states.dispatch(tenant, { kind: 'writeFailed' });
    liveReader.written(tenant);
    if (failure instanceof ApplianceFault) direct.failed(failure);
  }
}
