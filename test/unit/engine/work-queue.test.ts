// The work queue's dirty and processing sets, its timers and its debounce.
import { beforeEach, expect, it, vi } from 'vitest';
import { WorkQueue } from '../../../src/engine/work-queue.ts';

let calls, queue;
beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  calls = [];
  queue = new WorkQueue(
    () => calls.push(performance.now()),
    () => 100,
  );
  return () => vi.useRealTimers();
});

it('gives a key once, with the time of its first change', async () => {
  queue.enqueue('a');
  await vi.advanceTimersByTimeAsync(50);
  queue.enqueue('a');
  expect([queue.take('a'), queue.take('a')]).toEqual([0, undefined]);
});

it('holds a key back while it is being processed', () => {
  queue.begin('a');
  queue.enqueue('a');
  expect(queue.take('a')).toBeUndefined();
  queue.done('a');
  expect(queue.take('a')).toBe(0);
});

it('waits for quiet, but not for ever', async () => {
  for (let elapsed = 0; elapsed < 300; elapsed += 30) {
    queue.enqueue('a');
    await vi.advanceTimersByTimeAsync(30);
  }
  expect(calls).toEqual([190]);
});

it('keeps one timer for each key, and none once stopped', async () => {
  queue.enqueueAt('a', 1000);
  queue.enqueueAt('a', 2000);
  queue.enqueueAt('b', 3000);
  await vi.advanceTimersByTimeAsync(1500);
  expect(queue.dirtyKeys()).toEqual([]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(queue.dirtyKeys()).toEqual(['a']);
  queue.stop();
  expect(vi.getTimerCount()).toBe(0);
});
