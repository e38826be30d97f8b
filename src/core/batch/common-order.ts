// When tenants must wait for Common.
import { isCommon, sharedObjectsIn } from '../common.ts';
import type { Action, Plan } from '../plan/plan.ts';

function usesCommon({ tenant, next, template }: Action): boolean {
  return !isCommon(tenant) && next !== undefined && sharedObjectsIn(template?.body).length > 0;
}

/** An edit of Common is posted alone and first, since AS3 processes Common twice and other edits may point into it. */
export function editsCommon({ tenant, changesTemplate, next }: Action): boolean {
  return isCommon(tenant) && changesTemplate && next !== undefined;
}

/** Whether AS3 would refuse the action now, because it needs a version of Common that is about to be posted. */
export function waitsForCommon(action: Action, common: Plan | undefined, commonExists: boolean): boolean {
  if (!common || common.problems.some(({ reason }) => reason === 'Rejected')) return false;
  const beingRead = common.state === 'waiting' && common.problems.length === 0 && !commonExists;
  const beingEdited = common.action !== undefined && editsCommon(common.action) && action.changesTemplate;
  return (beingRead || beingEdited) && usesCommon(action);
}
