// The caches that renders read, one for each cluster. They remember what each tenant's render read: that is the index from
// object to tenant, and a watch is open exactly as long as some tenant reads from it.
import type { Problem } from '../../core/problem.ts';
import type { Named, Secret } from '../../core/records.ts';
import type { ClusterView, Reading } from '../../core/resolve/view.ts';
import { NO_CLUSTER, type Cluster } from '../ports.ts';
import { ClusterCache, type Inquirer, type Reads } from './cluster-cache.ts';
import type { Informers } from './informer.ts';
import type { Subscriber, TopicIndex } from './topic-index.ts';

export interface Observation<T> extends Reading {
  value: T;
  forbidden: Problem[];
}

/** The agent's own cluster, whose Secrets are the only ones that are read. */
export interface LocalView extends ClusterView {
  secret(name: Named): Secret | undefined;
}

export type Observe = <T>(read: (view: LocalView) => T) => Observation<T>;

export interface ListerOptions {
  localCluster: string;
  deleteDelayMs: number;
}

export interface ListerHooks {
  /** Gives the informers of another cluster. */
  informersFor: (name: string, cluster: Cluster) => Informers;
  /** A pod has begun or ceased to wait for the readiness gate. */
  onGated: () => void;
}

export class Listers {
  readonly local: ClusterCache;
  readonly #remotes = new Map<string, ClusterCache>();
  readonly #options: ListerOptions;
  readonly #hooks: ListerHooks;

  constructor(informers: Informers, remotes: Map<string, Informers>, options: ListerOptions, hooks: ListerHooks) {
    this.#options = options;
    this.#hooks = hooks;
    this.local = new ClusterCache(informers, options.deleteDelayMs, hooks.onGated);
    for (const [name, each] of remotes) this.#addRemote(name, each);
  }

  /** A template that was recovered from a marker may list a cluster that the agent no longer has. */
  remote(name: string): ClusterCache {
    return this.#remotes.get(name) ?? this.#addRemote(name, this.#hooks.informersFor(name, NO_CLUSTER));
  }

  /** Runs `work`, and from then on notifies `subscriber` of changes to exactly what it observed. */
  track<T>(subscriber: Subscriber, work: (observe: Observe) => T): { value: T; requeueAt: number } {
    const plan: PlanReads = { byCache: new Map(), requeueAt: Infinity };
    try {
      const value = work((read) => this.#observe(read, plan));
      return { value, requeueAt: plan.requeueAt };
    } finally {
      for (const cache of [this.local, ...this.#remotes.values()]) cache.subscribe(subscriber, plan.byCache.get(cache));
    }
  }

  #addRemote(name: string, informers: Informers): ClusterCache {
    const cache = new ClusterCache(informers, this.#options.deleteDelayMs, this.#hooks.onGated);
    this.#remotes.set(name, cache);
    return cache;
  }

  #observe<T>(read: (view: LocalView) => T, plan: PlanReads): Observation<T> {
    const opened = new Set<TopicIndex>();
    const attempts = new Attempts();
    const now = performance.now();
    let strictDepth = 0;
    const inquirer: Inquirer = {
      isStrict: () => strictDepth > 0,
      strictly: (work) => {
        strictDepth++;
        work();
        strictDepth--;
      },
      now,
      isBefore: (time) => {
        if (now < time) plan.requeueAt = Math.min(plan.requeueAt, time);
        return now < time;
      },
      opened: (index) => void opened.add(index),
      readBehind: attempts.readBehind,
    };
    const viewOf = (cluster: string, byName: boolean): LocalView => {
      const cache = cluster === this.#options.localCluster ? this.local : this.remote(cluster);
      const reads = plan.byCache.get(cache) ?? { topics: new Map(), addresses: [] };
      plan.byCache.set(cache, reads);
      return Object.assign(cache.view(reads, inquirer, byName), {
        cluster,
        of: (other: string) => viewOf(other, false),
        byName: () => viewOf(cluster, true),
        attempt: attempts.run,
      });
    };
    const outcome = attempts.run(() => read(viewOf(this.#options.localCluster, false)));
    const forbidden = [...opened].flatMap(({ informer: { failure } }) =>
      failure?.reason === 'Forbidden' ? [failure] : [],
    );
    return { ...outcome, forbidden };
  }
}

/** All that one plan has read. */
interface PlanReads {
  byCache: Map<ClusterCache, Reads>;
  /** The earliest time at which the plan has asked to be made again. */
  requeueAt: number;
}

/**
 * Says how fresh the watches were that a piece of work read. Attempts nest, and a read counts for all that are open.
 */
class Attempts {
  /** For each attempt that is under way, the watches that were behind when it read them. */
  readonly #open: Set<TopicIndex>[] = [];

  readonly readBehind = (index: TopicIndex): void => {
    for (const behind of this.#open) behind.add(index);
  };

  readonly run = <T>(work: () => T): Reading & { value: T } => {
    const behind = new Set<TopicIndex>();
    this.#open.push(behind);
    const value = work();
    this.#open.pop();
    const watches = [...behind].map(({ informer }) => informer);
    return {
      value,
      freshness: watches.some(({ everSynced }) => !everSynced) ? 'unsynced' : watches.length > 0 ? 'stale' : 'fresh',
      failing: watches.some(({ failure }) => failure),
    };
  };
}
