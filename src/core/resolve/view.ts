// What rendering may know of the cluster. Reads are answered from memory, and tell the cache what to watch.
import type { Endpoints, Node, Pod, Service } from '../records.ts';

export interface ClusterView {
  /** Services labelled for a tenant, in one namespace or ('') in all. */
  services(namespace: string, tenant: string): Service[];
  /** Services labelled for `application/pool`, whatever their tenant label says. */
  nearMatches(namespace: string, pool: string): Service[];
  endpoints(service: Service): Endpoints[];
  pod(namespace: string, name: string): Pod | undefined;
  podsOf(namespace: string, deployment: string): Pod[];
  terminatingPods(namespace: string): Pod[];
  nodes(): Node[];
  /** Keeps a watch open that this render may not read from. */
  watch(kind: 'endpoints' | 'pods', namespace: string): void;
}
