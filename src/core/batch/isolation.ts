// Whether a tenant's action is healthy work, or is kept from the shared batch.
import { subjectOf, type Action } from '../plan/plan.ts';
import { rejectionOf, type TenantState } from '../plan/tenant-state.ts';
import type { Isolation } from './batch.ts';
import { editsCommon } from './common-order.ts';

/** What is known about an action, apart from its tenant's state. */
export interface Signs {
  slow: boolean;
  /** The action needs an object or a node over which the appliance has refused a request before. */
  likelyRefused: boolean;
  /** Other tenants wait for the action's result, so it should not share a request that takes longer. */
  awaited: boolean;
}

/**
 * A refused edit does not count against the template in force, which has been seen to work: its member changes stay
 * healthy. Silence and slowness may have any cause, and count against the whole tenant.
 */
export function isolationOf(state: TenantState, action: Action, { slow, likelyRefused, awaited }: Signs): Isolation {
  const alone = awaited || editsCommon(action);
  if (state.group !== undefined && !likelyRefused) return { kind: 'suspect', group: state.group, alone };
  const keyRefusals = Math.max((state.lockKeyRefused?.count ?? 0) - 1, 0);
  const failures = (rejectionOf(state, subjectOf(action))?.count ?? 0) + (state.noReply?.count ?? 0) + keyRefusals;
  const doubtful = slow || likelyRefused || (state.editRefused && action.changesTemplate);
  return failures > 0 || doubtful ? { kind: 'quarantined', failures } : { kind: 'healthy', alone };
}
