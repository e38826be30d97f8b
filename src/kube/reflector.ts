// Keeps a store in step with one collection: list, watch, resume, and relist when the server has forgotten.
import { StringDecoder } from 'node:string_decoder';
import pLimit from 'p-limit';
import { child, listOf, parseObject, type JsonObject } from '../core/json.ts';
import type { Store, WatchSpec } from '../engine/ports.ts';
import { messageOf } from '../util/text.ts';
import { Signal, backoffMs, sleep } from '../util/time.ts';
import { ApiError, call, MAX_REPLY_BYTES, pathTo, problemFrom, statusOf, type Api } from './api.ts';
import { toNamed, type RawObject, type Resource } from './records.ts';

/** Hundreds at once draw 429s. */
const CONCURRENT_REQUESTS = 16;
/** Keeps a page small enough to parse without stalling probes; a ConfigMap may be 1 MiB. */
const PAGE_SIZE = 250;
const CONFIGMAP_PAGE_SIZE = 50;
/** As in client-go: a random lifetime of one to two times this spreads the renewals. */
const WATCH_SECONDS = 300;
/** A resumed watch that lasts this long has caught up; an empty one that ends sooner has failed. */
const STEADY_MS = 1000;
/**
 * The server ends a watch after an error event, and is given this long to do so. Resetting a thousand such streams
 * instead, as after its restart, stalls their HTTP/2 connection until a ping fails.
 */
const LINGER_MS = 100;
const STARTING_REFUSALS = 3;

export interface ReflectorOptions {
  watchSeconds?: number;
  onRelist?: (plural: string) => void;
}

interface Task<T> {
  resource: Resource<T>;
  spec: Omit<WatchSpec, 'kind'>;
  store: Store<T>;
  signal: AbortSignal;
  /** Where to resume; undefined calls for a list. */
  version: string | undefined;
  /** In a row; `refusals` counts the 403s among them. */
  failures: number;
  refusals: number;
  /** 410s since the watch was last steady. */
  expiries: number;
  listed: boolean;
}

export class Reflector {
  readonly #api: Api;
  readonly #options: ReflectorOptions;
  readonly #lists = pLimit(CONCURRENT_REQUESTS);
  readonly #openings = pLimit(CONCURRENT_REQUESTS);
  /** Wakes the watches that wait because the server could not be reached. */
  readonly #unreached = new Set<Signal>();

  constructor(api: Api, options: ReflectorOptions = {}) {
    this.#api = api;
    this.#options = options;
  }

  /** Retries for ever. The store hears nothing after `signal` aborts. */
  async run<T>(resource: Resource<T>, spec: Task<T>['spec'], store: Store<T>, signal: AbortSignal): Promise<void> {
    const task: Task<T> = {
      resource,
      spec,
      store,
      signal,
      version: undefined,
      failures: 0,
      refusals: 0,
      expiries: 0,
      listed: false,
    };
    for (;;) {
      try {
        task.version ??= await this.#lists(() => this.#list(task));
        await this.#watch(task);
      } catch (error) {
        if (signal.aborted) return;
        await this.#recover(task, error);
      }
    }
  }

