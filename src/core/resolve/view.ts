// What rendering may know of the cluster. Reads are answered from memory, and tell the listers what to watch.
import type { Endpoints, Named, Node, Pod, Service } from '../records.ts';

/** `cutOff`: so many nodes have stopped reporting that the fault is likely the control plane's. */
export type ControlPlane = 'connected' | 'cutOff' | 'recovering';

/** A Service that lists an address as ready. */
export interface AddressUser extends Named {
  pod: string | undefined;
  /** When the record that says so last changed. */
  changedAt: number;
}

/** `stale`: a watch has synced before, but is failing or reconnecting now. `unsynced`: a watch has never synced. */
export type Freshness = 'fresh' | 'stale' | 'unsynced';

/** How far some reads can be trusted. */
export interface Reading {
  freshness: Freshness;
  /** Whether a watch behind them has failed, as opposed to being about to sync. */
  failing: boolean;
}

export interface ClusterView {
  /** The cluster's name. */
  cluster: string;
  /** The view of another cluster. One that the agent does not have can never be read. */
  of(cluster: string): ClusterView;
  /** This cluster's view in which `service` finds a Service whatever its labels. */
  byName(): ClusterView;
  /** Runs `work`, and says how fresh the watches are that it read from. */
  attempt<T>(work: () => T): Reading & { value: T };
  /**
   * Makes the reads in `work` count as stale from the moment that their watch is interrupted, and not only once it has
   * failed. Use it where a moment's lag does lasting harm, as when a pool would go to a Service whose pods have just gone.
   */
  strictly: (work: () => void) => void;

  /** Services labelled for a tenant, in one namespace or ('') in all. */
  services(namespace: string, tenant: string): Service[];
  /** Counts as a read of `services`, for work that relies on an earlier one. */
  relyOnServices(namespace: string): void;
  /** Services labelled for `application/pool`, whatever their tenant label says. */
  nearMatches(namespace: string, pool: string): Service[];
  /** A Service by name, if it has any of the labels. */
  service(name: Named): Service | undefined;
  endpoints(service: Named): Endpoints[];
  pod(namespace: string, name: string): Pod | undefined;
  podsOf(namespace: string, deployment: string): Pod[];
  terminatingPods(namespace: string): Pod[];
  /** The same list for as long as none of them changes, so that pools can share what is derived from it. */
  nodes(labelSelector: string | undefined): readonly Node[];
  node(name: string): Node | undefined;
  /** Always `connected` without the right to read nodes. */
  controlPlane(): ControlPlane;
  /** The Services that list this address as ready, among all the endpoints that are watched. */
  usersOf(address: string): AddressUser[];

  /** These two give what was deleted less than --delete-delay ago, and has not come back. */
  departedService(namespace: string, name: Named): Service | undefined;
  departedEndpoints(service: Named): Endpoints[];
  /** Whether that watch has been up to date for less than that delay, so that a deletion may have been missed. */
  justSynced(kind: 'services' | 'endpoints', namespace: string): boolean;

  /** False if RBAC forbids the watch. It is for evidence that a render can do without, and reports no problem. */
  mayRead(kind: 'endpoints' | 'pods' | 'nodes', namespace: string): boolean;
  /** Keeps a watch open that this render may not read from. */
  watch(kind: 'endpoints' | 'pods' | 'nodes', namespace: string): void;
  now: number;
  /** Whether `now` is before `time`. If so, the tenant is also planned again at `time`. */
  isBefore(time: number): boolean;
}
