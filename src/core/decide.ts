// Decides what happens next to one tenant on one appliance. Every rule about holding, keeping and deleting is here.
import { brief } from '../util/text.ts';
import { adoptionLoss, footprintOf } from './adoption.ts';
import { follow } from './follow.ts';
import { markerOf } from './marker.ts';
import { diffMembers } from './members.ts';
import { problemOf, REMOVAL, type Action, type Facts, type Plan, type State } from './plan.ts';
import { isUnfed, type Problem } from './problem.ts';
import { ANNOTATIONS, idOf } from './records.ts';
import type { PoolReport, Rendered } from './render.ts';
import type { Template } from './template.ts';

export function decide(facts: Facts): Plan {
  const decided = planIntent(facts);
  return { ...decided, problems: [...facts.intent.rivals, ...decided.problems] };
}

function planIntent(facts: Facts): Plan {
  const { intent, holder, deletion } = facts;
  switch (intent.kind) {
    case 'deploy':
      return planDeploy(facts, intent.template, intent.adopt);
    case 'keep':
      return intent.problem ? fallBack(facts, 'invalid', [intent.problem]) : fallBack(facts, 'waiting', []);
    case 'remove':
      if (holder === 'nobody') return { state: 'synced', problems: [] };
      if (holder === 'us' || intent.adopt) return planRemoval(facts);
      return {
        state: 'held',
        problems: [holder === 'other' ? ownedElsewhere(facts) : adoptionHeld(facts, 'delete it')],
      };
    case 'undeclared': {
      if (facts.tenant === 'Common') {
        const message = 'no ConfigMap declares Common, which other tenants may use; to remove it, declare it empty';
        return fallBack(facts, 'held', [problemOf(facts, 'DeletionHeld', message)]);
      }
      if (deletion === 'due') return planRemoval(facts);
      if (deletion === 'later') return fallBack(facts, 'deleting', []);
      const message =
        `${deletion} tenants vanished together, so none is deleted; restore their ConfigMaps, or confirm by ` +
        `declaring them empty or with --max-deletions=${deletion}`;
      return fallBack(facts, 'held', [problemOf(facts, 'DeletionHeld', message)]);
    }
  }
}

function ownedElsewhere(facts: Facts): Problem {
  const marker = markerOf(facts.stored);
  const whose = marker
    ? `belongs to ${marker.owner === facts.owner ? 'a hubsync with another hub scope' : `owner ${marker.owner}`} (ConfigMap ${marker.source})`
    : facts.stored
      ? 'has a marker that is damaged or from a later hubsync'
      : "was another owner's when AS3 lost its copy";
  const fix = `rename the tenant, or take it over with the annotation ${ANNOTATIONS.adopt}: "true"`;
  return problemOf(facts, 'OwnedElsewhere', `the tenant on the appliance ${whose}; ${fix}`);
}

function adoptionHeld(facts: Facts, loss: string): Problem {
  const fix = `its members are frozen until you correct that, or accept it with the annotation ${ANNOTATIONS.adopt}: "true"`;
  return problemOf(
    facts,
    'AdoptionHeld',
    `the partition exists and is not hubsync's; taking it over would ${loss}; ${fix}`,
  );
}

function planRemoval(facts: Facts): Plan {
  const { tenant, stored, accepted } = facts;
  const rejection = facts.rejection(REMOVAL);
  const problems = rejection ? [rejection.problem] : [];
  if (rejection && !rejection.due) return fallBack(facts, 'rejected', problems);
  const change = diffMembers(stored?.body, undefined);
  // Common goes last, after the tenants that use it.
  const purpose = tenant === 'Common' ? 'marker' : 'template';
  const action: Action = { tenant, verb: 'delete', purpose, edit: true, change, template: accepted, next: undefined };
  return { state: rejection ? 'rejected' : 'deleting', problems, action };
}

