// Matches a slot's servicePort to one port of a Service.
import type { EndpointGroup, Service, ServicePort } from '../records.ts';

export interface PortQuery {
  servicePort: number;
  /** Both are asked for only when the Service's own numbers do not decide. */
  groups: () => EndpointGroup[];
  protocols: () => Set<string>;
}

/** `unresolved`: the number may be a named target port, but no pod exists to say so. */
export type PortMatch = ServicePort | 'none' | 'ambiguous' | 'unresolved';

export function matchPort({ ports }: Service, { servicePort, groups, protocols }: PortQuery): PortMatch {
  const [only] = ports;
  if (only && ports.length === 1) return only;

  const isNamed = ({ targetPort }: ServicePort): boolean => typeof targetPort === 'string';
  const resolvesTo = ({ name }: ServicePort): boolean =>
    groups().some((group) => group.ports.some((each) => each.name === name && each.port === servicePort));
  const tests = [
    (port: ServicePort) => port.port === servicePort,
    (port: ServicePort) => port.targetPort === servicePort || (isNamed(port) && resolvesTo(port)),
    (port: ServicePort) => port.nodePort === servicePort,
  ];
  for (const test of tests) {
    const matches = ports.filter(test);
    if (matches.length > 0) return chooseAmong(matches, protocols);
  }
  return ports.some(isNamed) && groups().every(({ endpoints }) => endpoints.length === 0) ? 'unresolved' : 'none';
}

/** One number can stand for a TCP and a UDP port. The pool's virtual servers say which is meant, if it matters. */
function chooseAmong(matches: ServicePort[], protocols: () => Set<string>): PortMatch {
  const used = matches.length > 1 ? protocols() : new Set();
  const fitting = matches.filter(({ protocol }) => used.has(protocol));
  const [first, ...others] = fitting.length > 0 ? fitting : matches;
  const differs = (port: ServicePort): boolean =>
    port.protocol !== first?.protocol && (port.targetPort !== first?.targetPort || port.nodePort !== first.nodePort);
  return first && !others.some(differs) ? first : 'ambiguous';
}

/** Kubernetes rewrites a Service's endpoints a moment after its ports are renamed. Until then these match no port. */
export function renamedPorts({ selector, ports }: Service, group: EndpointGroup): EndpointGroup['ports'] {
  return selector ? group.ports.filter(({ name }) => !ports.some((port) => port.name === name)) : [];
}

/** The number that a port of the Service has on these endpoints. Undefined when they lack its named target port. */
export function numberIn(
  group: EndpointGroup,
  { name, targetPort }: ServicePort,
  service: Service,
): number | undefined {
  const byName = group.ports.find((each) => each.name === name);
  return (byName ?? renamedPorts(service, group).find((each) => each.port === targetPort))?.port;
}

export function describePorts({ ports }: Service): string {
  return ports.map(({ port, protocol, targetPort }) => `${port}/${protocol} (target ${targetPort})`).join(', ');
}
