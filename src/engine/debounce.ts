// A debounce that grows with the appliance's reply time and cannot be disconnected.
import pDebounce from 'p-debounce';

/** Waiting is cheap beside a slow appliance, and saves it whole requests. */
const SHARE_OF_REPLY = 0.05;
const MAX_WAIT_MS = 250;

export class Debounce {
  replyMs = 0;
  readonly #run: () => void;
  #window: { extendUntil: number; extend: () => Promise<void> } | undefined;

  constructor(run: () => void) {
    this.#run = run;
  }

  /** Runs after one quiet wait, and at the latest two waits after the first call. */
  poke(): void {
    if (this.#window) {
      if (performance.now() < this.#window.extendUntil) void this.#window.extend();
      return;
    }
    const fire = (): void => {
      this.#window = undefined;
      this.#run();
    };
    const waitMs = Math.min(MAX_WAIT_MS, this.replyMs * SHARE_OF_REPLY);
    // A timer takes a millisecond at least, which is more than a fast appliance is worth waiting for.
    const extend = waitMs < 1 ? (): Promise<void> => Promise.resolve(void setImmediate(fire)) : pDebounce(fire, waitMs);
    this.#window = { extendUntil: waitMs < 1 ? 0 : performance.now() + waitMs, extend };
    void extend();
  }
}
