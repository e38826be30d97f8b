// The live configuration: partitions, which of them hold each address, and what the device refuses.

import { AddressIndex } from './address-index.ts';
import { Health } from './health.ts';
import type { Node } from './member.ts';
import { nodesOf, samePartition, type Partition, type VirtualAddress } from './partition.ts';
import { SavedMap } from './saved-map.ts';

export class Device {
  readonly partitions = new SavedMap<Partition>();
  /** By address, the shared nodes that AS3 has miscounted, and hand-made ones of Common. It deletes neither. */
  readonly leakedNodes = new SavedMap<Node>();
  readonly health = new Health();
  readonly listeners = new Set<(tenant: string) => void>();
  readonly #nodes = new AddressIndex<Node>();
  readonly #virtualAddresses = new AddressIndex<VirtualAddress>();

  get(name: string): Partition | undefined {
    return this.partitions.current.get(name);
  }

  /** Replaces or removes a partition, and tells whether that changed anything. */
  put(name: string, partition: Partition | undefined, byAs3 = false): boolean {
    const before = this.get(name);
    if (samePartition(before, partition)) return false;
    this.#nodes.replace(name, nodesOf(before), nodesOf(partition));
    this.#virtualAddresses.replace(name, virtualAddressesOf(before), virtualAddressesOf(partition));
    this.health.follow(name, before, partition, byAs3);
    this.partitions.set(name, partition);
    for (const listener of this.listeners) listener(name);
    return true;
  }

  /** One address is one node, whoever refers to it. */
  node(address: string): Node | undefined {
    return this.#nodes.users(address).values().next().value ?? this.leakedNodes.current.get(address);
  }

  sharesVirtualAddress(address: string): boolean {
    return [...this.#virtualAddresses.users(address).values()].some(({ path }) => path === `/Common/${address}`);
  }

  /** Applies a partition as AS3 does, which may miscount its shared nodes. */
  apply(name: string, partition: Partition | undefined): void {
    const { idleNodes = [] } = partition ?? {};
    for (const node of idleNodes.filter(({ shared }) => shared)) this.leakedNodes.set(node.address, node);
    this.put(name, partition && { ...partition, idleNodes: idleNodes.filter(({ shared }) => !shared) }, true);
  }

  /** The error with which the device would refuse to let a partition become `wanted`. */
  refusal(name: string, wanted: Partition | undefined): string | undefined {
    return this.#takenNode(name, wanted) ?? this.#takenVirtualAddress(name, wanted) ?? this.#inUse(name, wanted);
  }

  /** Catches what validation cannot see: nodes of the same request, and route domains that an address does not name. */
  #takenNode(name: string, wanted: Partition | undefined): string | undefined {
    const own = new Map<string, Node>();
    for (const { address, node, shared } of nodesOf(wanted)) {
      const other = [...this.#nodes.users(address)].find(([user]) => user !== name)?.[1];
      const rival = own.get(address) ?? other ?? this.leakedNodes.current.get(address);
      if (rival && rival.node !== node) return `0107176c:3: Invalid Node, the IP address ${address} already exists.`;
      own.set(address, { address, node, shared });
    }
    return undefined;
  }

  #takenVirtualAddress(name: string, wanted: Partition | undefined): string | undefined {
    const taken = virtualAddressesOf(wanted).find(({ address, path }) =>
      [...this.#virtualAddresses.users(address)].some(([user, held]) => user !== name && held.path !== path),
    );
    return taken && `0107176c:3: Invalid Virtual Address, the IP address ${taken.address} already exists.`;
  }

  #inUse(name: string, wanted: Partition | undefined): string | undefined {
    if (name !== 'Common') return undefined;
    const removed = new Map([...(this.get(name)?.objects ?? [])].filter(([path]) => !wanted?.objects.has(path)));
    if (removed.size === 0) return undefined;
    for (const [tenant, { objects }] of this.partitions.current) {
      for (const [user, { uses }] of tenant === name ? [] : objects) {
        const path = uses?.find((used) => removed.has(used));
        if (path) return inUseError(removed.get(path)?.className ?? 'object', path, user);
      }
    }
    return undefined;
  }
}

function inUseError(className: string, path: string, user: string): string {
  if (className === 'Monitor') return `01070083:3: Monitor ${path} is in use.`;
  return `01070265:3: The ${className} (${path}) cannot be deleted because it is in use by a Virtual Server (${user}).`;
}

function virtualAddressesOf(partition: Partition | undefined): VirtualAddress[] {
  return [...(partition?.objects.values() ?? [])].flatMap(({ virtualAddresses = [] }) => virtualAddresses);
}
