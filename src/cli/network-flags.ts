// CIS's flags for routes and tunnels, and what they come to together.
import { CNIS, type NetworkOptions, type RouteOptions } from '../core/network/entries.ts';
import { cidrOf } from '../kube/network-records.ts';
import { optional, toggle, type Values } from './flag-table.ts';
import { parseText, UsageError } from './values.ts';

const NAME = String.raw`[A-Za-z_][\w.-]*`;

/** As in CIS, a name without a partition lies in Common. */
export function parseTunnel(text: string): { partition: string; tunnel: string } {
  const [, partition = 'Common', tunnel] = new RegExp(`^/?(?:(${NAME})/)?(${NAME})$`).exec(text) ?? [];
  if (!tunnel) throw new UsageError('must be the name of a tunnel, or /partition/name');
  return { partition, tunnel };
}

export function parseCidr(text: string): string {
  const cidr = cidrOf(text);
  if (!cidr) throw new UsageError('must be a network, such as 192.0.2.0/24');
  return cidr;
}

export const NETWORK_FLAGS = {
  'static-routing-mode': toggle("keep a route to each node's pods, in the first --bigip-partition"),
  'orchestration-cni': optional('name', `where routes come from: ${CNIS.join(', ')} (default: flannel)`, parseText),
  'static-route-node-cidr': optional('cidr', "with ovn-k8s, the network of the nodes' gateway addresses", parseText),
  'shared-static-routes': toggle('keep the routes in Common'),
  'flannel-name': optional(
    'tunnel',
    "keep this VXLAN tunnel's FDB records, and an ARP entry for each pod",
    parseTunnel,
  ),
  'cilium-name': optional('tunnel', "keep this VXLAN tunnel's FDB records, for Cilium", parseTunnel),
  'openshift-sdn-name': optional('tunnel', 'the same, for OpenShift SDN', parseTunnel),
};

type Flags = Values<typeof NETWORK_FLAGS> & { 'bigip-partition': string[]; 'pool-member-type': string };

const TUNNELS = ['flannel-name', 'cilium-name', 'openshift-sdn-name'] as const;

/** Undefined if neither routes nor a tunnel are kept. Throws for flags that contradict each other. */
export function networkOptions(flags: Flags): NetworkOptions | undefined {
  const [chosen, another] = (['static-routing-mode', ...TUNNELS] as const).filter((name) => flags[name]);
  if (!chosen) return undefined;
  if (another) {
    throw new UsageError(`--${chosen} and --${another} are two ways to reach pods; keep the one that the cluster uses`);
  }
  const type = flags['pool-member-type'];
  if (type.startsWith('nodeport')) {
    throw new UsageError(
      `--${chosen} leads to pods, but with --pool-member-type=${type} members are nodes; remove it, or use --pool-member-type=cluster`,
    );
  }
  if (chosen === 'static-routing-mode') return routeOptions(flags);
  return flags[chosen] && { mode: chosen === 'flannel-name' ? 'flannel' : 'vxlan', ...flags[chosen] };
}

function routeOptions(flags: Flags): RouteOptions {
  const [label] = flags['bigip-partition'];
  if (!label || !new RegExp(`^${NAME}$`).test(label)) {
    throw new UsageError(
      "--static-routing-mode needs the name of a partition in --bigip-partition, which holds the routes and marks them as this cluster's",
    );
  }
  const cni = CNIS.find((name) => name === (flags['orchestration-cni'] ?? 'flannel'));
  if (!cni) {
    throw new UsageError(
      `--orchestration-cni must be one of ${CNIS.join(', ')}; flannel fits any plugin that uses spec.podCIDR`,
    );
  }
  const written = cni === 'ovn-k8s' ? flags['static-route-node-cidr'] : undefined;
  const nodeCidr = cidrOf(written);
  if (written && (!nodeCidr || nodeCidr.includes(':'))) {
    throw new UsageError('--static-route-node-cidr must be an IPv4 network, such as 192.0.2.0/24');
  }
  return { mode: 'routes', partition: flags['shared-static-routes'] ? 'Common' : label, label, cni, nodeCidr };
}

/** The flags that were given and have no effect beside the others. CIS accepts them too. */
export function idleNetworkFlags(flags: Flags): string[] {
  const routes = flags['static-routing-mode'];
  const applies = {
    'orchestration-cni': routes,
    'shared-static-routes': routes,
    'static-route-node-cidr': routes && flags['orchestration-cni'] === 'ovn-k8s',
  };
  return (Object.keys(applies) as (keyof typeof applies)[]).filter((name) => flags[name] && !applies[name]);
}
