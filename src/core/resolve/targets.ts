// The addresses and ports that one Service offers to one slot.
import { brief } from '../../util/text.ts';
import type { Note, Reason } from '../problem.ts';
import {
  familyOf,
  idOf,
  selects,
  type Endpoint,
  type EndpointGroup,
  type Service,
  type ServicePort,
} from '../records.ts';
import { endpointGroupsOf, fitNodes, isOnUnfitNode, type Inquiry } from './evidence.ts';
import { describePorts, matchPort } from './service-port.ts';
import type { ClusterView } from './view.ts';

export const MEMBER_TYPES = ['auto', 'cluster', 'nodeport', 'nodeportlocal'] as const;

export interface MemberOptions {
  memberType: (typeof MEMBER_TYPES)[number];
  endpointSource: 'endpointslices' | 'endpoints';
  useNodeInternal: boolean;
  nodeSelector: string | undefined;
  /** How long members outlast a gap in what they are found through. */
  deleteDelayMs: number;
  shareNodes: boolean;
  drain: boolean;
  readinessGate: boolean;
}

export interface Target {
  address: string;
  port: number;
  disabled: boolean;
  /** A draining pod that no longer serves. Merely disabled, it would go on getting persistent clients. */
  offline?: boolean;
}

export interface Targets {
  targets: Target[];
  /** Whether the addresses are nodes', which many tenants have in common. */
  onNodes: boolean;
  /** With the readiness gate on and pods as members: the target of each serving pod address, or null for none. */
  byPod?: Map<string, Target | null> | undefined;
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

interface Context extends TargetQuery, Inquiry {
  options: MemberOptions;
  groups: () => EndpointGroup[];
}

export function findTargets(query: TargetQuery, view: ClusterView, options: MemberOptions): Targets {
  const { service } = query;
  let known: EndpointGroup[] | undefined;
  const notes = new Set<Note>();
  const inquiry = { ...query, view, note: (note: Note) => void notes.add(note) };
  const groups = (): EndpointGroup[] => (known ??= groupsOf(inquiry, options));
  const found = { ...resolve({ ...inquiry, options, groups }), notes: [...notes], groups: known };
  if (!found.empty || !known?.some((group) => group.endpoints.length > 0 && renamedPorts(service, group).length > 0)) {
    return found;
  }
  return {
    ...found,
    ...none(
      'NotSynced',
      `the endpoints of Service ${idOf(service)} still have its old port names; the members stay as they are`,
    ),
  };
}

/** Undefined if the Service's endpoints may not be read. */
export function hasReadyPods(query: TargetQuery, view: ClusterView): boolean | undefined {
  if (!view.mayRead('endpoints', query.service.namespace)) return undefined;
  const groups = endpointGroupsOf({ ...query, view, note: () => undefined });
  return groups.some(({ endpoints }) => endpoints.some(({ ready }) => ready));
}

/** Kubernetes rewrites a Service's endpoints a moment after its ports are renamed. Until then these match no port. */
function renamedPorts({ selector, ports }: Service, group: EndpointGroup): EndpointGroup['ports'] {
  return selector ? group.ports.filter(({ name }) => !ports.some((port) => port.name === name)) : [];
}

function resolve(context: Context): Targets {
  const { service, servicePort, protocols, groups, options } = context;
  if (service.isExternalName && groups().length === 0) {
    const fix = 'give the pool a member with "addressDiscovery": "fqdn" in place of its slot';
    return none('ExternalName', `Service ${idOf(service)} is of type ExternalName, and so has no endpoints; ${fix}`);
  }
  // A headless Service may list no ports at all; then only the slot knows which is meant.
  const port = service.ports.length > 0 ? matchPort(service, { servicePort, groups, protocols }) : undefined;

  if (port === 'unresolved') return { ...noReadyPods(service), byPod: options.readinessGate ? new Map() : undefined };
  if (typeof port === 'string') {
    const how = port === 'none' ? 'matches no port' : 'matches ports of several protocols';
    const fix = port === 'none' ? 'set it to one of them' : 'use the pool from a virtual server of one protocol';
    return none(
      'NoPortMatch',
      `servicePort ${servicePort} ${how} of Service ${idOf(service)}, which has ${describePorts(service)}; ${fix}`,
    );
  }
  const { memberType } = options;
  const viaNodes = memberType === 'nodeport' || (memberType === 'auto' && port?.nodePort !== undefined);
  return viaNodes ? nodeTargets(port, context) : podTargets(port, context);
}

function none(reason: Reason, message: string): Targets {
  return { targets: [], onNodes: false, empty: { reason, message } };
}

function noReadyPods(service: Service): Targets {
  const why = service.selector
    ? 'has no ready pods; check its selector, target port and probes'
    : 'has no selector and no ready endpoints; give it a selector, or create its endpoints';
  return none('NoReadyPods', `Service ${idOf(service)} ${why}`);
}

function groupsOf(inquiry: Inquiry, options: MemberOptions): EndpointGroup[] {
  const { service, view, note } = inquiry;
  const groups = endpointGroupsOf(inquiry);
  if (view.endpoints(service).some(({ malformed }) => malformed > 0)) {
    const message = `some endpoints of Service ${idOf(service)} are left out, as their addresses are not IP addresses; correct them`;
    note({ reason: 'MemberSkipped', message });
  }
  if (options.drain && options.endpointSource === 'endpoints') groups.push(...terminatingGroups(service, view));
  // A selectorless Service is often given every family, whichever its endpoints have.
  const primary = service.selector ? service.family : undefined;
  const present = [service.family, 'IPv4'].find((family) => groups.some((group) => group.family === family));
  return groups.filter(({ family }) => family === (primary ?? present ?? 'IPv6'));
}

/** v1 Endpoints drop a pod as soon as it starts to terminate, so such pods are found through the selector. */
function terminatingGroups(service: Service, view: ClusterView): EndpointGroup[] {
  return view.terminatingPods(service.namespace).flatMap((pod) => {
    if (!pod.terminating || !selects(service, pod)) return [];
    const { serving, ports: named } = pod.terminating;
    const ports = service.ports.flatMap(({ name, targetPort }) => {
      const port = typeof targetPort === 'number' ? targetPort : named.find((each) => each.name === targetPort)?.port;
      return port === undefined ? [] : [{ name, port }];
    });
    const endpoint = { ready: false, serving, terminating: true, node: undefined, pod: pod.name };
    return pod.addresses.map((address) => ({
      family: familyOf(address),
      ports,
      endpoints: [{ ...endpoint, address }],
    }));
  });
}

interface Backend {
  endpoint: Endpoint;
  /** Undefined when the pod lacks the named target port. */
  port: number | undefined;
  draining: boolean;
}

/** The endpoints that take traffic, as kube-proxy chooses them, and with `drain` those that are on their way out. */
function backends(
  port: ServicePort | undefined,
  context: Context,
  isReady: (endpoint: Endpoint) => boolean,
): Backend[] {
  const { drain } = context.options;
  const numberIn = (group: EndpointGroup, { name, targetPort }: ServicePort): number | undefined =>
    (
      group.ports.find((each) => each.name === name) ??
      renamedPorts(context.service, group).find((each) => each.port === targetPort)
    )?.port;
  const all = context.groups().flatMap((group) => {
    const number = port ? numberIn(group, port) : context.servicePort;
    return group.endpoints.map((endpoint) => ({ endpoint, port: number, draining: drain && endpoint.terminating }));
  });
  const chosen = all.filter(({ endpoint, draining }) => draining || isReady(endpoint));
  if (chosen.some((backend) => !backend.draining && backend.port !== undefined)) return chosen;
  const lastResort = all.filter(({ endpoint }) => endpoint.terminating && endpoint.serving);
  return [...lastResort.map((backend) => ({ ...backend, draining: false })), ...chosen];
}

function podTargets(port: ServicePort | undefined, context: Context): Targets {
  const { service, view, options } = context;
  const { namespace } = service;
  const local = options.memberType === 'nodeportlocal';
  if (local && !service.nodePortLocal) {
    return none('NoNodePort', `annotate Service ${idOf(service)} with nodeportlocal.antrea.io/enabled: "true"`);
  }
  const joins = (endpoint: Endpoint): boolean => {
    const { pod: name, address, terminating } = endpoint;
    const pod = options.readinessGate && name && !terminating ? view.pod(namespace, name) : undefined;
    return pod !== undefined && pod.joinable && pod.addresses.includes(address) && !isOnUnfitNode(endpoint, context);
  };
  const disabled = new Set(context.disabled.flatMap((name) => view.podsOf(namespace, name)).map(({ name }) => name));

  const targets: Target[] = [];
  const gated: Target[] = [];
  const byPod = options.readinessGate ? new Map<string, Target | null>() : undefined;
  for (const { endpoint, port: number, draining } of backends(port, context, (each) => each.ready || joins(each))) {
    if (number === undefined) {
      byPod?.set(endpoint.address, null);
      continue;
    }
    const direct = { address: endpoint.address, port: number, ...stateOf(endpoint, draining, disabled) };
    const target = local ? viaLocalPort(direct, endpoint, port, context) : direct;
    if (!target) continue;
    targets.push(target);
    if (endpoint.terminating) continue;
    byPod?.set(endpoint.address, target);
    if (!endpoint.ready) gated.push(target);
  }
  return targets.length > 0 ? { targets, onNodes: local, byPod, gated } : { ...noReadyPods(service), byPod };
}

function stateOf(
  { pod = '', serving }: Endpoint,
  draining: boolean,
  disabledPods: Set<string>,
): Pick<Target, 'disabled' | 'offline'> {
  return draining && !serving ? { disabled: true, offline: true } : { disabled: draining || disabledPods.has(pod) };
}

/** The node address and port that NodePortLocal forwards to a pod's own, once Antrea has annotated the pod. */
function viaLocalPort(
  direct: Target,
  endpoint: Endpoint,
  port: ServicePort | undefined,
  { service, view, note }: Context,
): Target | undefined {
  const mappings = view.pod(service.namespace, endpoint.pod ?? '')?.nodePortLocal;
  const protocol = port?.protocol ?? 'TCP';
  const fitting = mappings?.filter((each) => each.podPort === direct.port && each.protocol === protocol) ?? [];
  // On a dual-stack node Antrea gives one mapping for each family.
  const mapping = fitting.find(({ nodeIP }) => familyOf(nodeIP) === familyOf(direct.address)) ?? fitting[0];
  if (!mapping) {
    const message = `pod ${service.namespace}/${endpoint.pod ?? endpoint.address} is left out until Antrea gives it a node port`;
    note({ reason: 'MemberSkipped', message });
  }
  return mapping && { ...direct, address: mapping.nodeIP, port: mapping.nodePort };
}

/** The nodes that run a pod of the Service. One is disabled or offline if all its pods are. */
function hostsOf(
  port: ServicePort | undefined,
  context: Context,
): Map<string | undefined, Pick<Target, 'disabled' | 'offline'>> {
  const hosts = new Map<string | undefined, Pick<Target, 'disabled' | 'offline'>>();
  for (const { endpoint, port: number, draining } of backends(port, context, ({ ready }) => ready)) {
    const { disabled = true, offline = true } = hosts.get(endpoint.node) ?? {};
    if (number === undefined) continue;
    hosts.set(endpoint.node, { disabled: disabled && draining, offline: offline && draining && !endpoint.serving });
  }
  return hosts;
}

function nodeTargets(port: ServicePort | undefined, context: Context): Targets {
  const { service, options } = context;
  const nodePort = port?.nodePort;
  if (nodePort === undefined) {
    return none(
      'NoNodePort',
      `Service ${idOf(service)} has no node port; make it type NodePort, or use --pool-member-type=auto`,
    );
  }
  const hosts = service.localTraffic ? hostsOf(port, context) : undefined;
  if (hosts?.size === 0) return noReadyPods(service);
  const [side, type] = options.useNodeInternal
    ? (['internal', 'InternalIP'] as const)
    : (['external', 'ExternalIP'] as const);
  const [included, excluded, skipped]: [Target[], Target[], string[]] = [[], [], []];
  for (const node of fitNodes(options.nodeSelector, context).filter(({ name }) => !hosts || hosts.has(name))) {
    const address = node[side].find((each) => !service.family || familyOf(each) === service.family);
    if (address === undefined) skipped.push(node.name);
    else {
      (node.excluded ? excluded : included).push({
        address,
        port: nodePort,
        disabled: false,
        ...hosts?.get(node.name),
      });
    }
  }
  if (skipped.length > 0) context.note(skippedNodes(skipped, type, service));
  // An excluded node is better than none.
  const targets = included.length > 0 ? included : excluded;
  if (targets.length > 0) return { targets, onNodes: true };
  return none(
    'NoNodes',
    `no Ready node with an ${type} can serve Service ${idOf(service)}; check the nodes and --node-label-selector`,
  );
}

function skippedNodes(names: string[], type: string, { family = 'IP' }: Service): Note {
  const fix = 'correct that, or narrow --node-label-selector';
  const message = `node ${brief(names.sort())} is left out, as it has no ${type} that is an ${family} address; ${fix}`;
  return { reason: 'MemberSkipped', message };
}
