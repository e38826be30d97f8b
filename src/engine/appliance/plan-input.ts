// Gathers what the core needs to plan one tenant on one appliance.
import { outlivesItsConfigMap } from '../../core/common.ts';
import { UNSEEN, type LiveView } from '../../core/live/drift.ts';
import { markerOf, type MemberFlags } from '../../core/plan/marker.ts';
import { hasLeftScope, ownershipOf } from '../../core/plan/ownership.ts';
import type { Deletion, Ownership, PlanInput } from '../../core/plan/plan.ts';
import { sentStatesOf } from '../../core/plan/sent-states.ts';
import { rejectionOf, repairTimes } from '../../core/plan/tenant-state.ts';
import type { MemberOptions } from '../../core/resolve/targets.ts';
import type { Template } from '../../core/template/template.ts';
import type { Hub } from '../informers/hub.ts';
import type { Ways } from '../network/ways.ts';
import type { Reporter } from '../ports.ts';
import type { Deletions } from './deletions.ts';
import type { Knowledge } from './knowledge.ts';
import { readSecret, renderOn, type Probe } from './rendering.ts';

export interface Sources extends Knowledge {
  hub: Hub;
  deletions: Deletions;
  reporter: Reporter;
  /** Undefined unless the agent keeps routes or a tunnel. */
  ways?: Ways | undefined;
  options: MemberOptions & Pick<MemberFlags, 'defaultRouteDomain' | 'hubMode'> & { certificateSecrets: boolean };
}

/** Whose a tenant is, what the hub wants for it, and how its deletion stands. Undefined if it is none of our business. */
export function assess(
  tenant: string,
  sources: Sources,
): Pick<PlanInput, 'ownership' | 'intent' | 'deletion' | 'pausedBy'> | undefined {
  const { hub, observed, states } = sources;
  const stored = observed.get(tenant);
  const ownership = ownerOf(tenant, sources);
  states.dispatch(tenant, { kind: 'observed', ownership, stored, inScope: hub.inScope });
  const { accepted, attempted } = states.get(tenant);
  const provenance = accepted ?? (ownership === 'us' ? (markerOf(stored) ?? attempted) : undefined);
  const intent = hub.catalog.intent(tenant, provenance, hub);
  states.dispatch(tenant, { kind: 'declared', tenant, ownership, stored, intent });
  // A tenant cannot escape a pause by moving to another ConfigMap.
  const pausedBy = hub.pauseOf(tenant, [intent.source, provenance?.source]);
  const deletion = deletionOf(tenant, { intent, ownership, pausedBy }, sources);
  return deletion && { ownership, intent, deletion, pausedBy };
}

export function gatherInput(tenant: string, probe: Probe, sources: Sources): PlanInput | undefined {
  const { hub, observed, states, partitions, nodes, direct, costs } = sources;
  const ways = sources.ways?.begin(tenant, probe.observe);
  const assessment = assess(tenant, sources);
  if (!assessment) return undefined;
  const { ownership, intent } = assessment;
  const resync = takeResync(tenant, intent.source, sources);
  const state = states.get(tenant);
  const { accepted, outcomeUnknown, deferred, emptied, unseenSinceEdit } = state;
  const { memberType, useNodeInternal, nodeSelector = '', defaultRouteDomain, hubMode } = sources.options;
  const input: PlanInput = {
    ...assessment,
    tenant,
    resync,
    agent: hub,
    flags: { memberType, useNodeInternal, nodeSelector, defaultRouteDomain, hubMode },
    direct: direct.stateOf(tenant),
    callsPerPost: (state.costMs ?? costs.capacity.usualMs) / Math.max(1, direct.callMs),
    awaitsReading: performance.now() < observed.readingDueAt(tenant),
    stored: observed.get(tenant),
    outcomeUnknown,
    postMayRun: performance.now() < (state.noReply?.mayRunUntil ?? 0),
    sentStates: sentStatesOf(state),
    deferred,
    aftermath: emptied ? 'emptied' : outcomeUnknown && unseenSinceEdit ? 'unseen' : undefined,
    live: liveView(tenant, ownership, sources),
    unmanaged: partitions.unmanaged(tenant),
    accepted: ownership === 'unmarked' ? undefined : accepted,
    render: (template, how) => {
      const rendered = renderOn(template, probe, { ...how, ownership }, sources);
      ways?.rendered(rendered);
      return rendered;
    },
    secret: (name) => (sources.options.certificateSecrets ? readSecret(name, probe) : 'off'),
    rejection: (subject) => rejectionFor(subject, input, sources),
    wasRefused: (member) => nodes.wasRefused(member),
    nodeHolder: (member) => nodes.holderFor(tenant, member),
    // The members of a partition that AS3 does not manage are unknown, so none is withheld: that could remove it.
    noWayTo: partitions.unmanaged(tenant) ? undefined : ways?.noWayTo,
  };
  return input;
}

