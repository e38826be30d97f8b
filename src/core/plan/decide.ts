// Decides what happens next to one tenant on one appliance. Every hold of a tenant, and every deletion, starts here.
import { isCommon, outlivesItsConfigMap } from '../common.ts';
import { certify, type Certified } from './certificates.ts';
import { editHold } from './edit-holds.ts';
import { flagsInForce } from './flags.ts';
import { adoptionHeld, leftBehind, mayTakeOver, ownedElsewhere, whyNotOurs } from './takeover.ts';
import { presentOf, transitionTo } from './transition.ts';
import { planUpdate } from './update.ts';
import { markerOf } from './marker.ts';
import { isOnlyLeftovers, isUnwanted, isWithdrawn, withLiveProblems } from '../live/drift.ts';
import { diffMembers } from '../members.ts';
import { tenantProblem, type Action, type PlanInput, type Plan, type State } from './plan.ts';
import type { Problem } from '../problem.ts';
import { ANNOTATIONS } from '../records.ts';
import { hasSeparateSources } from '../resolve/sources.ts';
import { declaredDigest, wantsSave, type Template } from '../template/template.ts';

export function decide(input: PlanInput): Plan {
  const { flags, state, problems } = flagsInForce(input);
  const inForce = { ...input, flags };
  const decided = withInterim(inForce, (each) => (state ? fallBack(each, state, []) : planIntent(each)));
  const plan = { ...decided, problems: [...input.intent.rivals, ...problems, ...decided.problems] };
  return withLiveProblems(input, input.pausedBy === undefined ? plan : paused(inForce, plan));
}

/** The plan of a paused tenant: it keeps the findings of `plan`, and drops its writes. */
function paused(
  { tenant, pausedBy: configMap, accepted, render, flags }: PlanInput,
  { rendered, delivered, direct, problems, editAwaits }: Plan,
): Plan {
  const message = `nothing is written to the tenant, and its members do not follow pods, until the annotation ${ANNOTATIONS.paused} is removed`;
  // An edit waits for the end of the pause, so the pools on the device are those of the template before it.
  const editWaits = accepted && rendered && rendered.template.digest !== accepted.digest;
  return {
    state: 'paused',
    rendered: editWaits ? render(accepted, { superseded: true, flags }) : rendered,
    delivered,
    editAwaits,
    direct: direct?.kind === 'read' ? direct : undefined,
    problems: [{ reason: 'Paused', configMap, tenant, message }, ...problems],
  };
}

/**
 * Plans with `planWith`. A new template, a deletion or the retry of a refused node may have to wait for its turn, so
 * such a plan also gets an interim action, which only follows pods.
 */
function withInterim(input: PlanInput, planWith: (input: PlanInput) => Plan): Plan {
  const plan = planWith(input);
  const { action } = plan;
  const retriesNode = action?.change.added.some(input.wasRefused);
  if (!action || !(action.changesTemplate || retriesNode)) return plan;
  const cautious: PlanInput = {
    ...input,
    nodeHolder: (member) => input.nodeHolder(member) ?? (input.wasRefused(member) ? { kind: 'unknown' } : undefined),
  };
  const safe = action.changesTemplate ? followPods(cautious, input.accepted, plan.state, []) : planWith(cautious);
  const interim = safe.action?.changesTemplate ? undefined : safe.action;
  // For a node, the cautious plan's problems are kept, so that the conflict is reported until a retry has succeeded.
  return action.changesTemplate
    ? { ...plan, interim, direct: plan.direct ?? safe.direct }
    : { ...safe, action, interim, final: false };
}

function planIntent(input: PlanInput): Plan {
  const { intent, ownership } = input;
  switch (intent.kind) {
    case 'deploy':
      return planDeclared(input, intent.template, intent.adopt);
    case 'keep':
      return intent.problem ? fallBack(input, 'invalid', [intent.problem]) : fallBack(input, 'waiting', []);
    case 'remove': {
      if (ownership === 'nobody') return { state: 'synced', problems: [] };
      if (ownership === 'other' && !mayTakeOver(input, intent.adopt)) return held(ownedElsewhere(input));
      const ours = ownership === 'us' || ownership === 'inherited';
      return ours || intent.adopt === 'true' ? planRemoval(input) : held(adoptionHeld(input, 'delete it'));
    }
    case 'undeclared':
      return ownership === 'us' ? planUndeclared(input) : held(leftBehind(input));
  }
}

