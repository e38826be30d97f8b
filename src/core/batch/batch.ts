// Which waiting actions share the next request, and the request itself.
import { canonical } from '../digest.ts';
import type { JsonObject } from '../json.ts';
import { withMarker } from '../plan/marker.ts';
import { PURPOSES, type Action } from '../plan/plan.ts';
import { wantsSave } from '../template/template.ts';

export interface Queued {
  action: Action;
  /** When the oldest change that it carries was seen. */
  since: number;
  /** Only actions of one group share a request: usually 0, another for suspects of a refusal, negative if alone. */
  group: number;
  lockKey: string | undefined;
  /** An edit that goes with Common's, because that has failed alone. */
  joinsCommon?: boolean;
}

export interface BatchLimits {
  most: number;
  /** Lets the oldest action lead, so that urgent ones cannot starve it. */
  oldestLeads: boolean;
}

/** Keeps a request, and the time to build it, far below the appliance's limits. */
const MAX_MEMBER_CHANGES = 20_000;

export function usesCommon({ next }: Action): boolean {
  return JSON.stringify(next?.body ?? null).includes('/Common/Shared');
}

function rankOf({ action }: Queued): number {
  return action.tenant === 'Common' && action.next ? -1 : PURPOSES.indexOf(action.purpose);
}

/** Tenants can share a request only if this is the same for them. */
export function envelopeOf({ template }: Pick<Action, 'template'>): string {
  const { syncToGroup = '', constants = null } = template?.settings ?? {};
  return `${syncToGroup} ${canonical(constants)}`;
}

export function chooseBatch(queue: Queued[], { most, oldestLeads }: BatchLimits): Queued[] {
  const order = queue.toSorted((a, b) => rankOf(a) - rankOf(b) || a.since - b.since);
  const [first] = order;
  if (!first) return [];
  // Other tenants may point into a new Common, and AS3 processes it twice, so its edits go first and alone.
  if (rankOf(first) < 0 && first.action.edit) {
    return order.filter(
      (each) => each === first || (each.joinsCommon && envelopeOf(each.action) === envelopeOf(first.action)),
    );
  }
  const leader = oldestLeads ? order.reduce((oldest, each) => (each.since < oldest.since ? each : oldest)) : first;

  const envelope = envelopeOf(leader.action);
  const batch: Queued[] = [];
  const introduced = new Map<string | undefined, boolean>();
  let size = 0;
  for (const queued of new Set([leader, ...order])) {
    if (batch.length >= most || size > MAX_MEMBER_CHANGES) break;
    const { added } = queued.action.change;
    // Two tenants that introduce one node pass validation, and then the second fails halfway.
    const clashes = added.some(({ node, shared }) => introduced.has(node) && !(shared && introduced.get(node)));
    if (clashes || queued.group !== leader.group || envelopeOf(queued.action) !== envelope) continue;
    for (const { node, shared } of added) if (node) introduced.set(node, shared);
    size += added.length;
    batch.push(queued);
  }
  return batch.sort((a, b) => rankOf(a) - rankOf(b));
}

function compareVersions(a: string, b: string): number {
  return a.localeCompare(b, 'en', { numeric: true });
}

/** Whether the action changes more than members, in a template that wants to be saved. */
export function persists({ edit, purpose, template }: Action): boolean {
  return edit && purpose !== 'marker' && wantsSave(template);
}

/** `installed` is the appliance's schema version. AS3 refuses a later one even if no later feature is used. */
export function buildRequest(
  batch: { action: Pick<Action, 'tenant' | 'template' | 'next'>; lockKey: string | undefined }[],
  installed: string | undefined,
  persist: boolean,
): JsonObject {
  const settings = batch.flatMap(({ action }) => action.template?.settings ?? []);
  const wanted = settings
    .flatMap(({ schemaVersion }) => schemaVersion ?? installed ?? [])
    .sort(compareVersions)
    .at(-1);
  const [schemaVersion = '3.0.0'] = [wanted, installed].filter((each) => each !== undefined).sort(compareVersions);
  const { syncToGroup, constants } = settings[0] ?? {};
  const declaration: JsonObject = { class: 'ADC', schemaVersion, id: 'hubsync', updateMode: 'selective' };
  if (constants) declaration.constants = constants;
  for (const { action, lockKey } of batch) {
    const tenant = action.next ? withMarker(action.next.body, action.next.marker) : { class: 'Tenant' };
    declaration[action.tenant] = lockKey ? { ...tenant, optimisticLockKey: lockKey } : tenant;
  }
  return { class: 'AS3', action: 'deploy', persist, ...(syncToGroup && { syncToGroup }), declaration };
}
