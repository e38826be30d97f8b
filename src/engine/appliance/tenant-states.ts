// Holds the state of each tenant on one appliance, and wakes refused tenants when what they need is freed.
import { markerOf, type Stored } from '../../core/plan/marker.ts';
import { existingObjectsIn, freedBy, objectTopic, REPLY_TOPIC, virtualsFreedBy } from '../../core/plan/needs.ts';
import { subjectOf, type Action } from '../../core/plan/plan.ts';
import { reduce, type TenantEvent } from '../../core/plan/tenant-events.ts';
import { INITIAL_STATE, rejectionOf, type TenantState } from '../../core/plan/tenant-state.ts';
import type { Template } from '../../core/template/template.ts';
import { Subscriptions } from '../../util/subscriptions.ts';

export class TenantStates {
  readonly #states = new Map<string, TenantState>();
  /** Refused tenants, by what they need and by the objects that the appliance told them it lacks. */
  readonly #byNeed = new Subscriptions<string>();
  readonly #byMissing = new Subscriptions<string>();
  readonly #enqueue: (tenant: string) => void;

  constructor(enqueue: (tenant: string) => void) {
    this.#enqueue = enqueue;
  }

  get(tenant: string): TenantState {
    return this.#states.get(tenant) ?? INITIAL_STATE;
  }

  entries(): Iterable<[string, TenantState]> {
    return this.#states;
  }

  dispatch(tenant: string, event: TenantEvent): void {
    const before = this.get(tenant);
    const proved = event.kind === 'applied' ? this.#provedBy(event.action, before) : [];
    const after = reduce(before, event, performance.now());
    this.#states.set(tenant, after);
    if (before.rejections.length + after.rejections.length > 0) this.#index(tenant, after);
    this.#wake(proved);
  }

  delete(tenant: string): void {
    this.#states.delete(tenant);
    this.#index(tenant, INITIAL_STATE);
  }

  /** An object that this template names, and for whose absence the appliance has refused some tenant. */
  missingObjectOf(template: Template | undefined): string | undefined {
    if (this.#byMissing.isEmpty) return undefined;
    return existingObjectsIn(template?.body).find((path) => this.#byMissing.get(path).size > 0);
  }

  /** Whether a refused tenant waits for a virtual address that this action gives up. */
  isAwaited({ changesTemplate, next }: Action, stored: Stored | undefined): boolean {
    if (!changesTemplate || this.#byNeed.isEmpty) return false;
    return virtualsFreedBy(stored?.body, next?.body).some((topic) => this.#byNeed.get(topic).size > 0);
  }

  /** A tenant has changed on the appliance, by our post or by someone else's. */
  storedChanged(tenant: string, before: Stored | undefined, after: Stored | undefined): void {
    const template = markerOf(before)?.template;
    const membersOnly = template !== undefined && template === markerOf(after)?.template;
    if (!membersOnly && !this.#byNeed.isEmpty) this.#wake(freedBy(tenant, before?.body, after?.body));
  }

  /** The topics that an applied action frees: objects that it proves to exist, and that the appliance answers again. */
  #provedBy(action: Action, before: TenantState): string[] {
    const answeredAgain = rejectionOf(before, subjectOf(action))?.needs.includes(REPLY_TOPIC);
    const existing = this.#byMissing.isEmpty || !action.next ? [] : existingObjectsIn(action.template?.body);
    const found = existing.filter((path) => this.#byMissing.get(path).size > 0);
    return [...(answeredAgain ? [REPLY_TOPIC] : []), ...found.map(objectTopic)];
  }

  /**
   * Retries the tenants that need these topics. Those that share a topic go as one group, outside the quarantine's
   * budget.
   */
  #wake(topics: string[]): void {
    for (const topic of topics) {
      for (const tenant of [...this.#byNeed.get(topic)]) {
        // Another tenant's answer is only a hint, so a silent tenant stays in quarantine.
        this.dispatch(tenant, { kind: 'freed', group: topic === REPLY_TOPIC ? undefined : topic });
        this.#enqueue(tenant);
      }
    }
  }

  #index(tenant: string, { rejections }: TenantState): void {
    const missing = rejections.flatMap((rejection) => rejection.missing ?? []);
    this.#byMissing.set(tenant, missing);
    this.#byNeed.set(tenant, [...rejections.flatMap(({ needs }) => needs), ...missing.map(objectTopic)]);
  }
}
