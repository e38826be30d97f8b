// One watch's records, indexed by the topics under which renders read them, with the subscribers of each topic.
import { idOf, type Departing, type Kind, type Named, type Records } from '../../core/records.ts';
import { MultiMap } from '../../util/multimap.ts';
import type { WatchSpec } from '../ports.ts';
import type { Informer, Informers } from './informer.ts';

export interface Subscriber {
  /** Empty for a reader that is no tenant. */
  tenant: string;
  /** Called when something that was read has changed. `servicesChanged`: it may change which Services feed the tenant. */
  notify: (tenant: string, servicesChanged: boolean) => void;
}

/** Subscribers that need the watch, and hear when it syncs or fails. */
export const NEEDED = Symbol('needed');
/** Subscribers that also hear when the watch syncs or fails, but can do without it. */
export const WANTED = Symbol('wanted');
/** Subscribers that only keep the watch open, and hear nothing. */
export const HELD = Symbol('held');
/** Subscribers that wait for an interrupted watch to catch up. The others do not hear of so short a gap. */
export const RECONNECTED = Symbol('reconnected');
export type Topic = string | typeof NEEDED | typeof WANTED | typeof HELD | typeof RECONNECTED;

export interface IndexRules<T> {
  topicsOf: (record: T) => string[];
  /** For how long a deleted record is remembered. */
  rememberMs?: number;
  /** Sees each change first. Returns the other topics that it concerns, or undefined if it concerns no render. */
  onChange?: (previous: T | undefined, next: T | undefined) => string[] | undefined;
}

export class TopicIndex<T extends Named = Named> {
  readonly informer: Informer<T>;
  readonly records = new MultiMap<string, T>();
  /** Records that were deleted a moment ago, under the same topics. */
  readonly departed = new MultiMap<string, T & Departing>();
  readonly subscribers = new MultiMap<Topic, Subscriber>();
  readonly #rules: IndexRules<T>;
  readonly #tombstones = new Map<string, { record: T & Departing; timer: NodeJS.Timeout }>();
  readonly #kind: Kind;
  readonly #snapshots = new Map<string, readonly T[]>();
  #syncedAt = Infinity;

  constructor(informers: Informers, spec: WatchSpec, rules: IndexRules<T>) {
    this.#rules = rules;
    this.#kind = spec.kind;
    const informer = informers.open(spec, {
      changed: (previous, next) => this.#changed(previous as T | undefined, next as T | undefined),
      stateChanged: () => {
        if (this.informer.state === 'synced') this.#syncedAt = performance.now();
        this.notify([NEEDED, WANTED]);
      },
      reconnected: () => void this.notify([RECONNECTED]),
      isNeeded: () => this.subscribers.get(NEEDED).size > 0,
    });
    this.informer = informer as Informer<Records[Kind] & T>;
  }

  /** When the watch last caught up: at first, or after a failure. */
  get syncedAt(): number {
    return this.#syncedAt;
  }

  get isUsed(): boolean {
    return ([NEEDED, WANTED, HELD] as const).some((topic) => this.subscribers.get(topic).size > 0);
  }

  /** The records under a topic, as the same list until any record changes. */
  snapshot(topic: string): readonly T[] {
    const records = this.#snapshots.get(topic) ?? [...this.records.get(topic)];
    this.#snapshots.set(topic, records);
    return records;
  }

  /** Returns whether anyone was subscribed. */
  notify(topics: Topic[]): boolean {
    let heard = false;
    for (const topic of topics) {
      for (const subscriber of this.subscribers.get(topic)) {
        subscriber.notify(subscriber.tenant, this.#kind.endsWith('services') || typeof topic === 'symbol');
        heard = true;
      }
    }
    return heard;
  }

  #changed(previous: T | undefined, next: T | undefined): boolean {
    const { topicsOf, onChange } = this.#rules;
    const [before, after] = [previous ? topicsOf(previous) : [], next ? topicsOf(next) : []];
    if (this.#snapshots.size > 0) this.#snapshots.clear();
    if (previous) for (const topic of before) this.records.delete(topic, previous);
    if (next) for (const topic of after) this.records.add(topic, next);
    if (next && !previous) this.#forget(idOf(next));
    if (previous && !next) this.#remember(previous);
    const others = onChange ? onChange(previous, next) : [];
    return others === undefined || this.notify([...before, ...after, ...others]);
  }

  #remember(deleted: T): void {
    const { topicsOf, rememberMs } = this.#rules;
    if (!rememberMs) return;
    const record = { ...deleted, departedAt: performance.now() };
    for (const topic of topicsOf(record)) this.departed.add(topic, record);
    const timer = setTimeout(() => this.#forget(idOf(record)), rememberMs).unref();
    this.#tombstones.set(idOf(record), { record, timer });
  }

  #forget(id: string): void {
    const tombstone = this.#tombstones.get(id);
    if (!tombstone) return;
    clearTimeout(tombstone.timer);
    this.#tombstones.delete(id);
    const topics = this.#rules.topicsOf(tombstone.record);
    for (const topic of topics) this.departed.delete(topic, tombstone.record);
    this.notify(topics);
  }
}
