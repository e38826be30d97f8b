// One appliance as `/status` and the metrics show it.
import { countMembers } from '../core/members.ts';
import { reportCertificates } from '../core/plan/certificates.ts';
import { subjectOf, undelivered } from '../core/plan/plan.ts';
import { rejectionOf } from '../core/plan/tenant-state.ts';
import { poolsOf } from '../core/template/template.ts';
import { compareText } from '../util/text.ts';
import type { Knowledge } from './appliance/knowledge.ts';
import type { Parts } from './appliance/parts.ts';
import type { Planned } from './appliance/planned.ts';
import type { Reconciler } from './appliance/reconciler.ts';
import type { ApplianceStatus, TenantStatus, TenantSummary } from './ports.ts';

export function isUp({ contact: { phase } }: Parts): boolean {
  return phase.kind === 'standby' || phase.kind === 'leading';
}

export function applianceSummary(parts: Parts, leader: boolean): Omit<ApplianceStatus, 'tenants'> {
  const { name, reconciler } = parts;
  return {
    appliance: name,
    up: isUp(parts),
    memberUpdates: reconciler.knowledge.direct.isOn ? 'direct' : 'as3',
    oldestUndeliveredSeconds: leader ? Math.round(oldestUndeliveredMs(reconciler)) / 1000 : 0,
    network: parts.network?.status(),
  };
}

export function applianceStatus(parts: Parts, leader: boolean): ApplianceStatus {
  const { reconciler } = parts;
  return {
    ...applianceSummary(parts, leader),
    tenants: reconciler
      .all()
      .map((planned) => tenantStatus(planned, reconciler.knowledge))
      .sort((a, b) => compareText(a.tenant, b.tenant)),
  };
}

/** How long the oldest change that the appliance has neither taken nor refused has waited. */
function oldestUndeliveredMs(reconciler: Reconciler): number {
  const { states } = reconciler.knowledge;
  const now = performance.now();
  const waitsSince = ({ tenant, plan, since, writesSince }: Planned): number => {
    const action = undelivered(plan);
    const waits = action && !rejectionOf(states.get(tenant), subjectOf(action));
    return Math.min(waits ? since : now, plan.direct ? writesSince : now);
  };
  return now - reconciler.all().reduce((oldest, planned) => Math.min(oldest, waitsSince(planned)), now);
}

export function tenantSummary({ tenant, plan }: Planned, { observed }: Knowledge): TenantSummary {
  return {
    tenant,
    state: plan.state === 'pending' && !observed.hasSynced() ? 'waiting' : plan.state,
    certificates: plan.rendered && reportCertificates(plan.rendered.template, observed.get(tenant)?.body),
    awaitsCatchUp: plan.action?.priority === 'catchUp',
  };
}

function tenantStatus(planned: Planned, knowledge: Knowledge): TenantStatus {
  const [{ tenant, plan, source, lastPost }, { observed, live }] = [planned, knowledge];
  const stored = poolsOf(observed.get(tenant)?.body);
  return {
    ...tenantSummary(planned, knowledge),
    source,
    namespaces: plan.rendered?.template.settings.lookup,
    lastPost: lastPost === undefined ? undefined : new Date(lastPost).toISOString(),
    pools: (plan.rendered?.pools ?? []).map((report) => ({
      ...report,
      members: observed.hasSynced()
        ? (live.findings(tenant)?.counts[report.pool] ?? countMembers(stored.get(report.pool) ?? []))
        : undefined,
      wanted: report.members,
    })),
    delivered: plan.delivered ?? false,
    problems: plan.problems,
  };
}
