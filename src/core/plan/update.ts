// Plans the next post that brings the appliance to a rendered template, if one is needed.
import { brief } from '../../util/text.ts';
import { contentDigest } from '../digest.ts';
import { makeMarker, markerOf, type Marker } from './marker.ts';
import { memberName, type Member } from '../members.ts';
import { tenantProblem, type Action, type PlanInput, type Plan } from './plan.ts';
import type { Problem } from '../problem.ts';
import { nextStep, type Step } from './sequence.ts';
import { poolsOf } from '../template/template.ts';

export function planUpdate(input: PlanInput, rendered: ReturnType<PlanInput['render']>): Plan {
  const { tenant, ownership, stored, deletion } = input;
  const { template, freshness } = rendered;
  // Unknown is not empty. Old knowledge is still better than no tenant at all.
  if (freshness === 'unsynced' || (freshness === 'stale' && ownership !== 'nobody' && (stored ?? input.unmanaged))) {
    return { state: 'waiting', rendered, problems: rendered.problems };
  }

  const was = ownership === 'us' ? markerOf(stored) : undefined;
  const edit = was?.template !== template.digest;
  const outcomeUnknown = input.outcomeUnknown || input.unmanaged !== undefined;
  const step = nextStep(
    { body: stored?.body, unconfirmed: markerOf(stored)?.unconfirmed === true, outcomeUnknown },
    {
      body: rendered.body,
      newTemplate: edit,
      isTaken: (member) => input.nodeHolder(member) !== undefined,
    },
  );
  const problems = [...conflicts(input, step.withheld), ...rendered.problems];
  const outcome = { rendered, problems, awaited: step.withheld.flatMap(({ node }) => node ?? []) };
  if (edit && emptiesPool(step)) return { ...outcome, state: 'held' };

  const digest = contentDigest(step.body);
  // A hold ends only when the tenant is declared again or deleted.
  const deletionHeld =
    typeof deletion === 'number' ? deletion : input.intent.kind === 'deploy' ? undefined : was?.deletionHeld;
  const current = !edit && !outcomeUnknown && !was.unconfirmed && was.digest === digest && stored?.digest === digest;
  if (current && was.deletionHeld === deletionHeld) return { ...outcome, state: 'synced', delivered: true };
  const rejection = input.rejection(template.digest);
  if (rejection) problems.unshift(rejection.problem);
  if (rejection && !rejection.due) return { ...outcome, state: 'rejected' };

  const marker: Marker = { ...makeMarker(template, input.owner, digest), ...(deletionHeld && { deletionHeld }) };
  if (step.unconfirmed) marker.unconfirmed = true;
  const verb = ownership === 'unmarked' || ownership === 'other' ? 'adopt' : stored ? 'update' : 'create';
  const purpose = purposeOf(step, edit, stored?.digest === digest && !outcomeUnknown && !was?.unconfirmed);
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

function conflicts(input: PlanInput, withheld: Member[]): Problem[] {
  const [first] = withheld;
  if (!first) return [];
  const message =
    `${brief([...new Set(withheld.map(memberName))])} cannot join while ${input.nodeHolder(first) ?? ''} has a node with ` +
    'that address; if both need it, set "shareNodes": true on the members of both';
  return [{ ...tenantProblem(input, 'AddressConflict', message), pool: first.pool }];
}