function held(problem: Problem): Plan {
  return { state: 'held', problems: [problem] };
}

function planUndeclared(input: PlanInput): Plan {
  const { deletion } = input;
  if (outlivesItsConfigMap(input.tenant)) {
    const message = 'no ConfigMap declares Common, which other tenants may use; to remove it, declare it empty';
    return fallBack(input, 'held', [tenantProblem(input, 'DeletionHeld', message)]);
  }
  if (deletion.kind === 'due') return planRemoval(input);
  if (deletion.kind === 'later') return fallBack(input, 'deleting', []);
  const message =
    `${deletion.together} tenants vanished together, so none is deleted; restore their ConfigMaps, or confirm by ` +
    `declaring them empty or with --max-deletions=${deletion.together}`;
  return fallBack(input, 'held', [tenantProblem(input, 'DeletionHeld', message)]);
}

function planRemoval(input: PlanInput): Plan {
  const { tenant, stored, accepted } = input;
  const rejection = input.rejection('removal');
  const problems = rejection ? [rejection.problem] : [];
  if (rejection && !rejection.due) return fallBack(input, 'rejected', problems);
  const action: Action = {
    tenant,
    verb: 'delete',
    // Common goes last, after the tenants that use it.
    priority: isCommon(tenant) ? 'background' : 'routine',
    persist: wantsSave(accepted),
    changesTemplate: true,
    change: diffMembers(stored?.body, undefined),
    template: accepted,
    next: undefined,
  };
  return { state: rejection ? 'rejected' : 'deleting', problems, action };
}

function planDeclared(input: PlanInput, declared: Template, adopt: string | undefined): Plan {
  const { accepted } = input;
  const certified = certify(declared, accepted, input.secret);
  const { template, syncing, problems } = certified;
  const isEdit = declared.digest !== declaredDigest(accepted?.digest ?? '');
  if (template && !(syncing && isEdit)) return withSecretProblems(planDeploy(input, template, adopt), certified);
  // Rendering opens the template's watches now, so that it can be posted as soon as its Secrets are there.
  const rendered = input.render(declared, { superseded: false, flags: input.flags });
  const kept = fallBack(input, syncing ? 'waiting' : 'held', problems);
  return { ...kept, rendered: kept.rendered ?? rendered };
}

/** Adds the problems of Secrets. A tenant that has to keep an old certificate is never `synced`. */
function withSecretProblems(plan: Plan, { problems, syncing }: Certified): Plan {
  if (problems.length === 0 && !syncing) return plan;
  const news = problems.filter(({ message }) => !plan.problems.some((each) => each.message === message));
  const atBest = syncing ? 'waiting' : 'degraded';
  return {
    ...plan,
    state: plan.state === 'synced' ? atBest : plan.state,
    afterwards: atBest,
    final: false,
    problems: [...news, ...plan.problems],
  };
}

function planDeploy(input: PlanInput, template: Template, adopt: string | undefined): Plan {
  const { accepted } = input;
  const rendered = input.render(template, { superseded: false, flags: input.flags });
  const hold = whyNotOurs(input, rendered, adopt);
  if (hold) return { state: 'held', rendered, problems: [hold, ...rendered.problems] };
  if (accepted?.digest === template.digest) return planUpdate(input, rendered);

  const stop = accepted && editHold(input, accepted, rendered, adopt);
  const plan = stop ? fallBack(input, stop.state, stop.problems) : planNewTemplate(input, rendered);
  if (!accepted) return plan;
  if (plan.state !== 'waiting' || rendered.freshness === 'fresh') return plan;
  const behind = rendered.slots.flatMap(({ reason, remote }) => (reason === 'NotSynced' ? [remote] : []));
  return { ...plan, editAwaits: hasSeparateSources(template) ? behind : [undefined] };
}

