// Whose a tenant on the appliance is.
import type { PartitionContents } from './adoption.ts';
import type { Stored } from './marker.ts';
import type { Ownership } from './plan.ts';
import type { TenantState } from './tenant-state.ts';

export interface Evidence {
  stored: Stored | undefined;
  unmanaged: PartitionContents | undefined;
  state: Pick<TenantState, 'accepted' | 'attempted' | 'foreign' | 'outcomeUnknown'>;
}

export interface Agent {
  owner: string;
  /** Whether a ConfigMap lies in the agent's hub scope. */
  inScope: (id: string) => boolean;
}

/**
 * The first row that fits decides:
 *
 * | On the appliance            | And                                                     | Ownership  |
 * | --------------------------- | ------------------------------------------------------- | ---------- |
 * | A marker                    | it has our owner id and a ConfigMap in our scope        | `us`       |
 * | A marker                    | it has not, or cannot be read                           | `other`    |
 * | A partition, no stored copy | it was another's before AS3 lost the copy               | `other`    |
 * | Either, without a marker    | the appliance took our template, so this overwrote ours | `us`       |
 * | Either, without a marker    |                                                         | `unmarked` |
 * | Nothing that we know of     | our creation was cut short, and may have left something | `us`       |
 * | Nothing that we know of     |                                                         | `nobody`   |
 */
export function ownershipOf({ stored, unmanaged, state }: Evidence, { owner, inScope }: Agent): Ownership {
  const marker = stored?.marker;
  if (marker) return marker !== 'unreadable' && marker.owner === owner && inScope(marker.source) ? 'us' : 'other';
  if (!stored && unmanaged && state.foreign) return 'other';
  const isOurs = (template: { source: string } | undefined): boolean =>
    template !== undefined && inScope(template.source);
  if (stored ?? unmanaged) return isOurs(state.accepted) ? 'us' : 'unmarked';
  return state.outcomeUnknown && isOurs(state.attempted) ? 'us' : 'nobody';
}
