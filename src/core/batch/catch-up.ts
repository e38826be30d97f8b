// Paces the posts that only bring AS3's stored copy up to date with direct updates. They change nothing on the device,
// but hold up direct updates of their tenants, and may have the device turn away all others.
import type { Queued } from './batch.ts';

/** A rollout's changes share one catch-up. */
const DUE_AFTER_MS = 60_000;
/** From here on it goes before other work, so as to come within five minutes. */
const OVERDUE_AFTER_MS = 240_000;
/** They take a fifth of the appliance's time at most. */
const PAUSE_PER_USE = 4;
/** The size of one catch-up. The count holds even where the appliance has slowed since its tenants were measured. */
export const CATCH_UP_SIZE = { budgetMs: 2000, maxTenants: 5 };

export const isCatchUp = ({ action }: Queued): boolean => action.priority === 'catchUp';

export function isOverdue({ since }: Queued, now: number): boolean {
  return now >= since + OVERDUE_AFTER_MS;
}

export class CatchUpPace {
  #pauseEnd = 0;

  ended(batch: Queued[], { endedAt, durationMs }: { endedAt: number; durationMs: number }): void {
    if (batch.every(isCatchUp)) this.#pauseEnd = endedAt + durationMs * PAUSE_PER_USE;
  }

  /** Puts off a catch-up until it may go. */
  readonly delayed = (queued: Queued): Queued => {
    if (!isCatchUp(queued)) return queued;
    return { ...queued, notBefore: Math.max(queued.notBefore, queued.since + DUE_AFTER_MS, this.#pauseEnd) };
  };
}
