// The share of the appliance's time that tenants in trouble may use: a tenth, for all of them together.
import { TARGET_REQUEST_MS } from './costs.ts';

/** Each second used is followed by this many without. */
const PAUSE_PER_USE = 10;
/** So much may be used before any pause, so that a passing fault is over with at once. */
const ALLOWANCE_MS = 3000;

/** Once no healthy work has come for this many times a tenant's cost, its next post is unlikely to delay any. */
const QUIET_PER_USE = 5;

interface Use {
  endedAt: number;
  ms: number;
}

/**
 * A post of ordinary length is paid for by a pause for all quarantined tenants. A longer one is paid for by a pause for
 * its own tenant, so that it does not hold up the quick retries of the others for many minutes.
 */
export class QuarantineBudget {
  /** What all have used and not yet paid for, as of the end of the last post. */
  #common: Use = { endedAt: 0, ms: 0 };
  readonly #own = new Map<string, Use>();
  #pausePerUse = PAUSE_PER_USE;

  charge(tenant: string, { endedAt, ms }: Use): void {
    const pausedMs = Math.max(0, endedAt - ms - this.#common.endedAt);
    const unpaidMs = Math.max(0, this.#common.ms - pausedMs / this.#pausePerUse);
    this.#common = { endedAt, ms: Math.min(unpaidMs + ms, ALLOWANCE_MS + TARGET_REQUEST_MS) };
    if (ms > TARGET_REQUEST_MS) this.#own.set(tenant, { endedAt, ms });
    else this.#own.delete(tenant);
  }

  forget(tenant: string): void {
    this.#own.delete(tenant);
  }

  /**
   * When each of the `waiting` tenants may next be posted. Those that pay apart split the tenth among them, unless the
   * appliance has long had no healthy work, which it last had at `busyAt`.
   */
  pauseEnds(waiting: string[], busyAt: number): (tenant: string) => number {
    const apart = waiting.filter((tenant) => this.#own.has(tenant)).length;
    this.#pausePerUse = PAUSE_PER_USE * Math.max(1, apart + Number(waiting.length > apart));
    const endOf = ({ endedAt, ms }: Use): number =>
      Math.min(endedAt + ms * this.#pausePerUse, busyAt + ms * QUIET_PER_USE);
    const owed = { endedAt: this.#common.endedAt, ms: Math.max(0, this.#common.ms - ALLOWANCE_MS) };
    // Failures are paced on a quiet appliance too, as they are a waste of its time.
    const commonEnd = owed.ms > 0 ? Math.max(endOf(owed), owed.endedAt + owed.ms * PAUSE_PER_USE) : 0;
    return (tenant) => {
      const own = this.#own.get(tenant);
      return Math.max(commonEnd, own ? endOf(own) : 0);
    };
  }
}
