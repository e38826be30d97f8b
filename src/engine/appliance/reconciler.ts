// The diff engine of one appliance: dirty tenants are rendered and planned, and their actions wait in a queue.
import { usesCommon, type Queued } from '../../core/batch/batch.ts';
import type { GateTenant } from '../../core/resolve/gate.ts';
import { markerOf } from '../../core/plan/marker.ts';
import type { Action, Plan } from '../../core/plan/plan.ts';
import { compareText, messageOf } from '../../util/text.ts';
import { MAX_TIMER_MS } from '../../util/time.ts';
import type { Listers } from '../informers/listers.ts';
import { Debounce } from '../debounce.ts';
import { Deletions } from './deletions.ts';
import type { HubChange } from '../informers/hub.ts';
import { Inventory } from './observed.ts';
import { Planner, type PlannerContext } from './planner.ts';
import type { TenantStatus } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';
import { TenantMemory } from './tenant-memory.ts';

export interface LaneContext extends PlannerContext {
  listers: Listers;
  problems: ProblemBoard;
}

/** Planning gives way this often, so that probes and watches are served during a large change. */
const SLICE_MS = 25;

export class Reconciler {
  /** Marks a tenant for planning. */
  readonly touch = (tenant: string, servicesChanged = false): void => {
    if (servicesChanged) this.#servicesChanged.add(tenant);
    if (!this.#dirty.has(tenant)) this.#dirty.set(tenant, performance.now());
    this.debounce.poke();
  };
  readonly inventory = new Inventory(this.touch);
  readonly debounce = new Debounce(() => void this.flush().then(() => this.onPlanned()));
  /** Tenants in the request under way. They are planned again when it ends. */
  readonly inFlight = new Set<string>();
  /** Whether this process is the leader, and so speaks of problems. */
  leading = false;
  /** Whether every tenant has been planned against the appliance's stored copy. */
  planned = false;
  onPlanned = (): void => undefined;
  readonly #context: LaneContext;
  readonly #deletions: Deletions;
  readonly #planner: Planner;
  readonly #tenants = new Map<string, TenantMemory>();
  /** With the time of the first change. */
  readonly #dirty = new Map<string, number>();
  /** Dirty tenants whose plans may not know all their Services. */
  readonly #servicesChanged = new Set<string>();
  readonly #queue = new Set<TenantMemory>();
  #touchAll = false;
  #stopped = false;

  constructor(context: LaneContext) {
    this.#context = context;
    this.#deletions = new Deletions(context.options, this.touch);
    this.#planner = new Planner(context, this.inventory, this.#deletions, this.#tenants);
  }

  /** A tenant can be declared and vanish again between two plans, so deletion timers start afresh here. */
  hubChanged(change: HubChange): void {
    if (change === 'all') {
      this.#touchAll = true;
      this.#deletions.postpone();
      this.debounce.poke();
    } else if (change === 'waiting') {
      for (const { tenant, plan } of this.#tenants.values()) if (plan.state === 'waiting') this.touch(tenant, true);
    } else {
      for (const tenant of change) {
        this.#deletions.cancel(tenant);
        this.touch(tenant, true);
      }
    }
  }

  isClean(): boolean {
    return !this.#touchAll && this.#dirty.size === 0;
  }

  memory(tenant: string): TenantMemory | undefined {
    return this.#tenants.get(tenant);
  }

  memories(): Iterable<TenantMemory> {
    return this.#tenants.values();
  }

  /** Forgets what another writer may have overtaken. The watches stay open. */
  forget(): void {
    for (const memory of this.#tenants.values()) memory.accepted = memory.attempted = memory.since = undefined;
    this.#deletions.clear();
    this.hubChanged('all');
  }

  stop(): void {
    this.#stopped = true;
    for (const { timer } of this.#tenants.values()) clearTimeout(timer);
  }

  /** Plans the tenants that are dirty now. */
  async flush(): Promise<void> {
    const { hub } = this.#context;
    if (hub.owner === undefined) return;
    const { known } = this.inventory;
    if (this.#touchAll) {
      this.#touchAll = false;
      for (const names of [hub.catalog.tenants(), this.inventory.tenants(), this.#tenants.keys()]) {
        for (const tenant of names) this.touch(tenant, true);
      }
    }
    let sliceEnd = performance.now() + SLICE_MS;
    for (const tenant of [...this.#dirty.keys()]) {
      this.#planIfDirty(tenant);
      if (performance.now() < sliceEnd) continue;
      await new Promise(setImmediate);
      sliceEnd = performance.now() + SLICE_MS;
    }
    this.planned ||= known;
  }

  /** The actions that can go out, each planned from the present state. */
  queued(): Queued[] {
    const together = this.#prepareJointRequest();
    for (const { tenant, plan } of [...this.#queue]) {
      if (plan.action?.change.added.some((member) => this.inventory.nodeHolder(tenant, member))) this.touch(tenant);
      this.#planIfDirty(tenant);
    }
    // Planning one tenant can overturn an earlier one's plan, as when a deletion turns out to be one of too many.
    const ready = [...this.#queue].filter(({ tenant }) => !this.#dirty.has(tenant));
    const common = this.#tenants.get('Common')?.plan;
    const commonIsComing = common?.state === 'waiting' && common.problems.length === 0 && !this.inventory.get('Common');
    return ready.flatMap((memory, index) => {
      const { tenant, plan, since = 0, spoilsCommon } = memory;
      const { action } = plan;
      if (!action || (commonIsComing && usesCommon(action))) return [];
      const joinsCommon = together && action.edit && spoilsCommon !== action.template?.digest && usesCommon(action);
      const group = memory.groupOf(action) ?? -1 - index;
      return [{ action, since, group, joinsCommon, lockKey: this.inventory.lockKey(tenant) }];
    });
  }

  /** The appliance has applied `action`. */
  confirm(action: Action, lockKey: string | undefined): void {
    const { tenant, next } = action;
    const memory = this.#tenants.get(tenant);
    const overtaken = this.#dirty.has(tenant);
    this.inFlight.delete(tenant);
    this.inventory.outcomeUnknown.delete(tenant);
    this.inventory.set(tenant, next && { ...next, digest: next.marker.digest, lockKey });
    memory?.applied(action);
    if (!next) this.#deletions.deleted(tenant);
    if (overtaken || !memory?.plan.final) return;
    const { rendered, problems } = memory.plan;
    memory.plan = { state: 'synced', delivered: true, rendered, problems };
    this.#queue.delete(memory);
    this.#dirty.delete(tenant);
  }

  /** How long the oldest change that the appliance has neither taken nor refused has waited. */
  oldestUndeliveredMs(): number {
    const now = performance.now();
    return [...this.#queue].reduce((oldest, { since = now }) => Math.max(oldest, now - since), 0);
  }

  gateTenant(tenant: string): GateTenant | undefined {
    const memory = this.#tenants.get(tenant);
    const stored = this.inventory.get(tenant);
    const sure = memory?.accepted && !this.inventory.outcomeUnknown.has(tenant) && !markerOf(stored)?.unconfirmed;
    const servicesChanged = this.#touchAll || this.#servicesChanged.has(tenant);
    return memory && { tenant, plan: memory.plan, servicesChanged, confirmed: sure ? stored?.body : undefined };
  }

  status(): TenantStatus[] {
    const statuses = [...this.#tenants.values()].map(({ tenant, plan, source, lastPost }) => ({
      tenant,
      state: plan.state === 'pending' && !this.inventory.known ? 'waiting' : plan.state,
      source,
      namespaces: plan.rendered?.template.settings.lookup,
      lastPost: lastPost === undefined ? undefined : new Date(lastPost).toISOString(),
      pools: plan.rendered?.pools ?? [],
      delivered: plan.delivered ?? false,
      problems: plan.problems,
    }));
    return statuses.sort((a, b) => compareText(a.tenant, b.tenant));
  }

  /**
   * A shared object cannot go while tenants use it, nor can they move to its successor before Common has that. So when
   * Common's edit has failed alone and is due again, the edits that were refused meanwhile become due with it.
   */
  #prepareJointRequest(): boolean {
    this.#planIfDirty('Common');
    const common = this.#tenants.get('Common');
    if (!common?.failedOnDevice || !common.plan.action?.edit) return false;
    for (const memory of this.#tenants.values()) {
      if (memory.plan.action?.edit || !memory.retryNow()) continue;
      this.touch(memory.tenant);
      this.#planIfDirty(memory.tenant);
    }
    return true;
  }

  #planIfDirty(tenant: string): void {
    const since = this.#dirty.get(tenant);
    if (since === undefined || this.inFlight.has(tenant) || this.#stopped) return;
    this.#dirty.delete(tenant);
    this.#servicesChanged.delete(tenant);
    const memory = this.#tenants.get(tenant) ?? new TenantMemory(tenant, this.touch);
    const startedAt = performance.now();
    const planned = this.#context.listers.track(memory, (observe): Plan | undefined => {
      try {
        return this.#planner.plan(memory, observe);
      } catch (error) {
        const message = `planning failed (${messageOf(error)}), so the tenant is left as it is; please report this`;
        return { state: 'invalid', problems: [{ reason: 'InternalError', tenant, configMap: memory.source, message }] };
      }
    });

    this.inventory.await(tenant, memory.plan.awaited ?? [], planned?.awaited ?? []);
    this.#context.problems.set(memory, this.leading ? (planned?.problems ?? []) : []);
    if (planned?.state === 'synced') memory.keepRejections([]);
    memory.plan = planned ?? { state: 'synced', problems: [] };
    memory.since = planned?.action && (memory.since ?? since);
    if (planned?.action) this.#queue.add(memory);
    else this.#queue.delete(memory);
    if (planned) this.#tenants.set(tenant, memory);
    else {
      this.#tenants.delete(tenant);
      this.inventory.outcomeUnknown.delete(tenant);
    }

    clearTimeout(memory.timer);
    const wakeAt = Math.min(
      ...[...memory.retryTimes(), this.#deletions.dueAt(tenant) ?? 0].filter((at) => at > startedAt),
    );
    const delayMs = Math.min(wakeAt - startedAt + 1, MAX_TIMER_MS);
    memory.timer = planned && wakeAt < Infinity ? setTimeout(this.touch, delayMs, tenant) : undefined;
  }
}
