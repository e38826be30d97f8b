// Saves the appliance's configuration some time after posts that did not save it themselves.
import { backoffMs, retryDelayMs } from '../../util/time.ts';
import { ApplianceFault, type LoadBalancer } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';

/** Leaves a minute of the promised five for a request that is under way. */
const SAVE_AFTER_MS = 240_000;

export class Saver {
  dueAt = Infinity;
  /** Whether this process has posted something that is not saved. */
  owed = false;
  readonly #balancer: LoadBalancer;
  readonly #problems: ProblemBoard;
  #failures = 0;
  #inherited = (): boolean => false;

  constructor(balancer: LoadBalancer, problems: ProblemBoard) {
    this.#balancer = balancer;
    this.#problems = problems;
  }

  /** While saves fail, posts do not ask for one: its failure would hide their results. */
  get failing(): boolean {
    return this.#failures > 0;
  }

  changed(): void {
    this.owed = true;
    this.#schedule();
  }

  /** A predecessor may have been killed before its save. `matters` is asked when the time comes. */
  inherit(matters: () => boolean): void {
    this.#inherited = matters;
    this.#schedule();
  }

  saved(): void {
    this.owed = false;
    this.dueAt = Infinity;
    this.#failures = 0;
    this.#problems.set(this, []);
  }

  failed(cause: string, durationMs = 0): void {
    this.owed = true;
    this.dueAt = performance.now() + retryDelayMs(backoffMs(++this.#failures, 2000, 30_000), durationMs);
    const message = `changes are live but would not survive a reboot: ${cause}; check the appliance's disk and logs`;
    this.#problems.set(this, [{ reason: 'SaveFailed', appliance: this.#balancer.name, message }]);
  }

  async save(): Promise<void> {
    const startedAt = performance.now();
    try {
      if (this.owed || this.#inherited()) await this.#balancer.save();
      this.saved();
    } catch (error) {
      if (!(error instanceof ApplianceFault)) throw error;
      this.failed(error.message, performance.now() - startedAt);
    }
  }

  #schedule(): void {
    this.dueAt = Math.min(this.dueAt, performance.now() + SAVE_AFTER_MS);
  }
}
