// How long an appliance usually takes for a request and for a tenant, learnt from its replies.
import type { Capacity } from './batch.ts';

/** A longer request keeps urgent changes waiting; a shorter one spends more of its time on AS3's fixed costs. */
export const TARGET_REQUEST_MS = 10_000;
/** AS3 lists a stuck task as running for ever, but the task's lock lasts only this long. */
export const AS3_LOCK_MS = 120_000;
/** For this long, a busy AS3 may still be working on a post whose result is unknown: its lock's time, with a margin. */
export const LONGEST_POST_MS = AS3_LOCK_MS + 60_000;
/** The costs that are assumed until the first reply. They make the first batch ten tenants. */
const ASSUMED = { fixedMs: 0, workMs: 1000 };
/** How many tenants' latest timings are kept. Each tenant has one, so a busy tenant does not outweigh the others. */
const SAMPLES = 64;
/** A tenant or request that takes this many times as long as usual is really slow, and not just unlucky. */
const UNUSUAL = 3;

export interface Timing {
  durationMs: number;
  /** By tenant, the time that AS3 says it spent. */
  runTimes: Map<string, number | undefined>;
  /** Whether the time includes a save. */
  saved: boolean;
}

export interface Measurement {
  /** Each tenant's own part of the request. */
  costs: Map<string, number>;
  /** The time beyond the usual that no single tenant accounts for. AS3 does not report how long validation took. */
  unexplainedMs: number;
}

export class Costs {
  readonly #samples = new Map<string, typeof ASSUMED>();
  /**
   * The fixed cost of a request and the cost of a quick tenant. Both are lower quartiles, so a few slow posts do not
   * raise them.
   */
  #low = ASSUMED;
  #medianWorkMs = ASSUMED.workMs;
  #lastReplyMs = 0;

  get lastReplyMs(): number {
    return this.#lastReplyMs;
  }

  get fixedMs(): number {
    return this.#low.fixedMs;
  }

  /**
   * Tenants always get at least as much time as the request's fixed cost, or a slow appliance would get batches of one.
   */
  get capacity(): Capacity {
    return { budgetMs: Math.max(TARGET_REQUEST_MS - this.fixedMs, this.fixedMs), usualMs: this.#medianWorkMs };
  }

  /** A tenant is slow if it takes longer than a whole request should, and far longer than other tenants do. */
  isSlow(costMs = 0): boolean {
    return costMs > Math.max(TARGET_REQUEST_MS, UNUSUAL * (this.fixedMs + this.#low.workMs));
  }

  /** How long a request for tenants with these costs may take before it has probably hung. */
  patienceMs(costs: (number | undefined)[]): number {
    const expectedMs = costs.reduce<number>((sum, ms) => sum + (ms ?? this.#medianWorkMs), this.fixedMs);
    return Math.max(TARGET_REQUEST_MS, UNUSUAL * expectedMs);
  }

  /** Learns from one reply. If the request held a single tenant and no save, all its extra time is that tenant's. */
  record({ durationMs, runTimes, saved }: Timing): Measurement {
    this.#lastReplyMs = durationMs;
    const evenShareMs = Math.max(0, durationMs - this.fixedMs) / runTimes.size;
    const costs = new Map([...runTimes].map(([tenant, ms]) => [tenant, ms ?? evenShareMs]));
    const restMs = Math.max(0, durationMs - [...costs.values()].reduce((sum, ms) => sum + ms, 0));
    const excessMs = this.#samples.size > 0 ? Math.max(0, restMs - this.fixedMs) : 0;
    for (const [tenant, workMs] of costs) this.#sample(tenant, { fixedMs: restMs - (saved ? excessMs : 0), workMs });
    this.#summarise();
    const [only, other] = costs;
    if (saved || !only || other) return { costs, unexplainedMs: excessMs };
    return { costs: new Map([[only[0], only[1] + excessMs]]), unexplainedMs: 0 };
  }

  #sample(tenant: string, sample: typeof ASSUMED): void {
    this.#samples.delete(tenant);
    this.#samples.set(tenant, sample);
    const [oldest = tenant] = this.#samples.keys();
    if (this.#samples.size > SAMPLES) this.#samples.delete(oldest);
  }

  #summarise(): void {
    const quantile = (part: keyof typeof ASSUMED, share: number): number => {
      const sorted = [...this.#samples.values()].map((sample) => sample[part]).sort((a, b) => a - b);
      return sorted[Math.floor((sorted.length - 1) * share)] ?? ASSUMED[part];
    };
    this.#low = { fixedMs: quantile('fixedMs', 0.25), workMs: quantile('workMs', 0.25) };
    this.#medianWorkMs = quantile('workMs', 0.5);
  }
}
