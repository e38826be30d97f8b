// What a tenant is planned from, and the plan that comes of it.
import type { DirectWork } from '../direct/plan.ts';
import type { JsonObject } from '../json.ts';
import type { Drift, LiveView } from '../live/drift.ts';
import type { Member, MemberChange } from '../members.ts';
import type { NoWay } from '../network/withhold.ts';
import type { Problem, Reason } from '../problem.ts';
import type { Rendered } from '../resolve/render.ts';
import type { Freshness } from '../resolve/view.ts';
import type { Intent } from '../template/catalog.ts';
import type { Template } from '../template/template.ts';
import type { PartitionContents } from './adoption.ts';
import type { SecretReader } from './certificates.ts';
import type { Marker, MemberFlags, Stored } from './marker.ts';
import type { SentStates } from './sent-states.ts';
import type { Deferred } from './sequence.ts';
import type { Rejection } from './tenant-state.ts';
import type { Agent } from './ownership.ts';

export const STATES = [
  'synced',
  'degraded',
  'pending',
  'waiting',
  'held',
  'rejected',
  'invalid',
  'deleting',
  'paused',
] as const;
export type State = (typeof STATES)[number];

/** `inherited` has our owner id, but was last written from another cluster. */
export type Ownership = 'nobody' | 'us' | 'inherited' | 'unmarked' | 'other';

/** What becomes of a tenant of ours that is no longer declared. `together` is how many vanished at once. */
export type Deletion = { kind: 'later' } | { kind: 'due' } | { kind: 'held'; together: number };

/** Who has a node that a tenant would like to use. */
export type NodeHolder =
  /**
   * Another tenant has the node. `stance` is `needs` if that tenant still wants it, `foreign` if this agent does not
   * manage that tenant, and otherwise that tenant's state.
   */
  | { kind: 'tenant'; tenant: string; stance: 'needs' | 'foreign' | State }
  | { kind: 'shared' }
  /** A partition that AS3 does not manage. */
  | { kind: 'unknown' };

export interface PlanInput {
  tenant: string;
  agent: Agent;
  flags: MemberFlags;
  /**
   * Whether members are changed by iControl REST. In two states direct updates are wanted, but members go by post:
   * `paused` while the appliance does not take them, and `rewritten` once AS3 has kept changing this tenant again after
   * them.
   */
  direct: 'on' | 'paused' | 'rewritten' | 'off';
  /** How many iControl REST calls take as long as the tenant's part of a post. */
  callsPerPost: number;
  /** The device may have had direct updates that `stored` lacks, and a reading is still worth waiting for. */
  awaitsReading: boolean;
  intent: Intent;
  /** The ConfigMap whose annotation stops every write to the tenant. */
  pausedBy: string | undefined;
  /** The last post had no result, and AS3 may still be working on it. */
  postMayRun: boolean;
  /** The value of the ConfigMap's resync annotation, which asks for another post. */
  resync: string | undefined;
  ownership: Ownership;
  stored: Stored | undefined;
  /** A partition of this name that AS3 does not know of. */
  unmanaged: PartitionContents | undefined;
  /** The last post may have changed the device without showing in the stored copy. */
  outcomeUnknown: boolean;
  /** What posts with an unknown outcome may have left on the device. */
  sentStates: SentStates;
  /** What the last post left for the next. */
  deferred: Deferred | undefined;
  /**
   * What a failed edit or deletion has left. `unseen`: the device has yet to be looked at. `emptied`: a deletion removed
   * the applications.
   */
  aftermath: 'unseen' | 'emptied' | undefined;
  live: LiveView;
  /** The last template that the appliance took. */
  accepted: Template | undefined;
  deletion: Deletion;
  /** `superseded`: the template is not the declared one. */
  render: (template: Template, how: { superseded: boolean; flags: MemberFlags }) => Rendered & { freshness: Freshness };
  secret: SecretReader;
  /**
   * The appliance's refusal of a template, or of the tenant's removal. `due`: it is time to try again. `mayPass`: what
   * stood in the way has changed since, or the refusal was another tenant's that names the same missing object.
   */
  rejection: (
    subject: Template | 'removal',
  ) => (Pick<Rejection, 'problem' | 'cause'> & { due: boolean; mayPass: boolean }) | undefined;
  /** Who keeps this member's node from being used. */
  nodeHolder: (member: Member) => NodeHolder | undefined;
  /** Whether AS3 has refused this member's node before, though it is time to try again. */
  wasRefused: (member: Member) => boolean;
  /** Where routes or a tunnel are kept: why the device cannot reach a new member. */
  noWayTo?: ((member: Member) => NoWay | undefined) | undefined;
}

/**
 * How much harm it does to let a post wait, worst first. `priority.ts` says which post has which priority. The last two
 * change nothing on the device: `background` only updates the marker, and `catchUp` tells AS3 of direct updates.
 */
export const PRIORITIES = ['rescue', 'deadMembers', 'routine', 'background', 'catchUp'] as const;
export type Priority = (typeof PRIORITIES)[number];

export interface Action {
  tenant: string;
  verb: 'create' | 'adopt' | 'update' | 'delete';
  priority: Priority;
  /** Whether the appliance should save its configuration at once. */
  persist: boolean;
  /** Whether the post carries a template that the appliance has not accepted yet, or a deletion. */
  changesTemplate: boolean;
  /** Whether someone has asked for this post with the resync annotation. */
  resyncs?: boolean;
  change: MemberChange;
  /** What is left for the next post, since AS3 cannot take it with this one. */
  deferred?: Deferred | undefined;
  /** The drift that the post repairs. */
  repairs?: Drift[];
  /** The template that is posted. For a deletion, the template that was in force. */
  template: Template | undefined;
  /** What the appliance holds afterwards; undefined for a deletion. */
  next: { body: JsonObject; marker: Marker } | undefined;
}

export interface Plan {
  state: State;
  /** For a pending plan, the state that follows once the appliance has taken the changes. Absent means `synced`. */
  afterwards?: State;
  problems: Problem[];
  /** The template in force, filled. */
  rendered?: Rendered;
  /** Whether the device holds `rendered` already. */
  delivered?: true | undefined;
  action?: Action;
  /** A post that only follows pods. It goes while `action` has to wait, as after the appliance has refused it. */
  interim?: Action | undefined;
  /** What is to be done by iControl REST, before any post. */
  direct?: DirectWork | undefined;
  /** Set if nothing is left to do once the action is applied, which saves planning the tenant again. */
  final?: boolean;
  /** Set while an edit waits for sources to be read: their clusters, with undefined for the agent's own. */
  editAwaits?: (string | undefined)[];
  /** Nodes that the tenant waits for. */
  awaited?: string[];
}

export function tenantProblem({ tenant, intent }: PlanInput, reason: Reason, message: string): Problem {
  return { reason, configMap: intent.source, tenant, message };
}

/** What the appliance would be refusing if it refused this action. */
export function subjectOf({ next, template }: Action): Template | 'removal' {
  return next && template ? template : 'removal';
}

/** The post that the device waits for, if any. */
export function undelivered({ action }: Plan): Action | undefined {
  return action?.priority === 'catchUp' ? undefined : action;
}
