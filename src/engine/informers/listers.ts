// The lister cache. It remembers what each tenant's render read: that is the index from object to tenant, and a watch
// is open exactly as long as some tenant reads from it.
import { isDeepStrictEqual } from 'node:util';
import type { Freshness } from '../../core/plan/plan.ts';
import type { Problem } from '../../core/problem.ts';
import { LABELS, type Named, type Pod, type Records } from '../../core/records.ts';
import type { ClusterView } from '../../core/resolve/view.ts';
import { MultiMap } from '../../util/multimap.ts';
import type { Informer, Informers } from './informer.ts';

type Cached = 'services' | 'endpoints' | 'pods' | 'nodes';

/** The topics under which a record can be read. */
const TOPICS: { [K in Cached]: (record: Records[K]) => string[] } = {
  services: ({ tenant, app, pool }) => [`tenant ${tenant ?? ''}`, `pool ${app ?? ''}/${pool ?? ''}`],
  endpoints: ({ service }) => [service],
  pods: ({ deployment, terminating }) => [
    ...(deployment ? [`deployment ${deployment}`] : []),
    ...(terminating ? ['terminating '] : []),
  ],
  nodes: () => ['all'],
};
/** The topic of the watch's own state, which everyone who depends on the watch subscribes to. */
const STATE = Symbol('state');
type Topic = string | typeof STATE;

interface Index<T extends Named = Named> {
  key: string;
  watch: Informer<T>;
  records: MultiMap<string, T>;
  subscribers: MultiMap<Topic, Subscriber>;
}

export interface Subscriber {
  /** Empty for a reader that is no tenant. */
  tenant: string;
  /** Called when something that was read has changed. `servicesChanged`: it may change which Services feed the tenant. */
  notify: (tenant: string, servicesChanged: boolean) => void;
}

export interface Observation<T> {
  value: T;
  freshness: Freshness;
  forbidden: Problem[];
}

export type Observe = <T>(read: (view: ClusterView) => T) => Observation<T>;

export class Listers {
  /** Pods that wait for the readiness gate, by namespace. */
  readonly gated = new MultiMap<string, Pod>();
  readonly #onGated: () => void;
  readonly #informers: Informers;
  readonly #nodeSelector: string | undefined;
  readonly #reads = new Map<Subscriber, Map<Index, Topic[]>>();
  readonly #indexes = new Map<string, Index>();

  constructor(informers: Informers, nodeSelector: string | undefined, onGated: () => void) {
    this.#onGated = onGated;
    this.#informers = informers;
    this.#nodeSelector = nodeSelector;
  }

