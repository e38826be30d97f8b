// Waits for a condition by polling.
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';

/** Thrown by a condition that can no longer come true, to end the wait at once. */
export class Hopeless extends Error {}

/**
 * Resolves to the condition's first truthy result. A throw counts as "not yet", and the last one is shown at the
 * time-out. `label` may be a function, to describe the state at that moment.
 */
export async function until(condition, { timeoutMs = 30_000, intervalMs = 20, label = String(condition) } = {}) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    let last;
    try {
      const result = await condition();
      if (result) return result;
      last = `Last result: ${inspect(result)}`;
    } catch (error) {
      if (error instanceof Hopeless) throw error;
      last = `Last error: ${error.message}`;
    }
    if (performance.now() >= deadline) {
      const awaited = typeof label === 'function' ? await label() : label;
      throw new Error(`Timed out after ${timeoutMs} ms waiting for ${awaited}\n${last}`);
    }
    await sleep(intervalMs);
  }
}
