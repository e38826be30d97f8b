// The facts that a tenant is planned from, and the plan that comes of them.
import type { PartitionContents } from './adoption.ts';
import type { Intent } from '../template/catalog.ts';
import type { JsonObject } from '../json.ts';
import type { Marker, Stored } from './marker.ts';
import type { Member, MemberChange } from '../members.ts';
import type { Problem, Reason } from '../problem.ts';
import type { Rendered } from '../resolve/render.ts';
import type { Template } from '../template/template.ts';

export const STATES = ['synced', 'pending', 'waiting', 'held', 'rejected', 'invalid', 'deleting'] as const;
export type State = (typeof STATES)[number];

export type Ownership = 'nobody' | 'us' | 'unmarked' | 'other';

/** `stale` was synced once and is failing now. */
export type Freshness = 'fresh' | 'stale' | 'unsynced';

export interface PlanInput {
  tenant: string;
  owner: string;
  intent: Intent;
  ownership: Ownership;
  stored: Stored | undefined;
  /** A partition of this name that AS3 does not know of. */
  unmanaged: PartitionContents | undefined;
  outcomeUnknown: boolean;
  /** The last template that the appliance took. */
  accepted: Template | undefined;
  /** For an undeclared tenant of ours. A number is how many vanished together, which holds them all. */
  deletion: 'later' | 'due' | number;
  /** `superseded`: the template is not the declared one. */
  render: (template: Template, superseded?: boolean) => Rendered & { freshness: Freshness };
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

export function tenantProblem({ tenant, intent }: PlanInput, reason: Reason, message: string): Problem {
  return { reason, configMap: intent.source, tenant, message };
}
