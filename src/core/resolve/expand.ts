// Turns the targets of a pool's slots into its member entries.
import { merge, sortedSet, union, without, type Sorted } from '../../util/sorted.ts';
import type { JsonObject } from '../json.ts';
import { addressesOf, ADMIN_STATES } from '../members.ts';
import { priorityGroupOf } from './claims.ts';
import type { Filling } from './fill.ts';
import type { TargetSet } from './targets.ts';

/** Replaces each slot by one entry per port and admin state. An address and port appear once: static entries win. */
export function expand(
  entries: JsonObject[],
  fillings: (Filling | undefined)[],
  shares: (filling: Filling) => boolean,
): JsonObject[] {
  const taken = new Map<number, Sorted[]>();
  /** Returns those of the addresses that the pool did not have on that port yet. */
  const take = (port: number, addresses: Sorted): Sorted => {
    const earlier = taken.get(port) ?? [];
    taken.set(port, [...earlier, addresses]);
    return earlier.reduce(without, addresses);
  };
  for (const entry of entries) take(Number(entry.servicePort), sortedSet(addressesOf(entry)));
  // A frozen slot must not hold on to members that belong to another slot's port.
  const live = new Set(
    fillings.flatMap((each, at) =>
      each?.targets[0] && !each.frozen ? `${each.targets[0].port} ${priorityGroupOf(entries[at] ?? {})}` : [],
    ),
  );
  return entries.flatMap((entry, index) => {
    const filling = fillings[index];
    if (!filling) return [entry];
    const declared = Math.max(0, ADMIN_STATES.indexOf(entry.adminState as string));
    const sets: TargetSet[] = [];
    // While an address is listed both ways, a new pod has it: enabled comes first, and wins.
    for (const { port, rank, lists } of byPortAndRank(filling.targets)) {
      if (filling.frozen && live.has(`${port} ${priorityGroupOf(entry)}`)) continue;
      const set = { port, rank: Math.max(rank, declared), addresses: take(port, union(lists)) };
      const last = sets.at(-1);
      if (last?.port === port && last.rank === set.rank) last.addresses = merge(last.addresses, set.addresses);
      else if (set.addresses.length > 0) sets.push(set);
    }
    return sets.map(({ port, rank, addresses }) => {
      const member: JsonObject = { ...entry, servicePort: port, serverAddresses: addresses as string[] };
      if (shares(filling)) member.shareNodes ??= true;
      if (rank > declared) member.adminState = ADMIN_STATES[rank] ?? null;
      return member;
    });
  });
}

/** In ascending order of port, and then of rank. */
function byPortAndRank(targets: TargetSet[]): { port: number; rank: number; lists: Sorted[] }[] {
  const groups = new Map<number, { port: number; rank: number; lists: Sorted[] }>();
  for (const { port, rank, addresses } of targets) {
    const key = port * ADMIN_STATES.length + rank;
    const group = groups.get(key) ?? { port, rank, lists: [] };
    group.lists.push(addresses);
    groups.set(key, group);
  }
  return [...groups].sort(([a], [b]) => a - b).map(([, group]) => group);
}
