// Decides what happens next to one tenant on one appliance. Every rule about holding, keeping and deleting is here.
import { brief } from '../util/text.ts';
import { adoptionLoss, footprintOf, type Footprint } from './adoption.ts';
import type { Intent } from './catalog.ts';
import { contentDigest } from './digest.ts';
import type { JsonObject } from './json.ts';
import { makeMarker, markerOf, type Marker, type Stored } from './marker.ts';
import { diffMembers, nameOf, type Member, type MemberChange } from './members.ts';
import type { Problem, Reason } from './problem.ts';
import { ANNOTATIONS } from './records.ts';
import type { Rendered } from './render.ts';
import { nextStep, type Step } from './sequence.ts';
import { poolsOf, type Template } from './template.ts';

export const STATES = ['synced', 'pending', 'waiting', 'held', 'rejected', 'invalid', 'deleting'] as const;
export type State = (typeof STATES)[number];

export type Holder = 'nobody' | 'us' | 'unmarked' | 'other';

/** `stale` was synced once and is failing now. */
export type Freshness = 'fresh' | 'stale' | 'unsynced';

export interface Facts {
  tenant: string;
  owner: string;
  intent: Intent;
  holder: Holder;
  stored: Stored | undefined;
  /** A partition of this name that AS3 does not know of. */
  handMade: Footprint | undefined;
  doubted: boolean;
  /** The last template that the appliance took. */
  accepted: Template | undefined;
  /** For an undeclared tenant of ours. A number is how many vanished together, which holds them all. */
  deletion: 'later' | 'due' | number;
  render: (template: Template) => Rendered & { freshness: Freshness };
  /** The appliance's refusal of a template (by digest) or of `REMOVAL`, and whether it is time to try again. */
  rejection: (key: string) => { problem: Problem; due: boolean } | undefined;
  /** Who keeps this member's node from being used. */
  nodeHolder: (member: Member) => string | undefined;
}

export const REMOVAL = 'removal';

/** What a post is for, most urgent first. */
export const PURPOSES = ['members out', 'members', 'template', 'marker'] as const;

export interface Action {
  tenant: string;
  verb: 'create' | 'adopt' | 'update' | 'delete';
  purpose: (typeof PURPOSES)[number];
  /** Whether the post carries a template that the appliance has not accepted yet, or a deletion. */
  edit: boolean;
  change: MemberChange;
  /** For a deletion, the template that was in force. */
  template: Template | undefined;
  /** What the appliance holds afterwards; undefined for a deletion. */
  next: { body: JsonObject; marker: Marker } | undefined;
}

export interface Plan {
  state: State;
  problems: Problem[];
  /** The template in force, filled. */
  rendered?: Rendered;
  /** Whether the appliance holds that already. */
  delivered?: true;
  action?: Action;
  /** Set if nothing is left to do once the action is applied, which saves planning the tenant again. */
  final?: boolean;
  /** Nodes that the tenant waits for. */
  awaited?: string[];
}

export function plan(facts: Facts): Plan {
  const decided = planIntent(facts);
  return { ...decided, problems: [...facts.intent.rivals, ...decided.problems] };
}

function problem({ tenant, intent }: Facts, reason: Reason, message: string): Problem {
  return { reason, configMap: intent.source, tenant, message };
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
        return fallBack(facts, 'held', [problem(facts, 'DeletionHeld', message)]);
      }
      if (deletion === 'due') return planRemoval(facts);
      if (deletion === 'later') return fallBack(facts, 'deleting', []);
      const message =
        `${deletion} tenants vanished together, so none is deleted; restore their ConfigMaps, or confirm by ` +
        `declaring them empty or with --max-deletions=${deletion}`;
      return fallBack(facts, 'held', [problem(facts, 'DeletionHeld', message)]);
    }
  }
}

function ownedElsewhere(facts: Facts): Problem {
  const marker = markerOf(facts.stored);
  const whose = marker
    ? `belongs to ${marker.owner === facts.owner ? 'a hubsync with another hub scope' : `owner ${marker.owner}`} (ConfigMap ${marker.source})`
    : 'has a marker that is damaged or from a later hubsync';
  const fix = `rename the tenant, or take it over with the annotation ${ANNOTATIONS.adopt}: "true"`;
  return problem(facts, 'OwnedElsewhere', `the tenant on the appliance ${whose}; ${fix}`);
}

