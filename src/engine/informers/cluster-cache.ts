// One cluster's watches and records, indexed by what renders have read of them.
import { isDeepStrictEqual } from 'node:util';
import {
  idOf,
  LABELS,
  parseId,
  type Endpoints,
  type Named,
  type Node,
  type Pod,
  type Records,
  type Secret,
} from '../../core/records.ts';
import type { ClusterView, ControlPlane } from '../../core/resolve/view.ts';
import { MultiMap } from '../../util/multimap.ts';
import type { WatchSpec } from '../ports.ts';
import { AddressIndex } from './addresses.ts';
import { ControlPlaneState } from './control-plane.ts';
import type { Informers } from './informer.ts';
import {
  HELD,
  NEEDED,
  RECONNECTED,
  TopicIndex,
  WANTED,
  type IndexRules,
  type Subscriber,
  type Topic,
} from './topic-index.ts';

type Cached = 'services' | 'namedservices' | 'endpoints' | 'pods' | 'nodes' | 'secrets';

/** All that one plan has read of this cluster. */
export interface Reads {
  topics: Map<TopicIndex, Set<Topic>>;
  addresses: string[];
}

/** The render for which a view reads. */
export interface Inquirer extends Pick<ClusterView, 'now' | 'isBefore' | 'strictly'> {
  /** Whether the render is inside `strictly`. */
  isStrict: () => boolean;
  /** The render needs this watch to be open. */
  opened: (index: TopicIndex) => void;
  /** The render has read this watch's records while they may have been out of date. */
  readBehind: (index: TopicIndex) => void;
}

type CacheView = Omit<ClusterView, 'cluster' | 'of' | 'byName' | 'attempt'> & {
  secret: (name: Named) => Secret | undefined;
};

const NO_READS: Reads = { topics: new Map(), addresses: [] };

export class ClusterCache {
  /** Pods that wait for the readiness gate, by namespace. */
  readonly gated = new MultiMap<string, Pod>();
  readonly #onGated: () => void;
  readonly #informers: Informers;
  readonly #delayMs: number;
  readonly #topics = new Map<Subscriber, Map<TopicIndex, Topic[]>>();
  readonly #indexes = new Map<string, TopicIndex>();
  readonly #addresses = new AddressIndex(() => this.#allEndpoints());
  readonly #controlPlane: ControlPlaneState;

