// The live configuration: partitions, and an index of which of them hold each node.

import { samePartition, type Member, type Partition } from './partition.ts';
import { SavedMap } from './saved-map.ts';

export class Device {
  readonly partitions = new SavedMap<Partition>();
  readonly listeners = new Set<(tenant: string) => void>();
  /** Address to the partitions that use it, so that a conflict check does not walk the device. */
  readonly #nodes = new Map<string, Map<string, Member>>();

  get(name: string): Partition | undefined {
    return this.partitions.current.get(name);
  }

  /** Replaces or removes a partition, and tells whether that changed anything. */
  put(name: string, partition: Partition | undefined): boolean {
    const before = this.get(name);
    if (samePartition(before, partition)) return false;
    for (const { address } of membersOf(before)) {
      const users = this.#nodes.get(address);
      users?.delete(name);
      if (users?.size === 0) this.#nodes.delete(address);
    }
    for (const member of membersOf(partition)) {
      this.#nodes.set(member.address, (this.#nodes.get(member.address) ?? new Map<string, Member>()).set(name, member));
    }
    this.partitions.set(name, partition);
    for (const listener of this.listeners) listener(name);
    return true;
  }

  /** Why `tenant` cannot have this member, given that one address is one node per device. */
  conflict(tenant: string, { address, shared }: Member): string | undefined {
    const users = this.#nodes.get(address);
    // A node in Common that AS3 does not count references to is reused by anyone.
    if (users?.get('Common')?.shared === false) return undefined;
    // One user tells all: there is one node, whoever else refers to it.
    const [owner, existing] = users?.entries().next().value ?? [];
    if (!existing) return undefined;
    if (existing.shared) {
      return shared || tenant === 'Common'
        ? undefined
        : `The node /${tenant}/${address} conflicts with /Common/${address}`;
    }
    if (owner === tenant) return undefined;
    return `static address ${address} conflicts with bigip node ${existing.node}`;
  }
}

export function membersOf(partition: Partition | undefined): Member[] {
  return [...(partition?.pools.values() ?? [])].flat();
}
