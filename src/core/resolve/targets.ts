// The addresses and ports that one Service offers to one slot, and what is needed to find them.
import { memoize } from '../../util/memoize.ts';
import { has, type Sorted } from '../../util/sorted.ts';
import type { Note, Reason } from '../problem.ts';
import { idOf, type EndpointGroup, type Service } from '../records.ts';
import type { Inquiry } from './evidence.ts';

export const MEMBER_TYPES = ['auto', 'cluster', 'nodeport', 'nodeportlocal'] as const;

export interface MemberOptions {
  memberType: (typeof MEMBER_TYPES)[number];
  endpointSource: 'endpointslices' | 'endpoints';
  useNodeInternal: boolean;
  nodeSelector: string | undefined;
  /** How long members stay after their Service or its endpoints are deleted. */
  deleteDelayMs: number;
  shareNodes: boolean;
  drain: boolean;
  readinessGate: boolean;
}

/** The index of each state in `ADMIN_STATES`, so a higher rank is more restrictive. */
export const RANKS = { enabled: 0, disabled: 1, offline: 2 } as const;

export interface Target {
  address: string;
  port: number;
}

/** Targets that differ only in their addresses, of which there is at least one. */
export interface TargetSet {
  addresses: Sorted;
  port: number;
  /** One of `RANKS`. */
  rank: number;
  /** For members that are kept exactly as they are: whether their nodes are shared. */
  shared?: boolean | undefined;
}

/** Where some pods are reached. */
export interface PodRoute {
  podAddresses: Sorted;
  /** Undefined when they lack the named target port. */
  port: number | undefined;
  /** The address of the target, if that is not the pod's own. */
  via?: string | undefined;
}

export interface Targets {
  /** An address may be in several sets. */
  targets: TargetSet[];
  /** Whether the addresses are nodes', which many tenants have in common. */
  onNodes: boolean;
  /** With the readiness gate on and pods as members: what `targetOf` needs. */
  byPod?: PodRoute[] | undefined;
  /** The targets whose pods wait for the readiness gate. */
  gated?: Target[];
  /** Why there are no targets. */
  empty?: Note;
  /** The endpoints that were looked at, which say whose each address is. */
  groups?: EndpointGroup[] | undefined;
  /** What was held or skipped. */
  notes?: Note[];
}

export interface TargetQuery extends Pick<Inquiry, 'service' | 'isMember'> {
  servicePort: number;
  protocols: () => Set<string>;
  /** Deployments whose pods are disabled. */
  disabled: string[];
}

export interface TargetContext extends TargetQuery, Inquiry {
  options: MemberOptions;
  groups: () => EndpointGroup[];
}

/** Each gated pod has a route of its own, so those are found by address. The numbers are positions in the list. */
const indexOf = memoize((byPod: PodRoute[]) => {
  const [single, several] = [new Map<string, number>(), [] as [number, PodRoute][]];
  for (const [at, route] of byPod.entries()) {
    const [only, other] = route.podAddresses;
    if (only !== undefined && other === undefined) single.set(only, at);
    else several.push([at, route]);
  }
  return { single, several };
});

/** The target of a serving pod's address. Null if the pod has none, and undefined if it is not listed. */
export function targetOf(byPod: PodRoute[], address: string): Target | null | undefined {
  const { single, several } = indexOf(byPod);
  const last = several.findLast(([, { podAddresses }]) => has(podAddresses, address))?.[0] ?? -1;
  const route = byPod[Math.max(last, single.get(address) ?? -1)];
  return route && (route.port === undefined ? null : { address: route.via ?? address, port: route.port });
}

export function none(reason: Reason, message: string): Targets {
  return { targets: [], onNodes: false, empty: { reason, message } };
}

export function noReadyPods(service: Service): Targets {
  const why = service.selector
    ? 'has no ready pods; check its selector, target port and probes'
    : 'has no selector and no ready endpoints; give it a selector, or create its endpoints';
  return none('NoReadyPods', `Service ${idOf(service)} ${why}`);
}
