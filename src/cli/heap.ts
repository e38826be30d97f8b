// V8's defaults spend memory on throughput that a mostly idle agent has no use for. Set here, rather than on Node's
// command line, these hold however the program is started.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { sleep } from '../util/time.ts';

const SETTLE_MS = 100;
/** A heap grows past this at about 1,000 pools. */
const LARGE_HEAP_BYTES = 32 * 1024 * 1024;
const HEAP_CHECK_MS = 500;

/** Call it before the agent is loaded, since loading would already grow the heap and start the compilers. */
export function keepHeapSmall(): void {
  // The young generation would grow to 64 MiB, and the old one to four times what is live.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
  setFlagsFromString('--optimize-for-size');
  // Optimising undici's HTTP parser, which is WebAssembly, takes 15 MiB and gains nothing at a few requests a second.
  setFlagsFromString('--no-wasm-dynamic-tiering');
  setFlagsFromString('--no-wasm-tier-up');
  compileOnlyIfLarge();
}

/**
 * V8's compilers take about 10 MiB, and save a small site less than a millisecond for each change. So the program is
 * interpreted until its heap is large. Maglev, the middle one of the three, gains nothing even then.
 */
function compileOnlyIfLarge(): void {
  setFlagsFromString('--no-sparkplug --no-maglev --no-turbofan');
  const check = setInterval(() => {
    if (getHeapStatistics().total_heap_size < LARGE_HEAP_BYTES) return;
    setFlagsFromString('--sparkplug --turbofan');
    clearInterval(check);
  }, HEAP_CHECK_MS).unref();
}

/**
 * In a small heap, V8's background threads often wait for the main thread to collect garbage. Node 24 hangs if the
 * process exits just then, so it idles for a moment first.
 */
export function letHeapSettle(): Promise<void> {
  return sleep(SETTLE_MS);
}
