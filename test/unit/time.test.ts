// Timers are set from differences of times, which may have passed already or be infinite.
import { expect, it } from 'vitest';
import { timerMs } from '../../src/util/time.ts';

it.each([
  [-0.6, 0],
  [-Infinity, 0],
  [0.2, 1],
  [Infinity, 2 ** 31 - 1],
])('sets a timer of %d ms to %d', (delayMs, expected) => {
  expect(timerMs(delayMs)).toBe(expected);
});
