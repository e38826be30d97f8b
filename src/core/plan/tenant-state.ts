// What is remembered of one tenant on one appliance between plans. Only `reduce` in tenant-events.ts changes it.
import { backoffMs } from '../../util/time.ts';
import type { JsonObject } from '../json.ts';
import type { Drift } from '../live/drift.ts';
import type { Problem } from '../problem.ts';
import type { Feeders } from '../resolve/feeder.ts';
import type { Origins } from '../resolve/origins.ts';
import type { Template } from '../template/template.ts';
import type { Sent } from './sent-states.ts';
import type { Deferred } from './sequence.ts';

/**
 * The first and the longest wait between repairs of drift that keeps returning, as when another tool edits the tenant.
 */
const REPAIR = [5000, 3_600_000] as const;
/** How long a repair is reported. */
const REPAIR_SHOWN_MS = 60_000;

/** The appliance's refusal of one template, or of the tenant's removal. */
export interface Rejection {
  /** The template's digest, or `removal`. */
  key: string;
  problem: Problem;
  /**
   * `invalid` means that AS3 applied nothing, `failed` that the device refused, and `leftovers` that a deletion found
   * objects in the partition that are not AS3's. The other causes are posts without a result: `hung` after a long wait,
   * `noReply` while other posts were answered, and `outage` while none was, so that the fault may not be the tenant's.
   */
  cause: 'invalid' | 'failed' | 'leftovers' | 'hung' | 'noReply' | 'outage';
  /** Topics of `needs.ts`: when one of them is freed, the template may pass. */
  needs: string[];
  /** An object that the template names, and that the appliance says it lacks. */
  missing?: string | undefined;
  count: number;
  retryAt: number;
}

export type TenantState = Readonly<{
  /** The last template that the appliance took. It outlives a wipe of the appliance. */
  accepted: Template | undefined;
  /** The template of the last post, whatever became of it. */
  attempted: Template | undefined;
  /**
   * The tenant as the last attempt to create it was posted, until a post is applied. The device may have it already.
   */
  attemptedBody: JsonObject | undefined;
  /** Whether the tenant was another owner's when last seen. This is remembered because AS3 can lose its stored copy. */
  foreign: boolean;
  /** A post or a direct update may have changed the device in a way that is not known. */
  outcomeUnknown: boolean;
  /** The last post, until one is applied. */
  sent: Sent | undefined;
  /**
   * How many posts and turns of direct updates have begun. A reading is discarded if this changed while it was taken.
   */
  posts: number;
  /** The device has not been looked at since an edit or a deletion was last sent. */
  unseenSinceEdit: boolean;
  /** What the last post left for the next. */
  deferred: Deferred | undefined;
  /** The last value seen of the annotation that asks for another post. */
  resync: string | undefined;
  /** A deletion has failed after AS3 had removed the applications. */
  emptied: boolean;
  /** The last repair of drift, and how many have followed each other. */
  repair: { drift: Drift[]; at: number; count: number } | undefined;
  /** The Services that fed the tenant's slots in the last render. */
  feeders: Feeders;
  /** The source of each member as of the last render. Unlike the marker, this knows of direct updates. */
  origins: Origins;
  rejections: readonly Rejection[];
  /** The appliance has refused an edit, and has accepted none since. */
  editRefused: boolean;
  /** The group of suspects with which the tenant is posted, apart from the shared batch. */
  group: string | undefined;
  /**
   * How many of the tenant's posts in a row ended without a result, when the first of them was sent, and until when AS3
   * may still be working on the last.
   */
  noReply: { count: number; since: number; mayRunUntil: number } | undefined;
  /** How many posts in a row had their lock key refused, and the stored version that the last key came from. */
  lockKeyRefused: { count: number; version: string } | undefined;
  /** The tenant is not posted before this time. */
  notBefore: number;
  /** How long the appliance took for this tenant's own part of its last post. */
  costMs: number | undefined;
}>;

export const INITIAL_STATE: TenantState = {
  accepted: undefined,
  attempted: undefined,
  attemptedBody: undefined,
  foreign: false,
  outcomeUnknown: false,
  sent: undefined,
  posts: 0,
  unseenSinceEdit: false,
  deferred: undefined,
  resync: undefined,
  emptied: false,
  repair: undefined,
  feeders: {},
  origins: {},
  rejections: [],
  editRefused: false,
  group: undefined,
  noReply: undefined,
  lockKeyRefused: undefined,
  notBefore: 0,
  costMs: undefined,
};

export function rejectionOf({ rejections }: TenantState, subject: Template | 'removal'): Rejection | undefined {
  return rejections.find(({ key }) => key === rejectionKeyOf(subject));
}

/** Until when the last repair is reported, and when the next may be made. */
export function repairTimes({ repair }: TenantState): { shownUntil: number; nextAt: number } {
  if (!repair) return { shownUntil: -Infinity, nextAt: -Infinity };
  return { shownUntil: repair.at + REPAIR_SHOWN_MS, nextAt: repair.at + backoffMs(repair.count, ...REPAIR, 1) };
}

export function rejectionKeyOf(subject: Template | 'removal'): string {
  return subject === 'removal' ? subject : subject.digest;
}
