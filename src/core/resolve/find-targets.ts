// Finds a slot's targets: which port and endpoints of the Service are meant, and whether pods or nodes are the members.
import type { Note } from '../problem.ts';
import { familyOf, idOf, selects, type EndpointGroup, type Service } from '../records.ts';
import { endpointGroupsOf, type Inquiry } from './evidence.ts';
import { nodeTargets } from './node-targets.ts';
import { podTargets } from './pod-targets.ts';
import { describePorts, matchPort, renamedPorts } from './service-port.ts';
import {
  none,
  noReadyPods,
  type MemberOptions,
  type TargetContext,
  type TargetQuery,
  type Targets,
} from './targets.ts';
import type { ClusterView } from './view.ts';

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

function resolve(context: TargetContext): Targets {
  const { service, servicePort, protocols, groups, options } = context;
  if (service.isExternalName && groups().length === 0) {
    const fix = 'give the pool a member with "addressDiscovery": "fqdn" in place of its slot';
    return none('ExternalName', `Service ${idOf(service)} is of type ExternalName, and so has no endpoints; ${fix}`);
  }
  // A headless Service may list no ports at all; then only the slot knows which is meant.
  const port = service.ports.length > 0 ? matchPort(service, { servicePort, groups, protocols }) : undefined;

  if (port === 'unresolved') return { ...noReadyPods(service), byPod: options.readinessGate ? [] : undefined };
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
