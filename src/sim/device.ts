// The live configuration: partitions, which of them hold each address, and what the device refuses.

import { AddressIndex } from './address-index.ts';
import { samePartition, type Member, type Partition, type VirtualAddress } from './partition.ts';
import { SavedMap } from './saved-map.ts';

export class Device {
  readonly partitions = new SavedMap<Partition>();
  readonly listeners = new Set<(tenant: string) => void>();
  readonly #nodes = new AddressIndex<Member>();
  readonly #virtualAddresses = new AddressIndex<VirtualAddress>();

  get(name: string): Partition | undefined {
    return this.partitions.current.get(name);
  }

  /** Replaces or removes a partition, and tells whether that changed anything. */
  put(name: string, partition: Partition | undefined): boolean {
    const before = this.get(name);
    if (samePartition(before, partition)) return false;
    this.#nodes.replace(name, membersOf(before), membersOf(partition));
    this.#virtualAddresses.replace(name, virtualAddressesOf(before), virtualAddressesOf(partition));
    this.partitions.set(name, partition);
    for (const listener of this.listeners) listener(name);
    return true;
  }

  /** Why `tenant` cannot have this member, given that one address is one node per device. */
  conflict(tenant: string, { address, shared }: Member): string | undefined {
    const users = this.#nodes.users(address);
    // A node in Common that AS3 does not count references to is reused by anyone.
    if (users.get('Common')?.shared === false) return undefined;
    // One user tells all: there is one node, whoever else refers to it.
    const [owner, existing] = users.entries().next().value ?? [];
    if (!existing) return undefined;
    if (existing.shared) {
      return shared || tenant === 'Common'
        ? undefined
        : `The node /${tenant}/${address} conflicts with /Common/${address}`;
    }
    if (owner === tenant) return undefined;
    return `static address ${address} conflicts with bigip node ${existing.node}`;
  }

  /** The error with which the device would refuse to let a partition become `wanted`. */
  refusal(name: string, wanted: Partition | undefined): string | undefined {
    return this.#takenNode(name, wanted) ?? this.#takenVirtualAddress(name, wanted) ?? this.#inUse(name, wanted);
  }

  /** Catches a node that an earlier tenant of the same request created, which validation could not see. */
  #takenNode(name: string, wanted: Partition | undefined): string | undefined {
    const member = membersOf(wanted).find((one) => this.conflict(name, one));
    return member && `0107176c:3: Invalid Node, the IP address ${member.address} already exists.`;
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

function membersOf(partition: Partition | undefined): Member[] {
  return [...(partition?.pools.values() ?? [])].flat();
}
