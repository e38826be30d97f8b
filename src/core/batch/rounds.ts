// Gives waiting tenants their turns. The most urgent goes first, and no tenant is served twice while another still
// waits to be served once.
import type { Priority } from '../plan/plan.ts';
import type { Batch, Queued } from './batch.ts';
import { editsCommon } from './common-order.ts';

/** By priority, how long a change must have waited to be as urgent as a dead member that has just been found. */
const HANDICAP_MS: Record<Priority, number> = {
  rescue: 0,
  deadMembers: 0,
  routine: 30_000,
  background: 300_000,
  catchUp: 0,
};
/** For each rescue that jumps the queue, this many places in the request go to tenants whose turn it is. */
const PLACES_PER_JUMP = 2;

const isRescue = ({ action }: Queued): boolean => action.priority === 'rescue';

function dueAt({ action, since }: Queued): number {
  return editsCommon(action) ? 0 : since + HANDICAP_MS[action.priority];
}

/**
 * Requests are numbered. A tenant has its turn if it has not been served since the oldest waiting tenant began to wait.
 * A rescue may also jump the queue, if its tenant has not jumped since then.
 */
export class Rounds {
  readonly #history = new Map<string, { served: number; jumped: number }>();
  /** The first request that each waiting tenant could have been part of. */
  #waitingFrom = new Map<string, number>();
  #request = 0;

  /** Adds to `batch` those of `waiting` whose turn it is. */
  fill(batch: Batch, waiting: Queued[], now: number): void {
    const request = ++this.#request;
    const oldestFirst = this.#noteWaiting(waiting, now);
    const candidates = new Set(waiting.toSorted((a, b) => this.#compare(a, b)));
    let [oldest, jumps] = [0, 0];
    while (!batch.isFull) {
      while (batch.members.has(oldestFirst[oldest]?.queued as Queued)) oldest++;
      const mayJump = jumps * PLACES_PER_JUMP <= batch.members.size - jumps;
      const next = this.#next(candidates, oldestFirst[oldest]?.from ?? Infinity, mayJump);
      if (!next) return;
      candidates.delete(next.queued);
      if (!batch.add(next.queued)) continue;
      const { tenant, verb } = next.queued.action;
      this.#waitingFrom.delete(tenant);
      jumps += Number(next.jumps);
      if (verb === 'delete') this.#history.delete(tenant);
      else this.#history.set(tenant, { served: request, jumped: next.jumps ? request : this.#of(next.queued).jumped });
    }
  }

  /**
   * Returns the tenants that no other may overtake twice, longest waiting first. Background work harms nobody by
   * waiting, so it is among them only once it is overdue.
   */
  #noteWaiting(waiting: Queued[], now: number): { queued: Queued; from: number }[] {
    const counted = waiting
      .filter((queued) => queued.action.priority !== 'background' || now >= dueAt(queued))
      .map((queued) => ({ queued, from: this.#waitingFrom.get(queued.action.tenant) ?? this.#request }));
    this.#waitingFrom = new Map(counted.map(({ queued, from }) => [queued.action.tenant, from]));
    return counted.sort((a, b) => a.from - b.from);
  }

  /** Picks the next action for the batch. `candidates` are in order of urgency, with rescues first. */
  #next(candidates: Set<Queued>, roundStart: number, mayJump: boolean): { queued: Queued; jumps: boolean } | undefined {
    let jumper: Queued | undefined;
    for (const queued of candidates) {
      if (jumper && !isRescue(queued)) break;
      const { served, jumped } = this.#of(queued);
      if (served < roundStart) return { queued, jumps: false };
      if (mayJump && isRescue(queued) && jumped < roundStart) jumper ??= queued;
    }
    return jumper && { queued: jumper, jumps: true };
  }

  /** Of two rescues, the tenant served longer ago goes first, so a tenant that always needs one delays no other. */
  #compare(a: Queued, b: Queued): number {
    if (isRescue(a) !== isRescue(b)) return isRescue(a) ? -1 : 1;
    return (isRescue(a) ? this.#of(a).served - this.#of(b).served : 0) || dueAt(a) - dueAt(b);
  }

  #of({ action }: Queued): { served: number; jumped: number } {
    return this.#history.get(action.tenant) ?? { served: 0, jumped: 0 };
  }
}