  /** Runs `work`, and from then on notifies `subscriber` of changes to exactly what it observed. */
  track<T>(subscriber: Subscriber, work: (observe: Observe) => T): T {
    const reads = new Map<Index, Set<Topic>>();
    try {
      return work((read) => this.#observe(read, reads));
    } finally {
      this.#subscribe(subscriber, reads);
    }
  }

  /** The tenants that depend on the pods of a namespace. */
  podSubscribers(namespace: string): ReadonlySet<Subscriber> {
    const subscribers = this.#indexes.get(`pods ${namespace}`)?.subscribers.get(STATE) ?? [];
    return new Set([...subscribers].filter(({ tenant }) => tenant !== ''));
  }

  /** Whether the Services and endpoints that are wanted of a namespace are up to date. */
  isCurrent(namespace: string): boolean {
    const keys = ['services ', `services ${namespace}`, `endpoints ${namespace}`];
    return keys.every((key) => (this.#indexes.get(key)?.watch.state ?? 'synced') === 'synced');
  }

  #observe<T>(read: (view: ClusterView) => T, reads: Map<Index, Set<Topic>>): Observation<T> {
    const touched = new Set<Index>();
    const used = new Set<Index>();
    const open = <K extends Cached>(kind: K, namespace: string, topic: Topic = STATE): Index<Records[K]> => {
      const index = this.#index(kind, namespace);
      reads.set(index, (reads.get(index) ?? new Set<Topic>([STATE])).add(topic));
      touched.add(index);
      if (topic !== STATE) used.add(index);
      return index;
    };
    const list = <K extends Cached>(kind: K, namespace: string, topic: string): Records[K][] => [
      ...open(kind, namespace, topic).records.get(topic),
    ];
    const value = read({
      services: (namespace, tenant) => list('services', namespace, `tenant ${tenant}`),
      nearMatches: (namespace, pool) => list('services', namespace, `pool ${pool}`),
      endpoints: ({ namespace, name }) => list('endpoints', namespace, name),
      pod: (namespace, name) => (name ? open('pods', namespace, name).watch.records.get(name) : undefined),
      podsOf: (namespace, deployment) => list('pods', namespace, `deployment ${deployment}`),
      terminatingPods: (namespace) => list('pods', namespace, 'terminating '),
      nodes: () => list('nodes', '', 'all'),
      watch: (kind, namespace) => void open(kind, namespace),
    });
    const behind = [...used].filter(({ watch }) => watch.state !== 'synced');
    const freshness = behind.some(({ watch }) => !watch.everSynced)
      ? 'unsynced'
      : behind.length > 0
        ? 'stale'
        : 'fresh';
    const forbidden = [...touched].flatMap(({ watch }) =>
      watch.failure?.reason === 'Forbidden' ? [watch.failure] : [],
    );
    return { value, freshness, forbidden };
  }

  #subscribe(subscriber: Subscriber, reads: Map<Index, Set<Topic>>): void {
    for (const [index, topics] of reads) for (const topic of topics) index.subscribers.add(topic, subscriber);
    for (const [index, topics] of this.#reads.get(subscriber) ?? []) {
      for (const topic of topics) if (!reads.get(index)?.has(topic)) index.subscribers.delete(topic, subscriber);
      if (index.subscribers.get(STATE).size > 0) continue;
      this.#indexes.delete(index.key);
      this.#informers.close(index.watch);
      const { kind, namespace } = index.watch.spec;
      if (kind === 'pods') for (const pod of [...this.gated.get(namespace)]) this.#noteGated(pod, undefined);
    }
    if (reads.size === 0) this.#reads.delete(subscriber);
    else this.#reads.set(subscriber, new Map([...reads].map(([index, topics]) => [index, [...topics]])));
  }

  #index<K extends Cached>(kind: K, namespace: string): Index<Records[K]> {
    const key = `${kind} ${namespace}`;
    const known = this.#indexes.get(key);
    if (known) return known as Index<Records[K]>;

    const records = new MultiMap<string, Records[K]>();
    const subscribers = new MultiMap<Topic, Subscriber>();
    const notify = (topic: Topic): boolean => {
      for (const subscriber of subscribers.get(topic)) {
        subscriber.notify(subscriber.tenant, kind === 'services' || topic === STATE);
      }
      return subscribers.get(topic).size > 0;
    };
    const changed = (previous: Records[K] | undefined, next: Records[K] | undefined): boolean => {
      const [before, after] = [previous ? TOPICS[kind](previous) : [], next ? TOPICS[kind](next) : []];
      if (previous) for (const topic of before) records.delete(topic, previous);
      if (next) for (const topic of after) records.add(topic, next);
      if (kind === 'pods') {
        const pods = [previous, next] as (Pod | undefined)[];
        this.#noteGated(pods[0], pods[1]);
        // An opening gate changes no member.
        const [was, is] = pods.map((pod) => pod && !pod.terminating && { ...pod, gated: false, labels: undefined });
        if (was && isDeepStrictEqual(was, is)) return true;
        after.push(...[previous, next].flatMap((pod) => pod?.name ?? []));
      }
      return [...before, ...after].map(notify).includes(true);
    };
    const labelSelector = kind === 'nodes' ? this.#nodeSelector : namespace ? undefined : LABELS.tenant;
    const watch = this.#informers.open(
      { kind, namespace, labelSelector },
      { changed, stateChanged: () => notify(STATE) },
    );
    const index = { key, watch, records, subscribers };
    this.#indexes.set(key, index);
    return index;
  }

  #noteGated(previous: Pod | undefined, next: Pod | undefined): void {
    if (previous?.gated) this.gated.delete(previous.namespace, previous);
    if (next?.gated) this.gated.add(next.namespace, next);
    if (previous?.gated || next?.gated) this.#onGated();
  }
}
