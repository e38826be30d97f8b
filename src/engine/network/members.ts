// What the network writer may know of an appliance's members. Those of every tenant count, whoever owns it.
import { nodesOf, type Member } from '../../core/members.ts';
import type { Knowledge } from '../appliance/knowledge.ts';

/** `node` is an address with any route domain. A member that is being added counts. */
export function isMember({ nodes }: Knowledge, node: string): boolean {
  const holder = nodes.holderFor('', { node, shared: false } as Member);
  return holder !== undefined && holder.kind !== 'unknown';
}

/** Without route domains. */
export function* memberAddresses({ observed }: Knowledge): Iterable<string> {
  for (const tenant of observed.tenants()) {
    for (const node of nodesOf(observed.get(tenant)?.body).keys()) yield withoutRouteDomain(node);
  }
}

export function withoutRouteDomain(node: string): string {
  return node.replace(/%\d+$/, '');
}
