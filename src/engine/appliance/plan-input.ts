// Gathers what the core needs to plan one tenant on one appliance.
import { outlivesItsConfigMap } from '../../core/common.ts';
import { membersOf, type Member } from '../../core/members.ts';
import { markerOf } from '../../core/plan/marker.ts';
import { ownershipOf } from '../../core/plan/ownership.ts';
import type { Deletion, Ownership, PlanInput } from '../../core/plan/plan.ts';
import { rejectionOf } from '../../core/plan/tenant-state.ts';
import { render } from '../../core/resolve/render.ts';
import type { MemberOptions } from '../../core/resolve/targets.ts';
import type { Intent } from '../../core/template/catalog.ts';
import { poolsOf, type Template } from '../../core/template/template.ts';
import type { Hub } from '../informers/hub.ts';
import type { Observe } from '../informers/listers.ts';
import type { Reporter } from '../ports.ts';
import type { Deletions } from './deletions.ts';
import type { Knowledge } from './knowledge.ts';

export interface Sources extends Knowledge {
  hub: Hub;
  deletions: Deletions;
  reporter: Reporter;
  options: MemberOptions;
}

const NOT_SYNCED = { reason: 'NotSynced', message: 'its Services and endpoints have not been read yet' } as const;

/** Whose a tenant is, what the hub wants for it, and how its deletion stands. Undefined if it is none of our business. */
export function assess(
  tenant: string,
  sources: Sources,
): Pick<PlanInput, 'ownership' | 'intent' | 'deletion'> | undefined {
  const { hub, observed, states } = sources;
  const stored = observed.get(tenant);
  const ownership = ownerOf(tenant, sources);
  states.dispatch(tenant, { kind: 'observed', ownership, stored, inScope: hub.inScope });
  const { accepted, attempted } = states.get(tenant);
  const provenance = accepted ?? (ownership === 'us' ? (markerOf(stored) ?? attempted) : undefined);
  const intent = hub.catalog.intent(tenant, provenance, hub);
  states.dispatch(tenant, { kind: 'declared', tenant, ownership, stored, intent });
  const deletion = deletionOf(tenant, { intent, ownership }, sources);
  return deletion && { ownership, intent, deletion };
}

export function gatherInput(tenant: string, observe: Observe, sources: Sources): PlanInput | undefined {
  const { hub, observed, states, partitions, nodes } = sources;
  const assessment = assess(tenant, sources);
  if (!assessment) return undefined;
  const { ownership } = assessment;
  const { accepted, outcomeUnknown } = states.get(tenant);
  const ours = ownership === 'us';
  const input: PlanInput = {
    ...assessment,
    tenant,
    owner: hub.owner,
    stored: observed.get(tenant),
    outcomeUnknown,
    unmanaged: partitions.unmanaged(tenant),
    accepted: ownership === 'unmarked' ? undefined : accepted,
    render: (template, superseded = false) => renderOn(template, observe, { superseded, ours }, sources),
    rejection: (subject) => rejectionFor(subject, input, sources),
    nodeHolder: (member) => nodes.holderFor(tenant, member),
  };
  return input;
}

/** The ConfigMaps that a tenant's ownership and intent depend on, apart from those that declare it. */
export function configMapsBehind(tenant: string, { observed, states }: Knowledge): string[] {
  const { accepted, attempted } = states.get(tenant);
  return [accepted, attempted, markerOf(observed.get(tenant))].flatMap((each) =>
    each ? [each.source, ...(each.settings.overrides ?? [])] : [],
  );
}

function ownerOf(tenant: string, { observed, partitions, states, hub }: Sources): Ownership {
  return ownershipOf(
    { stored: observed.get(tenant), unmanaged: partitions.unmanaged(tenant), state: states.get(tenant) },
    hub,
  );
}

/** Starts, stops or reads the tenant's deletion timer. Undefined if it is neither declared nor ours. */
function deletionOf(
  tenant: string,
  { intent, ownership }: { intent: Intent; ownership: Ownership },
  sources: Sources,
): Deletion | undefined {
  const { observed, deletions } = sources;
  const stored = observed.get(tenant);
  // If someone else has overwritten a tenant that we no longer declare, it has been handed over to them.
  const ours = ownership === 'us' && (!stored || markerOf(stored) !== undefined);
  // While the hub is partly unseen nothing is deleted, but the timer runs on: a new namespace must not put it off.
  const mayBeUndeclared = intent.kind === 'undeclared' || (intent.kind === 'keep' && !intent.problem);
  if (!ours || !mayBeUndeclared) deletions.cancel(tenant);
  if (intent.kind === 'undeclared' && !ours) return undefined;
  if (intent.kind !== 'undeclared' || outlivesItsConfigMap(tenant)) return { kind: 'later' };
  const countOwned = (): number => [...observed.tenants()].filter((each) => ownerOf(each, sources) === 'us').length;
  return deletions.verdict(tenant, markerOf(stored)?.deletionHeld, countOwned);
}

function rejectionFor(
  subject: Template | 'removal',
  { tenant, intent }: PlanInput,
  { states, name }: Sources,
): ReturnType<PlanInput['rejection']> {
  const own = rejectionOf(states.get(tenant), subject);
  if (own) return { problem: own.problem, due: performance.now() >= own.retryAt };
  const missing = subject === 'removal' ? undefined : states.missingObjectOf(subject);
  if (missing === undefined) return undefined;
  const message = `the appliance says that it has no ${missing}; correct the template, or create what it refers to`;
  return { problem: { reason: 'Rejected', configMap: intent.source, tenant, appliance: name, message }, due: true };
}

function renderOn(
  template: Template,
  observe: Observe,
  { superseded, ours }: { superseded: boolean; ours: boolean },
  { nodes, observed, options, reporter }: Sources,
): ReturnType<PlanInput['render']> {
  const { tenant, source } = template;
  // An adoption must change no node, so a tenant gives up private nodes only once it is ours.
  let kept: Set<string> | undefined;
  const keepsPrivate = (address: string): boolean => (kept ??= nodes.keptBy(tenant, ours)).has(address);
  const mustShare = (address: string): boolean => ours && nodes.isShared(address);
  const body = ours ? observed.get(tenant)?.body : undefined;
  const present = (pool: string): Member[] => [...membersOf(pool, poolsOf(body).get(pool) ?? [], body).values()];
  const context = { options, superseded, keepsPrivate, mustShare, present };
  const { value, freshness, forbidden } = observe((view) => render(template, { ...context, view }));
  const problems = forbidden.map((problem) => ({ ...problem, configMap: source, tenant }));
  if (freshness === 'unsynced') {
    const pools = value.pools.map((pool) => ({ ...pool, members: 0, empty: forbidden[0] ?? NOT_SYNCED }));
    return { ...value, freshness, pools, problems };
  }
  reporter.rendered(tenant);
  return { ...value, freshness, problems: [...problems, ...value.problems] };
}
