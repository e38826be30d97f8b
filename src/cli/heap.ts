// V8's defaults spend memory on throughput that a mostly idle agent has no use for. Set here, rather than on Node's
// command line, these hold however the program is started.
import { setFlagsFromString } from 'node:v8';
import { sleep } from '../util/time.ts';

const SETTLE_MS = 100;

/** Call it once the program is loaded: after a change of flags, V8 cannot use the compiled code that Node comes with. */
export function keepHeapSmall(): void {
  // The young generation would grow to 64 MiB, and the old one to four times what is live.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
  setFlagsFromString('--optimize-for-size');
  // Optimising undici's HTTP parser, which is WebAssembly, takes 15 MiB and gains nothing at a few requests a second.
  setFlagsFromString('--no-wasm-dynamic-tiering');
  setFlagsFromString('--no-wasm-tier-up');
}

/**
 * In a small heap, V8's background threads often wait for the main thread to collect garbage. Node 24 hangs if the
 * process exits just then, so it idles for a moment first.
 */
export function letHeapSettle(): Promise<void> {
  return sleep(SETTLE_MS);
}
