// Repeats a measurement within bounds, and sums up the samples.
import { setTimeout as sleep } from 'node:timers/promises';

export function percentile(samples, share) {
  return samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(samples.length * share))];
}

export const median = (samples) => percentile(samples, 0.5);

/** One at a time, until `count` are taken or `withinMs` have passed. */
export async function sample({ count, withinMs = 15_000, pauseMs = 30 }, measure) {
  const deadline = performance.now() + withinMs;
  const samples = [];
  while (samples.length < count && performance.now() < deadline) {
    samples.push(await measure(samples.length));
    await sleep(pauseMs);
  }
  return samples;
}

export async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** A prime step, so that successive numbers fall into different tenants and every pool gets its turn. */
export const scattered = (number, pools) => (number * 73) % pools;

/** Past this many undelivered changes the load waits, and the rate that was reached shows it. */
const MAX_PENDING = 1000;

/** Changes pods at a steady rate, whether or not earlier changes have arrived. Resolves to their latencies. */
export async function churn(run, { perSecond, seconds, pools = run.fleet.pools }) {
  const startedAt = performance.now();
  const elapsedS = () => (performance.now() - startedAt) / 1000;
  const [latencies, pending, errors] = [[], new Set(), []];
  for (let made = 0; elapsedS() < seconds && errors.length === 0; await sleep(5)) {
    for (; made < elapsedS() * perSecond && pending.size < MAX_PENDING; made++) {
      const change = run
        .changePod(scattered(made, pools))
        .then(
          (ms) => latencies.push(ms),
          (error) => errors.push(error),
        )
        .finally(() => pending.delete(change));
      pending.add(change);
    }
  }
  await Promise.all(pending);
  if (errors.length > 0) throw errors[0];
  return latencies;
}