  async #recover<T>(task: Task<T>, error: unknown): Promise<void> {
    const { resource, spec, store, signal } = task;
    const status = statusOf(error);
    if (status === 410 || (error instanceof ApiError && /too large resource version/i.test(error.message))) {
      task.version = undefined;
      this.#options.onRelist?.(resource.plural);
      // Routine, unless the version came from a list just now.
      if (task.expiries++ === 0) return;
    }
    task.failures++;
    // An API server that is starting answers 403 until it has loaded its roles.
    const forbidden = status === 403 && (++task.refusals > STARTING_REFUSALS || !task.listed);
    // One failure is routine: load balancers cut connections, and tokens rotate.
    if (forbidden || task.failures > 1) {
      const where = spec.namespace ? `in namespace ${spec.namespace}` : 'across the cluster';
      const hint = resource.plural === 'endpointslices' ? ', or pass --endpoint-source=endpoints' : '';
      const chart = spec.namespace && resource.plural !== 'configmaps' ? ' (in the chart: rbac.serviceNamespaces)' : '';
      const cause = status === 403 && !forbidden ? messageOf(error) : error;
      store.failed(problemFrom(cause, `list and watch on ${resource.plural} ${where}${chart}${hint}`));
    }
    const retryAfterMs = error instanceof ApiError ? error.retryAfterMs : 0;
    const waitMs = status === 403 ? backoffMs(task.refusals, 250, 30_000) : backoffMs(task.failures, 250, 10_000);
    // Once one watch has found the server again after a long outage, the others need not sit out their waits.
    const wakeUp = new Signal();
    if (status === undefined && waitMs > STEADY_MS) this.#unreached.add(wakeUp);
    await wakeUp.wait(signal, retryAfterMs + waitMs);
    this.#unreached.delete(wakeUp);
  }

  async #list<T>(task: Task<T>): Promise<string> {
    const { resource, store, signal } = task;
    const limit = String(resource.plural === 'configmaps' ? CONFIGMAP_PAGE_SIZE : PAGE_SIZE);
    const records: T[] = [];
    let query: Record<string, string> = { limit };
    for (;;) {
      signal.throwIfAborted();
      // No resourceVersion is given: a list from a lagging cache could take the store back in time.
      const page = await call(this.#api, { verb: 'list', path: pathOf(task, query), signal });
      const { resourceVersion, continue: next } = child(page, 'metadata') ?? {};
      // Anything else that answers 200, a proxy's page say, must not pass for an empty list.
      if (typeof resourceVersion !== 'string' || !('items' in page)) throw new Error('a reply is not a list');
      for (const item of listOf(page.items)) {
        const record = resource.decode(item as never);
        if (record) records.push(record);
      }
      if (typeof next === 'string' && next) query = { limit, continue: next };
      else {
        signal.throwIfAborted();
        task.listed = true;
        store.replace(records);
        return resourceVersion;
      }
    }
  }

  async #watch<T>(task: Task<T>): Promise<void> {
    const { store, signal } = task;
    const seconds = Math.round((this.#options.watchSeconds ?? WATCH_SECONDS) * (1 + Math.random()));
    const query = {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: task.version ?? '',
      timeoutSeconds: String(seconds),
    };
    const request = { verb: 'watch', path: pathOf(task, query), signal, timeoutMs: (seconds + 30) * 1000 } as const;
    const chunks = await this.#openings(() => {
      signal.throwIfAborted();
      return this.#api.stream(request);
    });
    const [openedAt, openedFrom] = [performance.now(), task.version];
    const steady = (): void => {
      if (task.failures > 0) for (const wakeUp of this.#unreached) wakeUp.notify();
      task.failures = task.refusals = task.expiries = 0;
      if (!signal.aborted) store.recovered();
    };
    const timer = task.failures + task.expiries > 0 ? setTimeout(steady, STEADY_MS) : undefined;
    try {
      const decoder = new StringDecoder();
      let pending = '';
      for await (const chunk of chunks) {
        signal.throwIfAborted();
        try {
          pending = this.#consume(task, pending, decoder.write(chunk));
        } catch (error) {
          if (error instanceof ApiError) await sleep(LINGER_MS, signal);
          throw error;
        }
      }
    } finally {
      clearTimeout(timer);
    }
    if (task.version === openedFrom && performance.now() - openedAt < STEADY_MS) {
      throw new Error('a watch closed at once');
    }
    steady();
  }

  /** Applies the complete lines, and returns the rest. A line that a closing connection cuts short is sent again. */
  #consume<T>(task: Task<T>, pending: string, chunk: string): string {
    const lines = chunk.split('\n');
    lines[0] = pending + (lines[0] ?? '');
    const rest = lines.pop() ?? '';
    if (rest.length > MAX_REPLY_BYTES) throw new Error('an event is larger than 256 MiB');
    for (const line of lines) if (line.trim()) this.#apply(task, parseObject(line));
    return rest;
  }

  #apply<T>(task: Task<T>, event: JsonObject | undefined): void {
    const object = child(event, 'object');
    if (!event || !object) throw new Error('a watch sent something that is not an event');
    if (event.type === 'ERROR') throw new ApiError(Number(object.code), object.message);
    const raw = object as RawObject;
    if (event.type !== 'BOOKMARK') {
      const record = event.type === 'DELETED' ? undefined : task.resource.decode(raw as never);
      if (record) task.store.put(record);
      else task.store.remove(toNamed(raw));
    }
    task.version = raw.metadata?.resourceVersion ?? task.version;
  }
}

function pathOf<T>({ resource, spec }: Task<T>, query: Record<string, string>): string {
  const parameters = new URLSearchParams(query);
  if (spec.labelSelector) parameters.set('labelSelector', spec.labelSelector);
  if (spec.name) parameters.set('fieldSelector', `metadata.name=${spec.name}`);
  return `${pathTo(resource.prefix, spec.namespace, resource.plural)}?${parameters.toString()}`;
}
