// Decides when our tenants are read on the device: in a slow sweep, and just before each is posted.
import { isDeepStrictEqual } from 'node:util';
import { markerOf } from '../../core/plan/marker.ts';
import { Signal, sleep, within } from '../../util/time.ts';
import type { ApplianceFault } from '../ports.ts';
import { CONFIRM_AFTER_MS } from './live-state.ts';
import { hasPools, hasServices, Readings, RECHECK_DOWN_MS, type ReadingsContext } from './readings.ts';

/**
 * Heavy polling is known to make AS3's own requests fail. The calls of one second are made together, which costs the
 * agent less than spreading them.
 */
const CALLS_PER_SECOND = 5;
/**
 * The most calls that one tenant takes: its pools, its virtual servers, and its nodes or the reason why members are
 * down.
 */
const CALLS_PER_TENANT = 3;
/** How long a post waits for the reading of its tenants' members. */
export const LOOK_MS = 1000;
const JUST_READ_MS = 100;
/** A read that found the device busy is retried after this long. An immediate retry could starve the other tenants. */
const RETRY_BUSY_MS = 3000;

export interface LiveReaderContext extends ReadingsContext {
  /** The time between sweeps. With Infinity, there is one sweep only, on becoming leader. */
  intervalMs: number;
  /** The term in which the appliance is being led. Undefined on a standby, and while it is down. */
  term: () => number | undefined;
}

export class LiveReader {
  readonly #context: LiveReaderContext;
  readonly #readings: Readings;
  readonly #wakeUp = new Signal();
  /** The tenants that the sweep has yet to read. */
  readonly #due = new Set<string>();
  /** The tenants to read ahead of the sweep, each with the earliest time for that. */
  readonly #urgent = new Map<string, number>();
  #sweep: { term: number; at: number } | undefined;
  /** The tenants that the appliance had when this term began, and whose pools have not been read since. */
  #unread: { term: number; tenants: Set<string> } | undefined;
  #calls = 0;

