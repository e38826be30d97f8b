// The tenants of one appliance as the metrics show them. A scrape counts again only the pools of tenants that changed.
import { healthOfPools, type HealthEvidence, type PoolHealth } from '../core/live/pool-health.ts';
import type { Stored } from '../core/plan/marker.ts';
import { ownershipOf, type Agent } from '../core/plan/ownership.ts';
import type { Parts } from './appliance/parts.ts';
import type { Planned } from './appliance/planned.ts';
import type { ApplianceHealth } from './ports.ts';
import { applianceSummary, tenantSummary } from './status.ts';

const counted = new WeakMap<Stored, { evidence: HealthEvidence; pools: PoolHealth[] }>();

/** `term` is undefined on a standby, whose view of the appliance is too old to alert on. */
export function applianceHealth(parts: Parts, term: number | undefined, agent: Agent): ApplianceHealth {
  const { reconciler, contact } = parts;
  const isCurrent = term !== undefined && contact.phase.term === term && reconciler.knowsAllTenants();
  return {
    ...applianceSummary(parts, term !== undefined),
    isCurrent,
    tenants: reconciler.all().map((planned) => ({
      ...tenantSummary(planned, reconciler.knowledge),
      pools: isCurrent ? poolsHealth(planned, parts, agent) : [],
    })),
  };
}

/** Empty for a tenant that the appliance lacks, or has from someone else. */
function poolsHealth(
  { tenant, plan }: Planned,
  { reconciler, liveReader, contact: { phase } }: Parts,
  agent: Agent,
): PoolHealth[] {
  const { observed, live, states } = reconciler.knowledge;
  const stored = observed.get(tenant);
  if (!stored || ownershipOf({ stored, unmanaged: undefined, state: states.get(tenant) }, agent) !== 'us') return [];
  const evidence: HealthEvidence = {
    stored,
    isRead: !liveReader.hasYetToRead(tenant, phase.term),
    deviations: live.findings(tenant)?.deviations,
    markedDown: live.markedDown(tenant),
    rendered: plan.rendered,
    isDeleting: plan.state === 'deleting',
  };
  const last = counted.get(stored);
  const keys = Object.keys(evidence) as (keyof HealthEvidence)[];
  if (last && keys.every((key) => last.evidence[key] === evidence[key])) return last.pools;
  const pools = healthOfPools(evidence);
  counted.set(stored, { evidence, pools });
  return pools;
}
