// What a lane remembers of one tenant between plans.
import { markerOf, recoverTemplate, type Stored } from '../../core/plan/marker.ts';
import { REMOVAL, type Action, type PlanInput, type Plan } from '../../core/plan/plan.ts';
import type { Problem } from '../../core/problem.ts';
import type { Template } from '../../core/template/template.ts';
import { backoffMs, retryDelayMs } from '../../util/time.ts';
import type { Subscriber } from '../informers/listers.ts';

/** A refused edit is retried slowly, in case an object that it refers to appears. */
const EDIT_RETRY_MS = [10_000, 300_000] as const;
/** A refusal of the template in force freezes its members, and silence may be an outage: both are retried sooner. */
const MEMBER_RETRY_MS = [1000, 30_000] as const;

function keyOf({ next, template }: Action): string {
  return next && template ? template.digest : REMOVAL;
}

export class TenantMemory implements Subscriber {
  readonly tenant: string;
  readonly notify: Subscriber['notify'];
  reads: Subscriber['reads'] = new Map();
  plan: Plan = { state: 'waiting', problems: [] };
  source: string | undefined;
  /** When the oldest undelivered change was seen. */
  since: number | undefined;
  lastPost: number | undefined;
  timer: NodeJS.Timeout | undefined;
  /** The last template that the appliance took. It outlives a wipe of the appliance. */
  accepted: Template | undefined;
  /** The template of the last post, whatever became of it. */
  attempted: Template | undefined;
  /** Whether it was another owner's when last seen in the stored copy, which AS3 can lose. */
  foreign = false;
  /** Set when its last edit passed validation and failed on the device. */
  failedOnDevice = false;
  /** The digest of a template for which a request together with Common was refused. */
  spoilsCommon: string | undefined;
  /** How many of its last posts ended without a result, and how many posts had been answered before them. */
  silences = 0;
  answersBeforeSilence = 0;
  /** Set while the tenant is kept from the shared batch. */
  #group: number | undefined;
  #suspect = false;
  #rejections: { key: string; problem: Problem; count: number; retryAt: number }[] = [];

  constructor(tenant: string, notify: Subscriber['notify']) {
    this.tenant = tenant;
    this.notify = notify;
  }

  /** Settles which template is in force for a tenant of ours. A parsed one is preferred: it has the real secrets. */
  recall(stored: Stored | undefined, declared: Template | undefined): void {
    const marker = markerOf(stored);
    if (!stored || !marker) return;
    const known = [declared, this.attempted].find((template) => template?.digest === marker.template);
    this.accepted = known ?? this.accepted ?? recoverTemplate(this.tenant, stored, marker);
  }

  rejection: PlanInput['rejection'] = (key) => {
    const found = this.#rejections.find((each) => each.key === key);
    return found && { problem: found.problem, due: performance.now() >= found.retryAt };
  };

  retryTimes(): number[] {
    return this.#rejections.map(({ retryAt }) => retryAt);
  }

  /** Drops refusals of templates that are no longer wanted. */
  keepRejections(keys: (string | undefined)[]): void {
    if (this.#rejections.length > 0) this.#rejections = this.#rejections.filter(({ key }) => keys.includes(key));
  }

  retryNow(): boolean {
    for (const rejection of this.#rejections) rejection.retryAt = 0;
    return this.#rejections.length > 0;
  }

  /** The group to batch `action` in: 0 is shared, and undefined means alone. */
  groupOf(action: Action): number | undefined {
    return this.rejection(keyOf(action)) || (this.#suspect && action.edit) ? undefined : (this.#group ?? 0);
  }

  isolate(group: number): void {
    this.#group = group;
  }

  rejected(action: Action, problem: Problem, durationMs: number): void {
    const key = keyOf(action);
    const count = (this.#rejections.find((each) => each.key === key)?.count ?? 0) + 1;
    const [baseMs, maxMs] = key === this.accepted?.digest || this.silences > 0 ? MEMBER_RETRY_MS : EDIT_RETRY_MS;
    const retryAt = performance.now() + retryDelayMs(backoffMs(count, baseMs, maxMs), durationMs);
    this.#rejections = [...this.#rejections.filter((each) => each.key !== key), { key, problem, count, retryAt }];
    this.#suspect = true;
    this.#group = undefined;
  }

  applied(action: Action): void {
    this.#rejections = this.#rejections.filter(({ key }) => key !== keyOf(action));
    if (action.edit && this.#rejections.length === 0) this.#suspect = false;
    this.#group = undefined;
    this.accepted = this.attempted = action.next && action.template;
    this.since = undefined;
    this.lastPost = Date.now();
  }
}
