// What the network writer may know of an appliance's members. Those of every tenant count, whoever owns it.
import { nodesOf, withoutRouteDomain } from '../../core/members.ts';
import { lengthOf, networkOf } from '../../core/network/cidr.ts';
import type { UseByOthers } from '../../core/network/standing.ts';
import { markerOf, type Stored } from '../../core/plan/marker.ts';
import type { Knowledge } from '../appliance/knowledge.ts';

export class Members {
  readonly #knowledge: () => Knowledge;
  readonly #ownerId: () => string;
  /** By prefix length, the networks in which a tenant's members lie. */
  readonly #networks = new WeakMap<Stored, Map<number, Set<string>>>();

  constructor(knowledge: () => Knowledge, ownerId: () => string) {
    this.#knowledge = knowledge;
    this.#ownerId = ownerId;
  }

  /** `node` is an address with any route domain. A member that is being added counts. */
  has(node: string): boolean {
    return this.#knowledge().nodes.has(node);
  }

  /** Without route domains. */
  *addresses(): Iterable<string> {
    const { observed } = this.#knowledge();
    for (const tenant of observed.tenants()) yield* addressesOf(observed.get(tenant));
  }

  /** Whether a tenant that is not this agent's has a member in the network. Until they are read, one is taken to. */
  useByOthers(network: string): UseByOthers {
    const { observed } = this.#knowledge();
    if (!observed.hasSynced()) return 'used';
    const others = [...observed.tenants()]
      .flatMap((tenant) => observed.get(tenant) ?? [])
      .filter((stored) => markerOf(stored)?.owner !== this.#ownerId());
    if (others.some((stored) => this.#networksOf(stored, lengthOf(network)).has(network))) return 'used';
    // AS3's stored copy lacks the members that another agent has added by direct updates.
    return others.some((stored) => markerOf(stored)?.direct) ? 'unknown' : 'unused';
  }

  #networksOf(stored: Stored, length: number): Set<string> {
    const byLength = this.#networks.get(stored) ?? new Map<number, Set<string>>();
    const networks = byLength.get(length) ?? new Set(addressesOf(stored).map((each) => networkOf(each, length)));
    this.#networks.set(stored, byLength.set(length, networks));
    return networks;
  }
}

function addressesOf(stored: Stored | undefined): string[] {
  return [...nodesOf(stored?.body).keys()].map(withoutRouteDomain);
}
