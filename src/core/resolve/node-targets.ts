// Nodes as members, on the Service's node port.
import { memoize } from '../../util/memoize.ts';
import { sortedSet, type Sorted } from '../../util/sorted.ts';
import { brief } from '../../util/text.ts';
import type { Note } from '../problem.ts';
import { familyOf, idOf, type Node, type Service, type ServicePort } from '../records.ts';
import { backends, cohortsOf, rankOf, type Judgement } from './backends.ts';
import { fitNodes } from './evidence.ts';
import { none, noReadyPods, RANKS, type TargetContext, type Targets } from './targets.ts';

type Side = 'internal' | 'external';

/** The addresses of one side and family that some nodes offer. */
interface Offer {
  members: { name: string; address: string }[];
  addresses: Sorted;
  /** The nodes that have no such address. */
  skipped: Sorted;
}

const BY_CONDITIONS: Judgement = { cohortsIn: ({ endpoints }) => cohortsOf(endpoints), isReady: ({ ready }) => ready };

export function nodeTargets(port: ServicePort | undefined, context: TargetContext): Targets {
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
  const fit = fitNodes(options.nodeSelector, context);
  const nodes = hosts ? fit.filter(({ name }) => hosts.has(name)) : fit;
  const { members, addresses, skipped } = sharedOffer(nodes, side, service.family);
  if (skipped.length > 0) context.note(skippedNodes(skipped, type, service));
  if (members.length === 0) {
    return none(
      'NoNodes',
      `no Ready node with an ${type} can serve Service ${idOf(service)}; check the nodes and --node-label-selector`,
    );
  }
  const targets = hosts
    ? members.map(({ name, address }) => ({
        addresses: [address],
        port: nodePort,
        rank: hosts.get(name) ?? RANKS.enabled,
      }))
    : [{ addresses, port: nodePort, rank: RANKS.enabled }];
  return { targets, onNodes: true };
}

/** The nodes that run a pod of the Service, each with the least restrictive rank among its pods. */
function hostsOf(port: ServicePort | undefined, context: TargetContext): Map<string | undefined, number> {
  const hosts = new Map<string | undefined, number>();
  for (const backend of backends(port, context, BY_CONDITIONS)) {
    if (backend.port === undefined) continue;
    const rank = rankOf(backend);
    for (const { node } of backend.cohort.endpoints) if (rank < (hosts.get(node) ?? Infinity)) hosts.set(node, rank);
  }
  return hosts;
}

const offersOf = memoize<readonly Node[], Map<string, Offer>>(() => new Map());

/** Every pool that takes the same nodes gets the same list of addresses. */
function sharedOffer(nodes: readonly Node[], side: Side, family: string | undefined): Offer {
  const [offers, key] = [offersOf(nodes), `${side} ${family ?? ''}`];
  const offer = offers.get(key) ?? offerOf(nodes, side, family);
  offers.set(key, offer);
  return offer;
}

function offerOf(nodes: readonly Node[], side: Side, family: string | undefined): Offer {
  const [included, excluded, skipped]: [Offer['members'], Offer['members'], string[]] = [[], [], []];
  for (const node of nodes) {
    const address = node[side].find((each) => !family || familyOf(each) === family);
    if (address === undefined) skipped.push(node.name);
    else (node.excluded ? excluded : included).push({ name: node.name, address });
  }
  // An excluded node is better than none.
  const members = included.length > 0 ? included : excluded;
  return { members, addresses: sortedSet(members.map(({ address }) => address)), skipped: skipped.sort() };
}

function skippedNodes(names: Sorted, type: string, { family = 'IP' }: Service): Note {
  const fix = 'correct that, or narrow --node-label-selector';
  const message = `node ${brief(names)} is left out, as it has no ${type} that is an ${family} address; ${fix}`;
  return { reason: 'MemberSkipped', message };
}