function planDeploy(facts: Facts, template: Template, adopt: boolean): Plan {
  const { holder, stored, handMade, accepted } = facts;
  const rendered = facts.render(template);
  const held = (why: Problem): Plan => ({ state: 'held', rendered, problems: [why, ...rendered.problems] });
  if (holder === 'other' && !adopt) return held(ownedElsewhere(facts));
  const present =
    holder === 'unmarked' && !adopt && rendered.freshness === 'fresh' && (stored ? footprintOf(stored.body) : handMade);
  const loss = present && adoptionLoss(present, rendered);
  if (loss) return held(adoptionHeld(facts, loss));

  const wanted = follow(facts, rendered);
  if (!accepted || accepted.digest === template.digest) return wanted;
  const starved = adopt || rendered.freshness !== 'fresh' ? [] : starvedPools(facts, accepted, rendered);
  if (starved.length > 0) {
    const message =
      `the edit would cut ${brief(starved)} off from its Service, so the template before it stays in force; ` +
      `correct it, or accept that by setting the annotation ${ANNOTATIONS.adopt}: "true" and then removing it`;
    return fallBack(facts, 'held', [problemOf(facts, 'EditHeld', message), ...rendered.problems]);
  }
  if (wanted.action?.next?.marker.unconfirmed && markerOf(stored)?.unconfirmed && !facts.doubted) {
    // The last post's additions go first, or edit upon edit would keep them out for ever.
    const followUp = fallBack(facts, 'pending', []);
    if (followUp.action && !followUp.action.edit) return followUp;
  }
  // Planned again afterwards, the tenant lets go of what only the old template read.
  if (wanted.action ?? wanted.state === 'synced') return { ...wanted, final: false };
  // The edit cannot go out yet, and the template before it must not stop following pods meanwhile.
  const own = wanted.problems.filter(({ reason }) => ['Rejected', 'AddressConflict', 'Forbidden'].includes(reason));
  return { ...fallBack(facts, wanted.state, own), ...(wanted.awaited?.length && { awaited: wanted.awaited }) };
}

/** The pools that an edit cuts off from their Service, with nothing in its place: a mistyped namespace, name or port. */
function starvedPools(facts: Facts, accepted: Template, edited: Rendered): string[] {
  if (edited.slots.length === 0) return [];
  const before = facts.render(accepted);
  const [was, is] = [before, edited].map(({ pools }) => new Map(pools.map(({ pool, services }) => [pool, services])));
  const unfed = ({ slots }: Rendered, pool: string, service: string): boolean =>
    slots.some((slot) => slot.pool === pool && slot.service === service && isUnfed(slot.reason));
  const orphans = edited.problems.flatMap(({ reason, cause }) =>
    reason === 'NoSuchPool' && cause ? [idOf(cause)] : [],
  );
  const renamed = edited.slots.some(({ pool, reason }) => !was?.has(pool) && isUnfed(reason));

  const isStarved = ({ pool, services }: PoolReport): boolean => {
    const [next, wanting] = [is?.get(pool), edited.slots.some((slot) => slot.pool === pool)];
    if (before.freshness === 'unsynced') return wanting;
    const fed = services.filter((service) => !unfed(before, pool, service));
    if (!next) return renamed && fed.some((service) => orphans.includes(service));
    return wanting && fed.some((service) => !next.includes(service) || unfed(edited, pool, service));
  };
  return before.pools.filter(isStarved).map(({ pool }) => pool);
}

/** Leaves the last accepted template in force, with its members following pods. */
function fallBack(facts: Facts, state: State, problems: Problem[]): Plan {
  const { accepted } = facts;
  if (!accepted) return { state, problems };
  const rendered = facts.render(accepted, true);
  if (accepted.incomplete) {
    const message =
      'members are frozen: the appliance masks parts of its copy, so only the ConfigMap can give the template';
    return { state, rendered, problems: [...problems, problemOf(facts, 'TemplateLost', message)] };
  }
  const kept = follow(facts, rendered);
  return { ...kept, final: false, state, problems: [...problems, ...kept.problems] };
}