/** A new value is taken in only between posts, so that the refusal of a post that was under way cannot outlast it. */
function takeResync(tenant: string, source: string | undefined, { hub, states }: Sources): string | undefined {
  const value = hub.catalog.get(source ?? '')?.configMap.resync;
  if (value !== undefined && value !== states.get(tenant).resync) states.dispatch(tenant, { kind: 'resync', value });
  return value;
}

/** The ConfigMaps that a tenant's ownership and intent depend on, apart from those that declare it. */
export function configMapsBehind(tenant: string, { observed, states }: Knowledge): string[] {
  const { accepted, attempted } = states.get(tenant);
  return [accepted, attempted, markerOf(observed.get(tenant))].flatMap((each) =>
    each ? [each.source, ...(each.settings.overrides ?? [])] : [],
  );
}

/** What the device has shown of a tenant. For a tenant that is not ours, only the members disabled by hand matter. */
function liveView(tenant: string, ownership: Ownership, { live, states }: Sources): LiveView {
  const findings = live.findings(tenant);
  if (ownership !== 'us') return { ...UNSEEN, findings };
  const [state, now] = [states.get(tenant), performance.now()];
  const { shownUntil, nextAt } = repairTimes(state);
  const repaired = state.repair && now < shownUntil ? state.repair.drift : [];
  return {
    findings,
    drift: live.drift(tenant, { confirmed: true }),
    mayRepair: now >= nextAt,
    repaired,
    down: live.down(tenant),
  };
}

function ownerOf(tenant: string, { observed, partitions, states, hub }: Sources): Ownership {
  return ownershipOf(
    { stored: observed.get(tenant), unmanaged: partitions.unmanaged(tenant), state: states.get(tenant) },
    hub,
  );
}

/** Starts, stops or reads the tenant's deletion timer. Undefined if it is neither declared nor has been ours. */
function deletionOf(
  tenant: string,
  { intent, ownership, pausedBy }: Pick<PlanInput, 'intent' | 'ownership' | 'pausedBy'>,
  sources: Sources,
): Deletion | undefined {
  const { observed, deletions, hub } = sources;
  const stored = observed.get(tenant);
  // If someone else has overwritten a tenant that we no longer declare, it has been handed over to them.
  const ours = ownership === 'us' && (!stored || markerOf(stored) !== undefined);
  // While the hub is partly unseen nothing is deleted, but the timer runs on: a new namespace must not put it off.
  const mayBeUndeclared = intent.kind === 'undeclared' || (intent.kind === 'keep' && !intent.problem);
  if (!ours || !mayBeUndeclared || pausedBy) deletions.cancel(tenant);
  if (intent.kind !== 'undeclared') return { kind: 'later' };
  if (!ours) return ownership === 'inherited' || hasLeftScope(stored, hub) ? { kind: 'later' } : undefined;
  if (outlivesItsConfigMap(tenant) || pausedBy) return { kind: 'later' };
  return deletions.verdict(tenant, markerOf(stored)?.deletionHeld);
}

function rejectionFor(
  subject: Template | 'removal',
  { tenant, intent }: PlanInput,
  { states, name }: Sources,
): ReturnType<PlanInput['rejection']> {
  const own = rejectionOf(states.get(tenant), subject);
  if (own) return { ...own, due: performance.now() >= own.retryAt, mayPass: own.retryAt === 0 };
  const missing = subject === 'removal' ? undefined : states.missingObjectOf(subject);
  if (missing === undefined) return undefined;
  const message = `the appliance says that it has no ${missing}; correct the template, or create what it refers to`;
  return {
    problem: { reason: 'Rejected', configMap: intent.source, tenant, appliance: name, message },
    cause: 'invalid',
    due: true,
    mayPass: true,
  };
}