/**
 * The device may have refused an edit of Common merely because it removes objects that tenants still use. So the
 * transitional template, which keeps those, goes before the edit is tried again.
 */
function planNewTemplate(input: PlanInput, rendered: ReturnType<PlanInput['render']>): Plan {
  const { tenant, stored, accepted } = input;
  const rejection = input.rejection(rendered.template);
  const draft =
    stored && rejection?.cause === 'failed' && transitionTo(rendered.template, presentOf(tenant, stored, accepted));
  const transition = draft ? certify(draft, accepted, input.secret).template : undefined;
  const first = followPods(input, transition, 'rejected', rejection ? [rejection.problem] : []);
  if (first.action?.changesTemplate) return first;
  if (!accepted) return planUpdate(input, rendered);
  // A transitional template that was recovered from the appliance may lack secrets, which the one made here has.
  const inForce = transition?.digest === accepted.digest ? transition : accepted;
  return planEdit({ ...input, accepted: inForce }, planUpdate(input, rendered));
}

/** Chooses between `wanted`, the plan for a new template, and the template in force. */
function planEdit(input: PlanInput, wanted: Plan): Plan {
  if (defersAdditionsAgain(input, wanted.action)) {
    // The members that the last post left out are added first. Otherwise a series of edits could keep them out for
    // ever.
    const followUp = followPods(input, input.accepted, 'pending', []);
    if (followUp.action && !followUp.action.changesTemplate) return followUp;
  }
  // The plan is not final: planning again after the post closes the watches that only the old template needed.
  if (wanted.action ?? wanted.state === 'synced') return { ...wanted, final: false };
  // The edit cannot go out yet, and the template before it must not stop following pods meanwhile.
  const own = wanted.problems.filter(({ reason }) => ['Rejected', 'AddressConflict', 'Forbidden'].includes(reason));
  return { ...fallBack(input, wanted.state, own), ...(wanted.awaited?.length && { awaited: wanted.awaited }) };
}

function defersAdditionsAgain({ deferred, stored, outcomeUnknown }: PlanInput, action: Action | undefined): boolean {
  const owed = deferred === 'additions' || markerOf(stored)?.unconfirmed === true;
  return owed && !outcomeUnknown && (action?.deferred === 'additions' || action?.next?.marker.unconfirmed === true);
}

/** Leaves the last accepted template in force, with its members following pods and its certificates their Secrets. */
function fallBack(input: PlanInput, state: State, problems: Problem[]): Plan {
  const { accepted } = input;
  if (!accepted?.settings.certificates || isUnwanted(input)) return followPods(input, accepted, state, problems);
  const certified = certify(accepted, accepted, input.secret);
  const { template = accepted } = certified;
  const renewal = template.digest === accepted.digest ? undefined : followPods(input, template, state, problems);
  const refusals = renewal?.problems.filter((each) => each.reason === 'Rejected' && !problems.includes(each)) ?? [];
  const plan = renewal?.action ? renewal : followPods(input, accepted, state, [...problems, ...refusals]);
  return withSecretProblems(plan, certified);
}

function followPods(input: PlanInput, accepted: Template | undefined, state: State, problems: Problem[]): Plan {
  if (!accepted) return { state, problems };
  const rendered = input.render(accepted, { superseded: true, flags: input.flags });
  if (accepted.incomplete) {
    const message =
      'members are frozen: the appliance masks parts of its copy, so only the ConfigMap can give the template';
    return { state, rendered, problems: [...problems, tenantProblem(input, 'TemplateLost', message)] };
  }
  // A deletion that failed may have gone most of the way, and following pods would bring the tenant back.
  if (isWithdrawn(input)) return { state, problems };
  if (input.aftermath === 'unseen') return { state, rendered, problems };
  const mayRepair =
    input.live.mayRepair && ((state !== 'held' && !isUnwanted(input)) || isOnlyLeftovers(input.live.drift));
  const kept = planUpdate({ ...input, live: { ...input.live, mayRepair } }, rendered);
  return { ...kept, final: false, state, problems: [...problems, ...kept.problems] };
}
