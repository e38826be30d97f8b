// The engine's only ways to the outside.
import type { PartitionContents } from '../core/plan/adoption.ts';
import type { PostResult } from '../core/batch/outcome.ts';
import type { JsonObject } from '../core/json.ts';
import type { Action, State } from '../core/plan/plan.ts';
import type { Problem } from '../core/problem.ts';
import type { Kind, Named, Pod, Records } from '../core/records.ts';
import type { PoolReport } from '../core/resolve/render.ts';
import type { Lookup } from '../core/template/template.ts';

export interface WatchSpec<K extends Kind = Kind> {
  kind: K;
  /** Empty for the whole cluster. */
  namespace: string;
  name?: string;
  labelSelector?: string | undefined;
}

export interface Store<T> {
  /** A complete list. The watch is up to date from here on. */
  replace(records: T[]): void;
  put(record: T): void;
  remove(object: Named): void;
  /** The watch is not up to date until the next `replace` or `recovered`. */
  failed(problem: Problem): void;
  recovered(): void;
}

export interface GateCondition {
  open: boolean;
  reason: string;
  message: string;
}

export interface Cluster {
  /** Feeds `store`, retrying for ever, until `signal` aborts. */
  watch<K extends Kind>(spec: WatchSpec<K>, store: Store<Records[K]>, signal: AbortSignal): void;
  clusterId(): Promise<string | Problem>;
  setGate(pod: Pod, condition: GateCondition): Promise<Problem | undefined>;
}

/** The appliance gave no usable answer. Its message is safe to show. */
export class ApplianceFault extends Error {
  /** `unknown`: a write may have been applied, in whole or in part. */
  readonly kind: 'unavailable' | 'unknown' | 'busy' | 'login';

  constructor(kind: ApplianceFault['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

export interface PostOptions {
  /** Asked last thing before the request leaves. */
  mayWrite?: () => boolean;
  /** Stops waiting for the reply. The outcome is then unknown. */
  giveUp?: AbortSignal;
}

/** Every method may throw an ApplianceFault. */
export interface LoadBalancer {
  readonly name: string;
  schemaVersion(): Promise<string>;
  /** The stored copy of every tenant, each with its `optimisticLockKey`. */
  read(): Promise<Map<string, JsonObject>>;
  partitions(): Promise<Set<string>>;
  /** The virtual servers and pools that the device has where this tenant would go. */
  survey(tenant: string): Promise<PartitionContents>;
  post(request: JsonObject, options?: PostOptions): Promise<PostResult>;
  save(): Promise<void>;
}

export interface Leadership {
  /** Differs for each spell as leader; undefined while this process must not write. */
  term(): number | undefined;
  onChange(listener: () => void): void;
  leaderName?(): string | undefined;
}

export interface PostReport {
  appliance: string;
  actions: Action[];
  outcome: 'applied' | 'partial' | 'rejected' | 'failed';
  detail?: string;
  durationMs: number;
  /** For each delivered tenant, from the first event to the appliance's confirmation. */
  latenciesMs: number[];
}

export interface Reporter {
  problem(problem: Problem, active: boolean): void;
  posted(report: PostReport): void;
  /** `relevant` is false when no tenant depends on what changed. */
  event(kind: Kind, relevant: boolean): void;
  rendered(tenant: string): void;
}

export interface TenantStatus {
  tenant: string;
  state: State;
  source: string | undefined;
  namespaces: Lookup | undefined;
  /** ISO time of this process's last successful post. */
  lastPost: string | undefined;
  pools: PoolReport[];
  /** Whether the appliance holds these pools as they are. */
  delivered: boolean;
  problems: Problem[];
}

export interface ApplianceStatus {
  appliance: string;
  up: boolean;
  oldestUndeliveredSeconds: number;
  tenants: TenantStatus[];
}

export const WATCH_STATES = ['syncing', 'synced', 'failing'] as const;
export type WatchState = (typeof WATCH_STATES)[number];

export interface Status {
  leader: boolean;
  /** With leader election, the leader's host name, which in a pod is the pod's name. */
  leaderName: string | undefined;
  /** What keeps the agent from being ready; empty when it is. */
  missing: string[];
  watches: Partial<Record<Kind, Record<WatchState | 'objects', number>>>;
  problems: Problem[];
  appliances: ApplianceStatus[];
}
