// An address that two clusters offer leads to only one of them, so it is never taken for one member of both.
import { common, unite, without, type Sorted } from '../../util/sorted.ts';
import { brief } from '../../util/text.ts';
import type { Note } from '../problem.ts';
import type { Part } from './fill-pool.ts';
import type { Share } from './origins.ts';
import type { Site } from './sources.ts';

/**
 * Leaves each such address to the cluster that has it on the appliance, or else to the first of `sites`. All the tenant's
 * pools count together, as an address is one node.
 */
export function withoutOverlap(parts: Part[], sites: Site[], origins: (pool: string) => Share[]): Part[] {
  if (sites.length < 2) return parts;
  const offers = sites.map((site) => {
    const own = parts.filter(({ source }) => source.site === site);
    // A frozen source also keeps members of unknown origin, but claims only those that it is known to have given.
    const lists = own.flatMap((part) => (part.frozen ? had(part, origins) : part.targets.map((set) => set.addresses)));
    return { site, own, offered: [...new Set(lists)].reduce(unite, []) };
  });
  const contested = offers
    .flatMap((a, at) => offers.slice(at + 1).map((b) => common(a.offered, b.offered)))
    .reduce(unite, []);
  if (contested.length === 0) return parts;

  const won = new Map<Site, Sorted>();
  let open = contested;
  const award = (site: Site, addresses: Sorted): void => {
    won.set(site, unite(won.get(site) ?? [], common(open, addresses)));
    open = without(open, addresses);
  };
  for (const { site, own, offered } of offers) {
    for (const list of own.flatMap((part) => had(part, origins))) award(site, common(list, offered));
  }
  for (const { site, offered } of offers) award(site, offered);
  return parts.map((part) => (part.frozen ? part : yieldTo(part, won)));
}

function had({ pool, source }: Part, origins: (pool: string) => Share[]): Sorted[] {
  return origins(pool).flatMap((share) => (share.source === source.id ? [share.addresses] : []));
}

function yieldTo(part: Part, won: Map<Site, Sorted>): Part {
  let { targets } = part;
  let contested: Sorted = [];
  const notes: Note[] = [];
  for (const [site, theirs] of won) {
    const lost = targets.map(({ addresses }) => common(addresses, theirs)).reduce(unite, []);
    if (site === part.source.site || lost.length === 0) continue;
    targets = targets.map((set) => ({ ...set, addresses: without(set.addresses, lost) }));
    contested = unite(contested, lost);
    const message =
      `${brief(lost)} is left out, as cluster ${site.name ?? ''} has that address too and keeps it; give the clusters ` +
      'different networks';
    notes.push({ reason: 'ClusterOverlap', message });
  }
  const left = targets.filter(({ addresses }) => addresses.length > 0);
  const empty = part.empty ?? (left.length === 0 ? notes[0] : undefined);
  return { ...part, targets: left, contested, notes: [...(part.notes ?? []), ...notes], ...(empty && { empty }) };
}
