// Decides what happens next to one tenant on one appliance. Every rule about holding, keeping and deleting is here.
import { brief } from '../../util/text.ts';
import { isCommon, outlivesItsConfigMap } from '../common.ts';
import { adoptionLoss, contentsOf } from './adoption.ts';
import { planUpdate } from './update.ts';
import { markerOf } from './marker.ts';
import { diffMembers } from '../members.ts';
import { tenantProblem, type Action, type PlanInput, type Plan, type State } from './plan.ts';
import { isUnresolved, type Problem } from '../problem.ts';
import { ANNOTATIONS, idOf } from '../records.ts';
import type { PoolReport, Rendered } from '../resolve/render.ts';
import { wantsSave, type Template } from '../template/template.ts';

export function decide(input: PlanInput): Plan {
  const decided = planIntent(input);
  return { ...decided, problems: [...input.intent.rivals, ...decided.problems] };
}

function planIntent(input: PlanInput): Plan {
  const { intent, ownership, deletion } = input;
  switch (intent.kind) {
    case 'deploy':
      return planDeploy(input, intent.template, intent.adopt);
    case 'keep':
      return intent.problem ? fallBack(input, 'invalid', [intent.problem]) : fallBack(input, 'waiting', []);
    case 'remove':
      if (ownership === 'nobody') return { state: 'synced', problems: [] };
      if (ownership === 'us' || intent.adopt) return planRemoval(input);
      return {
        state: 'held',
        problems: [ownership === 'other' ? ownedElsewhere(input) : adoptionHeld(input, 'delete it')],
      };
    case 'undeclared': {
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
  }
}

function ownedElsewhere(input: PlanInput): Problem {
  const marker = markerOf(input.stored);
  const whose = marker
    ? `belongs to ${marker.owner === input.owner ? 'a hubsync with another hub scope' : `owner ${marker.owner}`} (ConfigMap ${marker.source})`
    : input.stored
      ? 'has a marker that is damaged or from a later hubsync'
      : "was another owner's when AS3 lost its copy";
  const fix = `rename the tenant, or take it over with the annotation ${ANNOTATIONS.adopt}: "true"`;
  return tenantProblem(input, 'OwnedElsewhere', `the tenant on the appliance ${whose}; ${fix}`);
}

function adoptionHeld(input: PlanInput, loss: string): Problem {
  const fix = `its members are frozen until you correct that, or accept it with the annotation ${ANNOTATIONS.adopt}: "true"`;
  return tenantProblem(
    input,
    'AdoptionHeld',
    `the partition exists and is not hubsync's; taking it over would ${loss}; ${fix}`,
  );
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

function planDeploy(input: PlanInput, template: Template, adopt: boolean): Plan {
  const { accepted } = input;
  const rendered = input.render(template);
  const hold = adopt ? undefined : whyNotOurs(input, rendered);
  if (hold) return { state: 'held', rendered, problems: [hold, ...rendered.problems] };
  if (!accepted || accepted.digest === template.digest) return planUpdate(input, rendered);

  const disconnected = adopt || rendered.freshness !== 'fresh' ? [] : disconnectedPools(input, accepted, rendered);
  if (disconnected.length === 0) return planEdit(input, planUpdate(input, rendered));
  const message =
    `the edit would cut ${brief(disconnected)} off from its Service, so the template before it stays in force; ` +
    `correct it, or accept that by setting the annotation ${ANNOTATIONS.adopt}: "true" and then removing it`;
  return fallBack(input, 'held', [tenantProblem(input, 'EditHeld', message), ...rendered.problems]);
}

/** Why a tenant that is not ours may not be taken over without the annotation. */
function whyNotOurs(input: PlanInput, rendered: ReturnType<PlanInput['render']>): Problem | undefined {
  const { ownership, stored, unmanaged } = input;
  if (ownership === 'other') return ownedElsewhere(input);
  if (ownership !== 'unmarked' || rendered.freshness !== 'fresh') return undefined;
  const present = stored ? contentsOf(stored.body) : unmanaged;
  const loss = present && adoptionLoss(present, rendered);
  return loss ? adoptionHeld(input, loss) : undefined;
}

/** Chooses between `wanted`, the plan for a new template, and the template in force. */
function planEdit(input: PlanInput, wanted: Plan): Plan {
  if (wanted.action?.next?.marker.unconfirmed && markerOf(input.stored)?.unconfirmed && !input.outcomeUnknown) {
    // The last post's additions go first, or edit upon edit would keep them out for ever.
    const followUp = fallBack(input, 'pending', []);
    if (followUp.action && !followUp.action.changesTemplate) return followUp;
  }
  // Planned again afterwards, the tenant lets go of what only the old template read.
  if (wanted.action ?? wanted.state === 'synced') return { ...wanted, final: false };
  // The edit cannot go out yet, and the template before it must not stop following pods meanwhile.
  const own = wanted.problems.filter(({ reason }) => ['Rejected', 'AddressConflict', 'Forbidden'].includes(reason));
  return { ...fallBack(input, wanted.state, own), ...(wanted.awaited?.length && { awaited: wanted.awaited }) };
}

/** The pools that an edit cuts off from their Service, with nothing in its place: a mistyped namespace, name or port. */
function disconnectedPools(input: PlanInput, accepted: Template, edited: Rendered): string[] {
  if (edited.slots.length === 0) return [];
  const before = input.render(accepted);
  const [was, is] = [before, edited].map(({ pools }) => new Map(pools.map(({ pool, services }) => [pool, services])));
  const unresolved = ({ slots }: Rendered, pool: string, service: string): boolean =>
    slots.some((slot) => slot.pool === pool && slot.service === service && isUnresolved(slot.reason));
  const orphans = edited.problems.flatMap(({ reason, cause }) =>
    reason === 'NoSuchPool' && cause ? [idOf(cause)] : [],
  );
  const renamed = edited.slots.some(({ pool, reason }) => !was?.has(pool) && isUnresolved(reason));

  const isDisconnected = ({ pool, services }: PoolReport): boolean => {
    const [next, wanting] = [is?.get(pool), edited.slots.some((slot) => slot.pool === pool)];
    if (before.freshness === 'unsynced') return wanting;
    const fed = services.filter((service) => !unresolved(before, pool, service));
    if (!next) return renamed && fed.some((service) => orphans.includes(service));
    return wanting && fed.some((service) => !next.includes(service) || unresolved(edited, pool, service));
  };
  return before.pools.filter(isDisconnected).map(({ pool }) => pool);
}

/** Leaves the last accepted template in force, with its members following pods. */
function fallBack(input: PlanInput, state: State, problems: Problem[]): Plan {
  const { accepted } = input;
  if (!accepted) return { state, problems };
  const rendered = input.render(accepted, true);
  if (accepted.incomplete) {
    const message =
      'members are frozen: the appliance masks parts of its copy, so only the ConfigMap can give the template';
    return { state, rendered, problems: [...problems, tenantProblem(input, 'TemplateLost', message)] };
  }
  const kept = planUpdate(input, rendered);
  return { ...kept, final: false, state, problems: [...problems, ...kept.problems] };
}
