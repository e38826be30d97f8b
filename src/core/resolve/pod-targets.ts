// Pods as members: by their own addresses, or through the node ports that NodePortLocal gives them.
import { familyOf, idOf, type Endpoint, type EndpointGroup, type ServicePort } from '../records.ts';
import { alone, backends, cohortsOf, rankOf, type Cohort } from './backends.ts';
import { isOnUnfitNode } from './evidence.ts';
import {
  none,
  noReadyPods,
  RANKS,
  type PodRoute,
  type Target,
  type TargetContext,
  type Targets,
  type TargetSet,
} from './targets.ts';

export function podTargets(port: ServicePort | undefined, context: TargetContext): Targets {
  const { service, view, options } = context;
  const local = options.memberType === 'nodeportlocal';
  if (local && !service.nodePortLocal) {
    return none('NoNodePort', `annotate Service ${idOf(service)} with nodeportlocal.antrea.io/enabled: "true"`);
  }
  const disabled = new Set(
    context.disabled.flatMap((name) => view.podsOf(service.namespace, name)).map(({ name }) => name),
  );
  const isDisabled = ({ pod = '' }: Endpoint): boolean => disabled.has(pod);
  const cohortsIn = ({ endpoints }: EndpointGroup): Cohort[] => {
    if (local) return endpoints.map(alone);
    if (disabled.size === 0 || !endpoints.some(isDisabled)) return cohortsOf(endpoints);
    return [endpoints.filter(isDisabled), endpoints.filter((each) => !isDisabled(each))].flatMap(cohortsOf);
  };

  const [targets, gated, routes]: [TargetSet[], Target[], PodRoute[]] = [[], [], []];
  for (const backend of backends(port, context, { cohortsIn, isReady: (each) => each.ready || joins(each, context) })) {
    const { first, addresses: podAddresses } = backend.cohort;
    if (backend.port === undefined) {
      routes.push({ podAddresses, port: undefined });
      continue;
    }
    const direct = { address: first.address, port: backend.port };
    const target = local ? viaLocalPort(direct, first, port, context) : direct;
    if (!target) continue;
    const via = local ? target.address : undefined;
    const rank = Math.max(rankOf(backend), isDisabled(first) ? RANKS.disabled : RANKS.enabled);
    targets.push({ addresses: via ? [via] : podAddresses, port: target.port, rank });
    if (first.terminating) continue;
    routes.push({ podAddresses, port: target.port, via });
    if (!first.ready) gated.push(target);
  }
  const byPod = options.readinessGate ? routes : undefined;
  return targets.length > 0 ? { targets, onNodes: local, byPod, gated } : { ...noReadyPods(service), byPod };
}

/** Whether nothing but the readiness gate keeps this endpoint from being ready. */
function joins(endpoint: Endpoint, context: TargetContext): boolean {
  const { service, view, options } = context;
  const { pod: name, address, terminating } = endpoint;
  const pod = options.readinessGate && name && !terminating ? view.pod(service.namespace, name) : undefined;
  return pod !== undefined && pod.joinable && pod.addresses.includes(address) && !isOnUnfitNode(endpoint, context);
}

/** The node address and port that NodePortLocal forwards to a pod's own, once Antrea has annotated the pod. */
function viaLocalPort(
  direct: Target,
  endpoint: Endpoint,
  port: ServicePort | undefined,
  { service, view, note }: TargetContext,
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
  return mapping && { address: mapping.nodeIP, port: mapping.nodePort };
}
