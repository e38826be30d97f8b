// Times the agent's /healthz from a thread of its own, so that the simulator's work is not taken for the agent's.
// Plain JavaScript, because a worker does not inherit the TypeScript loader on every Node version.
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, Worker, workerData } from 'node:worker_threads';

const [PORT, PAUSE_MS, SLOWEST_MS] = [0, 1, 2];
const USUAL_PAUSE_MS = 100;
/** Also the time that a failed probe counts as. */
const TIMEOUT_MS = 30_000;

export class Prober {
  #shared = new Int32Array(new SharedArrayBuffer(12));

  constructor() {
    this.pace();
    new Worker(new URL(import.meta.url), { workerData: this.#shared, execArgv: [] }).unref();
  }

  /** Port 0 is none. */
  follow(port) {
    Atomics.store(this.#shared, PORT, port);
  }

  pace(pauseMs = USUAL_PAUSE_MS) {
    Atomics.store(this.#shared, PAUSE_MS, pauseMs);
  }

  /** The slowest answer since the last call, if there was any. */
  takeSlowestMs() {
    return Atomics.exchange(this.#shared, SLOWEST_MS, 0) || undefined;
  }
}

/** On a new connection, as the kubelet does it. */
function isHealthy(port) {
  return new Promise((resolve) => {
    const target = { host: '127.0.0.1', port, path: '/healthz', agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) };
    get(target, (reply) => resolve(reply.resume().statusCode === 200)).on('error', () => resolve(false));
  });
}

async function probeUntilExit(shared) {
  for (let dueAt = 0; ; await sleep(USUAL_PAUSE_MS / 2)) {
    const [port, startedAt] = [Atomics.load(shared, PORT), performance.now()];
    if (port === 0 || startedAt < dueAt + Atomics.load(shared, PAUSE_MS)) continue;
    const failed = !(await isHealthy(port)) && Atomics.load(shared, PORT) === port;
    const tookMs = failed ? TIMEOUT_MS : Math.ceil(performance.now() - startedAt);
    Atomics.store(shared, SLOWEST_MS, Math.max(tookMs, Atomics.load(shared, SLOWEST_MS)));
    dueAt = startedAt;
  }
}

if (!isMainThread) await probeUntilExit(workerData);
