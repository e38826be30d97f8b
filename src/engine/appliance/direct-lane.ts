// Gives the tenants of one appliance their turns of direct updates, one at a time, also during other tenants' posts.
import pLimit from 'p-limit';
import { Signal, within } from '../../util/time.ts';
import { DirectTurns, type TurnContext } from './direct-turn.ts';

/** A turn that lasts longer has a call that hangs. It goes on by itself, and holds up nobody else. */
const HUNG_MS = 3000;
/** A post may have the device turn direct updates away, so it lets them go first, but not for ever. */
const POST_WAITS_MS = 5000;

export class DirectLane {
  readonly #context: TurnContext;
  readonly #turns: DirectTurns;
  readonly #wakeUp = new Signal();
  readonly #turnEnded = new Signal();
  /** Held for a turn, and while the next post is chosen, so that the choice finds every tenant at rest. */
  readonly #lock = pLimit(1);
  readonly #running = new Set<Promise<void>>();
  #notBefore = 0;

  constructor(context: TurnContext) {
    this.#context = context;
    this.#turns = new DirectTurns(context);
  }

  wake(): void {
    this.#wakeUp.notify();
  }

  /** Ends after the writes under way, once `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const waitMs = this.#hasWork() ? this.#notBefore - performance.now() : Infinity;
      if (waitMs > 0) await this.#wakeUp.wait(signal, waitMs);
      else await this.#lock(() => this.#takeTurn(signal));
      this.#turnEnded.notify();
    }
    await Promise.all(this.#running);
  }

  /** Runs `choose` between two turns, once no direct update waits or a post has waited long enough. */
  async giveWay<T>(choose: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const deadline = performance.now() + POST_WAITS_MS;
    // If it was a post of ours that had the device turn calls away, that has ended.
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
    const planned = this.#hasWork() && !signal.aborted ? reconciler.takeDirectWork() : undefined;
    const work = planned?.plan.direct;
    if (!planned || !work) return;
    const { tenant } = planned;
    const turn = reconciler
      .whileWriting([tenant], () =>
        work.kind === 'read' ? this.#turns.read(tenant, signal) : this.#turns.write(planned, work, signal),
      )
      .then((pauseMs) => {
        this.#notBefore = performance.now() + pauseMs;
        this.#running.delete(turn);
      });
    this.#running.add(turn);
    await within(HUNG_MS, turn);
  }
}
