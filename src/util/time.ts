// Waiting: abortable sleeps, jittered back-off and a wake-up call for idle loops.

/** A due time that has always passed. */
export const AT_ONCE = -Infinity;

/** Resolves after `ms`, or at once when `signal` aborts. Never rejects, so loops test the signal themselves. */
export function sleep(ms: number, signal = new AbortController().signal): Promise<void> {
  return new Signal().wait(signal, ms);
}

/** Waits for `work`, but no longer than `ms`. */
export function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), timerMs(ms))));
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** Doubles from `baseMs` up to `maxMs`; the upper half is random, so that many clients do not retry in step. */
export function backoffMs(failures: number, baseMs: number, maxMs: number, jitter = Math.random()): number {
  const ceiling = Math.min(maxMs, baseMs * 2 ** (failures - 1));
  return ceiling / 2 + (jitter * ceiling) / 2;
}

/**
 * The wait after a failure: five times as long as the failure took, but at least `leastMs` and at most five minutes.
 * That keeps slow retries from crowding out other work.
 */
export function retryDelayMs(leastMs: number, failedAfterMs: number): number {
  return Math.max(leastMs, Math.min(5 * failedAfterMs, 300_000));
}

/** The longest delay that a timer can have. Node fires a longer one at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Clamps a delay to what `setTimeout` can take. Node prints a warning for a negative delay. */
export function timerMs(delayMs: number): number {
  return Math.max(0, Math.min(Math.ceil(delayMs), MAX_TIMER_MS));
}

/** Lets one loop sleep until it is notified. A notice while the loop is awake ends its next wait, so none is lost. */
export class Signal {
  #notified = false;
  #wake: (() => void) | undefined;

  notify(): void {
    if (this.#wake) this.#wake();
    else this.#notified = true;
  }

  wait(signal: AbortSignal, timeoutMs = Infinity): Promise<void> {
    if (this.#notified || signal.aborted) {
      this.#notified = false;
      return Promise.resolve();
    }
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', wake);
        this.#wake = undefined;
        resolve();
      };
      const timer = setTimeout(wake, timerMs(timeoutMs));
      signal.addEventListener('abort', wake);
      this.#wake = wake;
    });
  }
}
