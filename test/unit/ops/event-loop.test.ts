// The event loop's lag, without the interval at which it is sampled.
import { Registry } from 'prom-client';
import { expect, it, onTestFinished, vi } from 'vitest';
import { measureEventLoop } from '../../../src/ops/event-loop.ts';

it('is nothing while timers are on time, and a stall shows in one scrape', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const registry = new Registry();
  measureEventLoop(registry, '');
  async function scrapeAfter(ms) {
    vi.advanceTimersByTime(ms);
    const metrics = await registry.getMetricsAsJSON();
    return Object.fromEntries(metrics.map(({ name, values }) => [name.split('_')[3], +values[0].value.toFixed(2)]));
  }
  const none = { min: 0, max: 0, mean: 0, stddev: 0, p50: 0, p90: 0, p99: 0 };
  expect(await scrapeAfter(0)).toEqual(none);
  expect(await scrapeAfter(10_000)).toEqual(none);

  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + 2000);
  expect(await scrapeAfter(10_000)).toMatchObject({ min: 0, max: 2, mean: 0.1, p50: 0, p99: 2 });
  expect(await scrapeAfter(10_000)).toEqual(none);
});