  constructor(context: LiveReaderContext) {
    this.#context = context;
    this.#readings = new Readings(context, {
      request: (tenant, afterMs) => this.request(tenant, afterMs),
      onPools: (tenant) => this.#unread?.tenants.delete(tenant),
      onSweepCall: () => this.#calls++,
    });
  }

  wake(): void {
    if (this.#sweep?.term !== this.#context.term() || this.#due.size + this.#urgent.size > 0) this.#wakeUp.notify();
  }

  /** Whether the first reading of a tenant's pools in this term is still to come. */
  hasYetToRead(tenant: string, term: number | undefined): boolean {
    const isUnread = this.#unread?.term !== term || this.#unread?.tenants.has(tenant) === true;
    return isUnread && !this.#context.access.isBlind({ kind: 'pools', subject: tenant });
  }

  /** Asks for a tenant to be read ahead of the sweep. */
  request(tenant: string, afterMs = 0): void {
    this.#urgent.set(tenant, Math.min(this.#urgent.get(tenant) ?? Infinity, performance.now() + afterMs));
    this.#wakeUp.notify();
  }

  /** A post or direct update of this tenant has ended. */
  written(tenant: string): void {
    const { states, live } = this.#context.reconciler.knowledge;
    const hasDeadPool = Object.values(live.markedDown(tenant) ?? {}).includes('all');
    if (states.get(tenant).outcomeUnknown) this.request(tenant);
    else if (hasDeadPool || Object.keys(live.down(tenant)).length > 0) this.request(tenant, RECHECK_DOWN_MS);
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const startedAt = performance.now();
      const nextAt = this.#startSweep();
      this.#calls = 0;
      while (this.#calls + CALLS_PER_TENANT <= CALLS_PER_SECOND) {
        const tenant = this.#next();
        if (tenant === undefined) break;
        await this.#sweepOne(tenant, signal);
      }
      if (this.#calls > 0 || this.#due.size > 0) await sleep(startedAt + 1000 - performance.now(), signal);
      else await this.#wakeUp.wait(signal, Math.min(nextAt, ...this.#urgent.values()) - performance.now());
    }
  }

  /**
   * Notes what is known of these tenants' members, and returns a test of whether that is still the same for one of
   * them.
   */
  remember(tenants: string[]): (tenant: string) => boolean {
    const { live, observed } = this.#context.reconciler.knowledge;
    const known = new Map(tenants.map((each) => [each, { stored: observed.get(each), seen: live.deviations(each) }]));
    return (tenant) =>
      known.get(tenant)?.stored === observed.get(tenant) &&
      isDeepStrictEqual(known.get(tenant)?.seen, live.deviations(tenant));
  }

  /**
   * Reads tenants that are about to be posted. While posts follow each other, this may be the only moment at which the
   * device answers, so the sweep gets a turn too.
   */
  async look(tenants: string[]): Promise<void> {
    const { reconciler, access } = this.#context;
    const { live, states } = reconciler.knowledge;
    const giveUp = new AbortController();
    const reads = tenants.map(async (tenant) => {
      // A tenant whose plan has just been corrected by a reading does not need another.
      if (live.readAt(tenant) >= Math.max(reconciler.get(tenant)?.since ?? 0, performance.now() - JUST_READ_MS)) return;
      const { outcomeUnknown } = states.get(tenant);
      await this.#readings.pools(tenant, { signal: giveUp.signal, atRest: true });
      if (outcomeUnknown) await this.#readings.virtuals(tenant, true);
    });
    const starved = access.failure('pools')?.fault.kind === 'busy' ? this.#next() : undefined;
    if (starved !== undefined) reads.push(this.#sweepOne(starved, giveUp.signal));
    if (!(await within(LOOK_MS, Promise.all(reads)))) giveUp.abort();
  }

  /** Reads the pools of a tenant that nothing else is writing. Returns why that failed, if it did. */
  async readNow(tenant: string, signal: AbortSignal): Promise<ApplianceFault | undefined> {
    const read = await this.#readings.pools(tenant, { signal, atRest: true });
    return read ? undefined : this.#context.access.failure('pools')?.fault;
  }

  /** Reads every tenant once, for a command that has no time for a sweep. It gives up if the reads keep failing. */
  async readAll(signal: AbortSignal): Promise<void> {
    for (const { tenant } of this.#context.reconciler.all()) {
      await this.#readings.pools(tenant, { signal, atRest: true });
      if (this.#context.access.isBlind({ kind: 'pools' })) return;
      await this.#readings.virtuals(tenant, true);
    }
  }

  /** Starts a sweep if one is due, and returns when the next will be. */
  #startSweep(): number {
    const { reconciler, access, intervalMs } = this.#context;
    const { observed, states } = reconciler.knowledge;
    const term = this.#context.term();
    if (term === undefined) {
      this.#sweep = undefined;
      this.#due.clear();
      this.#urgent.clear();
      return Infinity;
    }
    if (this.#sweep?.term !== term || performance.now() >= this.#sweep.at + intervalMs) {
      if (!reconciler.knowsAllTenants()) {
        this.#sweep = undefined;
        return Infinity;
      }
      this.#sweep = { term, at: performance.now() };
      // A new leader has forgotten which templates were accepted, until it has planned its tenants again.
      for (const { tenant } of reconciler.all()) {
        if (states.get(tenant).accepted ?? markerOf(observed.get(tenant))) this.#due.add(tenant);
      }
      if (this.#unread?.term !== term) {
        this.#unread = { term, tenants: new Set([...this.#due].filter((tenant) => hasPools(observed.get(tenant)))) };
      }
      access.retain('pools', (tenant) => this.#due.has(tenant) && hasPools(observed.get(tenant)));
      access.retain('virtuals', (tenant) => this.#due.has(tenant) && hasServices(observed.get(tenant)));
    }
    return this.#sweep.at + intervalMs;
  }

  /** Takes the next tenant that can be read now. */
  #next(): string | undefined {
    const { reconciler } = this.#context;
    const now = performance.now();
    for (const tenants of [[...this.#urgent].flatMap(([tenant, at]) => (at <= now ? [tenant] : [])), this.#due]) {
      for (const tenant of tenants) {
        this.#urgent.delete(tenant);
        // A tenant that is being posted has its turn later.
        this.#due.add(tenant);
        if (!reconciler.isWriting(tenant) && this.#due.delete(tenant)) return tenant;
      }
    }
    return undefined;
  }

  async #sweepOne(tenant: string, signal: AbortSignal): Promise<void> {
    const { access, reconciler } = this.#context;
    const { live, observed } = reconciler.knowledge;
    const read = await this.#readings.pools(tenant, { signal, atRest: false });
    this.#noteLook(tenant, read);
    // An unread tenant is tried again in this sweep, since only a reading can show which direct updates it has had.
    const isUnread = hasPools(observed.get(tenant)) && observed.get(tenant)?.unreadSince !== undefined;
    const isBusy = access.failure('pools')?.fault.kind === 'busy';
    if (isBusy) this.request(tenant, RETRY_BUSY_MS);
    if (isUnread || isBusy) {
      this.#due.add(tenant);
      this.#calls = CALLS_PER_SECOND;
      return;
    }
    await this.#readings.virtuals(tenant, false);
    const [unexplained] = Object.entries(live.down(tenant)).flatMap(([pool, reason]) => (reason ? [] : [pool]));
    if (unexplained !== undefined) await this.#readings.reason(tenant, unexplained);
    else await this.#readings.nodes(tenant);
  }

  /** After a failed edit or deletion, nothing older is posted until the device has been read, or clearly cannot be. */
  #noteLook(tenant: string, completed: boolean): void {
    const { access, reconciler } = this.#context;
    const { states } = reconciler.knowledge;
    const { outcomeUnknown, unseenSinceEdit } = states.get(tenant);
    if (!outcomeUnknown || !unseenSinceEdit) return;
    if (completed || access.isBlind({ kind: 'pools', subject: tenant })) {
      states.dispatch(tenant, { kind: 'looked' });
      reconciler.enqueue(tenant);
    } else this.request(tenant, CONFIRM_AFTER_MS);
  }
}
