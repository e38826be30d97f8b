// Open watches: each keeps its records, filters out events that change nothing in them, and knows how current it is.
import { isDeepStrictEqual } from 'node:util';
import type { Problem } from '../../core/problem.ts';
import { idOf, type Kind, type Named, type Records } from '../../core/records.ts';
import type { Cluster, Reporter, Store, Status, WatchSpec, WatchState } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';

export interface InformerListener<T> {
  /** Returns whether the change matters to anyone. */
  changed(previous: T | undefined, next: T | undefined): boolean;
  /** `wasSynced`: the watch had been up to date at some time before. */
  stateChanged(wasSynced: boolean): void;
  /** The watch has caught up after an interruption. */
  reconnected?: () => void;
  /** False for a watch that the agent can do without. It is then no failure if RBAC forbids it. */
  isNeeded?: () => boolean;
}

export class Informer<T extends Named> implements Store<T> {
  readonly spec: WatchSpec;
  /** By name, or by `namespace/name` if the watch spans namespaces. */
  readonly records = new Map<string, T>();
  everSynced = false;
  failure: Problem | undefined;
  /** The watch has lost its connection but has not failed yet. Other watches may be ahead of it meanwhile. */
  reconnecting = false;
  readonly #listener: InformerListener<T>;
  readonly #remote: string | undefined;
  readonly #reporter: Reporter;

  constructor(spec: WatchSpec, listener: InformerListener<T>, reporter: Reporter, remote?: string) {
    this.#remote = remote;
    this.spec = spec;
    this.#listener = listener;
    this.#reporter = reporter;
  }

  get state(): WatchState {
    return this.failure ? 'failing' : this.everSynced ? 'synced' : 'syncing';
  }

  /** Whether RBAC forbids the watch and no render needs it. */
  get isWaived(): boolean {
    return this.failure?.reason === 'Forbidden' && this.#listener.isNeeded?.() === false;
  }

  replace(records: T[]): void {
    this.#caughtUp();
    const gone = new Set(this.records.keys());
    for (const record of records) gone.delete(this.#keyOf(record));
    for (const key of gone) this.#set(key, undefined);
    for (const record of records) this.#set(this.#keyOf(record), record);
    if (this.state === 'synced') return;
    const wasSynced = this.everSynced;
    this.everSynced = true;
    this.failure = undefined;
    this.#listener.stateChanged(wasSynced);
  }

  put(record: T): void {
    this.#reporter.event(this.spec.kind, this.#set(this.#keyOf(record), record));
  }

  remove(object: Named): void {
    this.#reporter.event(this.spec.kind, this.#set(this.#keyOf(object), undefined));
  }

  failed(problem: Problem): void {
    if (this.failure?.reason === problem.reason) return;
    this.failure = this.#remote === undefined ? problem : { ...problem, cluster: this.#remote };
    this.#listener.stateChanged(this.everSynced);
  }

  interrupted(): void {
    this.reconnecting = true;
  }

  recovered(): void {
    this.#caughtUp();
    if (!this.failure) return;
    this.failure = undefined;
    this.#listener.stateChanged(this.everSynced);
  }

  #caughtUp(): void {
    if (!this.reconnecting) return;
    this.reconnecting = false;
    this.#listener.reconnected?.();
  }

  #keyOf(object: Named): string {
    return this.spec.namespace ? object.name : idOf(object);
  }

  #set(key: string, next: T | undefined): boolean {
    const previous = this.records.get(key);
    if (isDeepStrictEqual(previous, next)) return false;
    if (next) this.records.set(key, next);
    else this.records.delete(key);
    return this.#listener.changed(previous, next);
  }
}

export class Informers {
  readonly #cluster: Cluster;
  readonly #remote: string | undefined;
  readonly #reporter: Reporter;
  readonly #problems: ProblemBoard;
  readonly #open = new Map<Informer<Named>, AbortController>();
  /** An outage fails every watch at once, and is one problem. */
  readonly #unavailable = new Set<Informer<Named>>();

  /** `remote` names a cluster other than the agent's own, in its problems. */
  constructor(cluster: Cluster, reporter: Reporter, problems: ProblemBoard, remote?: string) {
    this.#remote = remote;
    this.#cluster = cluster;
    this.#reporter = reporter;
    this.#problems = problems;
  }

  open<K extends Kind>(spec: WatchSpec<K>, listener: InformerListener<Records[K]>): Informer<Records[K]> {
    const stateChanged = (wasSynced: boolean): void => {
      this.#noteOutage(watch, watch.failure?.reason === 'Forbidden' ? undefined : watch.failure);
      listener.stateChanged(wasSynced);
    };
    const watch: Informer<Records[K]> = new Informer(spec, { ...listener, stateChanged }, this.#reporter, this.#remote);
    const controller = new AbortController();
    this.#open.set(watch, controller);
    this.#cluster.watch(spec, watch, controller.signal);
    return watch;
  }

  close(watch: Informer<Named>): void {
    this.#open.get(watch)?.abort();
    this.#open.delete(watch);
    this.#noteOutage(watch, undefined);
  }

  closeAll(): void {
    for (const controller of this.#open.values()) controller.abort();
  }

  /** Adds the open watches to `counts`. */
  count(counts: Status['watches']): Status['watches'] {
    for (const watch of this.#open.keys()) {
      if (watch.isWaived) continue;
      const count = (counts[watch.spec.kind] ??= { syncing: 0, synced: 0, failing: 0, objects: 0 });
      count[watch.state]++;
      count.objects += watch.records.size;
    }
    return counts;
  }

  #noteOutage(watch: Informer<Named>, failure: Problem | undefined): void {
    const before = this.#unavailable.size;
    if (failure) this.#unavailable.add(watch);
    else this.#unavailable.delete(watch);
    if (before + this.#unavailable.size === 1) this.#problems.set(this, [failure]);
  }
}