function adoptionHeld(facts: Facts, loss: string): Problem {
  const fix = `correct that, or accept it with the annotation ${ANNOTATIONS.adopt}: "true"`;
  return problem(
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
  if (wanted.action?.next?.marker.unconfirmed && markerOf(stored)?.unconfirmed && !facts.doubted) {
    // The last post's additions go first, or edit upon edit would keep them out for ever.
    const followUp = fallBack(facts, 'pending', []);
    if (followUp.action && !followUp.action.edit) return followUp;
  }
  if (wanted.action ?? wanted.state === 'synced') return wanted;
  // The edit cannot go out yet, and the template before it must not stop following pods meanwhile.
  const own = wanted.problems.filter(({ reason }) => ['Rejected', 'AddressConflict', 'Forbidden'].includes(reason));
  return { ...fallBack(facts, wanted.state, own), ...(wanted.awaited?.length && { awaited: wanted.awaited }) };
}

/** Leaves the last accepted template in force, with its members following pods. */
function fallBack(facts: Facts, state: State, problems: Problem[]): Plan {
  const { accepted } = facts;
  if (!accepted) return { state, problems };
  const rendered = facts.render(accepted);
  if (accepted.incomplete) {
    const message =
      'members are frozen: the appliance masks parts of its copy, so only the ConfigMap can give the template';
    return { state, rendered, problems: [...problems, problem(facts, 'TemplateLost', message)] };
  }
  const kept = follow(facts, rendered);
  return { ...kept, final: false, state, problems: [...problems, ...kept.problems] };
}

/** Brings the appliance to a rendered template. */
function follow(facts: Facts, rendered: ReturnType<Facts['render']>): Plan {
  const { tenant, holder, stored, deletion } = facts;
  const { template, freshness } = rendered;
  // Unknown is not empty. Old knowledge is still better than no tenant at all.
  if (freshness === 'unsynced' || (freshness === 'stale' && holder !== 'nobody' && (stored ?? facts.handMade))) {
    return { state: 'waiting', rendered, problems: rendered.problems };
  }

  const was = holder === 'us' ? markerOf(stored) : undefined;
  const edit = was?.template !== template.digest;
  const doubted = facts.doubted || facts.handMade !== undefined;
  const step = nextStep(
    { body: stored?.body, unconfirmed: markerOf(stored)?.unconfirmed === true, doubted },
    { body: rendered.body, newTemplate: edit, isTaken: (member) => facts.nodeHolder(member) !== undefined },
  );
  const problems = [...conflicts(facts, step.withheld), ...rendered.problems];
  const outcome = { rendered, problems, awaited: step.withheld.flatMap(({ node }) => node ?? []) };
  if (edit && emptiesPool(step)) return { ...outcome, state: 'held' };

  const digest = contentDigest(step.body);
  // A hold ends only when the tenant is declared again or deleted.
  const deletionHeld =
    typeof deletion === 'number' ? deletion : facts.intent.kind === 'deploy' ? undefined : was?.deletionHeld;
  const current = !edit && !doubted && !was.unconfirmed && was.digest === digest && stored?.digest === digest;
  if (current && was.deletionHeld === deletionHeld) return { ...outcome, state: 'synced', delivered: true };
  const rejection = facts.rejection(template.digest);
  if (rejection) problems.unshift(rejection.problem);
  if (rejection && !rejection.due) return { ...outcome, state: 'rejected' };

  const marker: Marker = { ...makeMarker(template, facts.owner, digest), ...(deletionHeld && { deletionHeld }) };
  if (step.unconfirmed) marker.unconfirmed = true;
  const verb = holder === 'unmarked' || holder === 'other' ? 'adopt' : stored ? 'update' : 'create';
  const purpose = purposeOf(step, edit, stored?.digest === digest && !doubted && !was?.unconfirmed);
  const action: Action = {
    tenant,
    verb,
    purpose,
    edit,
    change: step.change,
    template,
    next: { body: step.body, marker },
  };
  const final = !rejection && verb !== 'adopt' && !step.unconfirmed && step.body === rendered.body;
  return { ...outcome, state: rejection ? 'rejected' : 'pending', action, final };
}

function purposeOf({ change }: Step, edit: boolean, sameContent: boolean): Action['purpose'] {
  if (sameContent) return 'marker';
  if (change.removed.length > 0 || change.edited.some(({ to }) => !to.enabled)) return 'members out';
  return edit ? 'template' : 'members';
}

/** Whether a pool would lose its members while their replacements are withheld. */
function emptiesPool({ body, change, withheld }: Step): boolean {
  if (withheld.length === 0) return false;
  const [pools, losing] = [poolsOf(body), new Set(change.removed.map(({ pool }) => pool))];
  return withheld.some(({ pool }) => losing.has(pool) && pools.get(pool)?.length === 0);
}

function conflicts(facts: Facts, withheld: Member[]): Problem[] {
  const [first] = withheld;
  if (!first) return [];
  const message =
    `${brief([...new Set(withheld.map(nameOf))])} cannot join while ${facts.nodeHolder(first) ?? ''} has a node with ` +
    'that address; if both need it, set "shareNodes": true on the members of both';
  return [{ ...problem(facts, 'AddressConflict', message), pool: first.pool }];
}