  constructor(informers: Informers, deleteDelayMs: number, onGated: () => void) {
    this.#onGated = onGated;
    this.#informers = informers;
    this.#delayMs = deleteDelayMs;
    const nodes = (): Iterable<Node> =>
      (this.#indexes.get('nodes ')?.informer.records.values() ?? []) as Iterable<Node>;
    this.#controlPlane = new ControlPlaneState(nodes, deleteDelayMs);
  }

  /** The tenants that depend on the pods of a namespace. */
  tenantsWithPodsIn(namespace: string): string[] {
    const subscribers = this.#indexes.get(`pods ${namespace}`)?.subscribers.get(NEEDED) ?? [];
    return [...new Set([...subscribers].flatMap(({ tenant }) => tenant || []))];
  }

  /** Whether the Services and endpoints that are wanted of a namespace are up to date. */
  isCurrent(namespace: string): boolean {
    const keys = ['services ', `services ${namespace}`, `namedservices ${namespace}`, `endpoints ${namespace}`];
    return keys.every((key) => (this.#indexes.get(key)?.informer.state ?? 'synced') === 'synced');
  }

  /**
   * A view that records in `reads` whatever is read through it. With `byName`, it sees Services whatever their labels.
   */
  view(reads: Reads, inquirer: Inquirer, byName: boolean): CacheView {
    const { now, isBefore, strictly } = inquirer;
    const services = byName ? 'namedservices' : 'services';
    const subscribe = <K extends Cached>(kind: K, scope: string, topic: Topic): TopicIndex<Records[K]> => {
      const index = this.#index(kind, scope);
      reads.topics.set(index, (reads.topics.get(index) ?? new Set<Topic>()).add(topic));
      if (topic === NEEDED) inquirer.opened(index);
      return index as unknown as TopicIndex<Records[K]>;
    };
    const read = <K extends Cached>(kind: K, scope: string, topic: Topic): TopicIndex<Records[K]> => {
      const index = subscribe(kind, scope, NEEDED);
      const awaited = index.informer.reconnecting && inquirer.isStrict();
      if (awaited) subscribe(kind, scope, RECONNECTED);
      if (awaited || index.informer.state !== 'synced') inquirer.readBehind(index as unknown as TopicIndex);
      return subscribe(kind, scope, topic);
    };
    const list = <K extends Cached>(kind: K, scope: string, topic: string): Records[K][] => [
      ...read(kind, scope, topic).records.get(topic),
    ];
    const mayRead = (kind: Cached, scope: string): boolean =>
      subscribe(kind, scope, WANTED).informer.failure?.reason !== 'Forbidden';
    const controlPlane = (): ControlPlane => {
      if (!mayRead('nodes', '')) return 'connected';
      // After a cut-off, endpoints may reconnect before nodes do. Their pods would then look unready on healthy nodes,
      // and be removed.
      strictly(() => read('nodes', '', 'control plane'));
      return this.#controlPlane.get(isBefore);
    };
    return {
      services: (namespace, tenant) => list('services', namespace, `tenant ${tenant}`),
      relyOnServices: (namespace) => void read('services', namespace, NEEDED),
      nearMatches: (namespace, pool) => list('services', namespace, `pool ${pool}`),
      service: (name) => list(services, name.namespace, idOf(name))[0],
      secret: (name) => list('secrets', idOf(name), 'secret')[0],
      endpoints: ({ namespace, name }) => list('endpoints', namespace, name),
      pod: (namespace, name) => (name ? read('pods', namespace, name).informer.records.get(name) : undefined),
      podsOf: (namespace, deployment) => list('pods', namespace, `deployment ${deployment}`),
      terminatingPods: (namespace) => list('pods', namespace, 'terminating '),
      nodes: (labelSelector = '') => read('nodes', labelSelector, 'all nodes').snapshot('all nodes'),
      node: (name) => read('nodes', '', name).informer.records.get(name),
      usersOf: (address) => {
        reads.addresses.push(address);
        return this.#addresses.usersOf(address);
      },
      departedService: (namespace, name) => [...read(services, namespace, idOf(name)).departed.get(idOf(name))][0],
      departedEndpoints: ({ namespace, name }) => [...read('endpoints', namespace, name).departed.get(name)],
      justSynced: (kind, namespace) =>
        isBefore(subscribe(kind === 'services' ? services : kind, namespace, NEEDED).syncedAt + this.#delayMs),
      watch: (kind, namespace) => void subscribe(kind, namespace, kind === 'nodes' ? HELD : NEEDED),
      controlPlane,
      mayRead,
      now,
      isBefore,
      strictly,
    };
  }

  /** From now on notifies `subscriber` of changes to exactly these reads. */
  subscribe(subscriber: Subscriber, { topics: read, addresses } = NO_READS): void {
    for (const [index, topics] of read) for (const topic of topics) index.subscribers.add(topic, subscriber);
    for (const [index, topics] of this.#topics.get(subscriber) ?? []) {
      for (const topic of topics) if (!read.get(index)?.has(topic)) index.subscribers.delete(topic, subscriber);
      if (!index.isUsed) this.#close(index);
    }
    if (read.size === 0) this.#topics.delete(subscriber);
    else this.#topics.set(subscriber, new Map([...read].map(([index, topics]) => [index, [...topics]])));
    this.#addresses.subscribe(subscriber, addresses);
  }

  #index(kind: Cached, scope: string): TopicIndex {
    const key = `${kind} ${scope}`;
    let index = this.#indexes.get(key);
    if (!index) {
      index = new TopicIndex(this.#informers, specOf(kind, scope), this.#rulesFor(scope)[kind] as IndexRules<Named>);
      this.#indexes.set(key, index);
    }
    return index;
  }

  #close({ informer }: TopicIndex): void {
    const { kind } = informer.spec;
    this.#indexes.delete(`${kind} ${scopeOf(informer.spec)}`);
    this.#informers.close(informer);
    for (const record of informer.records.values()) {
      if (kind === 'pods') this.#noteGated(record as Pod, undefined);
      if (kind === 'endpoints') this.#addresses.changed(record as Endpoints, undefined);
    }
  }

  #rulesFor(scope: string): { [K in Cached]: IndexRules<Records[K]> } {
    const rememberMs = this.#delayMs;
    return {
      services: {
        topicsOf: (each) => [`tenant ${each.tenant ?? ''}`, `pool ${each.app ?? ''}/${each.pool ?? ''}`, idOf(each)],
        rememberMs,
      },
      namedservices: { topicsOf: (each) => [idOf(each)], rememberMs },
      secrets: { topicsOf: () => ['secret'] },
      endpoints: {
        topicsOf: ({ service }) => [service],
        rememberMs,
        onChange: (previous, next) => {
          this.#addresses.changed(previous, next);
          return [];
        },
      },
      pods: {
        topicsOf: ({ deployment, terminating }) => [
          ...(deployment ? [`deployment ${deployment}`] : []),
          ...(terminating ? ['terminating '] : []),
        ],
        onChange: (previous, next) => this.#podChanged(previous, next),
      },
      nodes: {
        topicsOf: ({ status }) => ['all nodes', ...(status === 'Unknown' ? ['unknown nodes'] : [])],
        onChange: (previous, next) => (scope ? [] : this.#nodeChanged(next ?? previous)),
      },
    };
  }

  #podChanged(previous: Pod | undefined, next: Pod | undefined): string[] | undefined {
    this.#noteGated(previous, next);
    // A pod whose gate opens is a member already, so that change alone need not render its tenant.
    const essence = (pod: Pod | undefined): unknown =>
      pod && !pod.terminating && { ...pod, gated: false, labels: undefined, readiness: pod.joinable || pod.readiness };
    const was = essence(previous);
    return was && isDeepStrictEqual(was, essence(next)) ? undefined : [(next ?? previous)?.name ?? ''];
  }

  #nodeChanged(node: Node | undefined): string[] {
    const records = this.#indexes.get('nodes ')?.records;
    const [all = 0, unknown = 0] = [records?.get('all nodes').size, records?.get('unknown nodes').size];
    return [node?.name ?? '', ...(this.#controlPlane.count(unknown, all) ? ['control plane'] : [])];
  }

  #noteGated(previous: Pod | undefined, next: Pod | undefined): void {
    if (previous?.gated) this.gated.delete(previous.namespace, previous);
    if (next?.gated) this.gated.add(next.namespace, next);
    if (previous?.gated || next?.gated) this.#onGated();
  }

  *#allEndpoints(): Iterable<Endpoints> {
    for (const { informer } of this.#indexes.values()) {
      if (informer.spec.kind === 'endpoints') yield* informer.records.values() as Iterable<Endpoints>;
    }
  }
}

/** `scope` is a namespace, for nodes a label selector, and for a Secret its id. '' is everything. */
function specOf(kind: Cached, scope: string): WatchSpec {
  if (kind === 'nodes') return { kind, namespace: '', labelSelector: scope || undefined };
  if (kind === 'secrets') return { kind, ...parseId(scope) };
  return { kind, namespace: scope, labelSelector: scope ? undefined : LABELS.tenant };
}

function scopeOf({ kind, namespace, name, labelSelector = '' }: WatchSpec): string {
  if (kind === 'nodes') return labelSelector;
  return name === undefined ? namespace : idOf({ namespace, name });
}
