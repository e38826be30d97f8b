// Gathers the facts about one tenant on one appliance, and has the core plan from them.
import { decide } from '../../core/plan/decide.ts';
import { markerOf } from '../../core/plan/marker.ts';
import { membersOf, type Member } from '../../core/members.ts';
import { REMOVAL, type PlanInput, type Ownership, type Plan } from '../../core/plan/plan.ts';
import { render } from '../../core/resolve/render.ts';
import type { MemberOptions } from '../../core/resolve/targets.ts';
import { poolsOf, type Template } from '../../core/template/template.ts';
import type { Observe } from '../informers/listers.ts';
import type { DeletionOptions, Deletions } from './deletions.ts';
import type { Hub } from '../informers/hub.ts';
import type { Inventory } from './observed.ts';
import type { Reporter } from '../ports.ts';
import type { TenantMemory } from './tenant-memory.ts';

export interface PlannerContext {
  hub: Hub;
  reporter: Reporter;
  options: MemberOptions & DeletionOptions;
}

const NOT_SYNCED = { reason: 'NotSynced', message: 'its Services and endpoints have not been read yet' } as const;

export class Planner {
  readonly #context: PlannerContext;
  readonly #inventory: Inventory;
  readonly #deletions: Deletions;
  readonly #memories: ReadonlyMap<string, TenantMemory>;

  constructor(
    context: PlannerContext,
    inventory: Inventory,
    deletions: Deletions,
    memories: ReadonlyMap<string, TenantMemory>,
  ) {
    this.#context = context;
    this.#inventory = inventory;
    this.#deletions = deletions;
    this.#memories = memories;
  }

  /** Undefined for a tenant that is none of this agent's business. */
  plan(memory: TenantMemory, observe: Observe): Plan | undefined {
    const { hub } = this.#context;
    const [inventory, deletions] = [this.#inventory, this.#deletions];
    const { tenant } = memory;
    const stored = inventory.get(tenant);
    const holder = this.#holder(tenant);
    if (stored) memory.foreign = holder === 'other';
    if (holder === 'other' || (memory.accepted && !hub.inScope(memory.accepted.source))) memory.accepted = undefined;
    const marker = holder === 'us' ? markerOf(stored) : undefined;
    const present = memory.accepted ?? marker ?? (holder === 'us' ? memory.attempted : undefined);
    const intent = hub.catalog.intent(tenant, present, hub);
    const declared = intent.kind === 'deploy' ? intent.template : undefined;
    if (holder === 'us') memory.recall(stored, declared);
    memory.source = intent.source;
    memory.keepRejections([declared?.digest ?? REMOVAL, memory.accepted?.digest]);

    // Overwritten and undeclared, a tenant has been handed over.
    const vanished = intent.kind === 'undeclared' && holder === 'us' && !(stored && !marker);
    if (!vanished) deletions.cancel(tenant);
    if (intent.kind === 'undeclared' && !vanished) return undefined;
    if (intent.kind === 'remove' && holder === 'nobody') memory.accepted = undefined;
    const countOwned = (): number => [...inventory.tenants()].filter((each) => this.#holder(each) === 'us').length;
    const timed = vanished && tenant !== 'Common';
    return decide({
      tenant,
      owner: hub.owner ?? '',
      intent,
      ownership: holder,
      stored,
      unmanaged: inventory.unmanaged(tenant),
      outcomeUnknown: inventory.outcomeUnknown.has(tenant),
      accepted: holder === 'unmarked' ? undefined : memory.accepted,
      deletion: timed ? deletions.verdict(tenant, marker?.deletionHeld, countOwned) : 'later',
      render: (template, superseded = false) => this.#render(template, observe, { superseded, ours: holder === 'us' }),
      rejection: memory.rejection,
      nodeHolder: (member) => inventory.nodeHolder(tenant, member),
    });
  }

  #holder(tenant: string): Ownership {
    const { hub } = this.#context;
    const stored = this.#inventory.get(tenant);
    const marker = stored?.marker;
    if (marker) {
      return marker !== 'unreadable' && marker.owner === hub.owner && hub.inScope(marker.source) ? 'us' : 'other';
    }
    const { accepted, attempted, foreign } = this.#memories.get(tenant) ?? {};
    const unmanaged = this.#inventory.unmanaged(tenant);
    if (!stored && unmanaged && foreign) return 'other';
    // A tenant that was ours a moment ago and has lost its marker was overwritten, and is put right.
    if (stored ?? unmanaged) return accepted && hub.inScope(accepted.source) ? 'us' : 'unmarked';
    // A creation that was cut short may have left a partition without a stored copy.
    return attempted && hub.inScope(attempted.source) && this.#inventory.outcomeUnknown.has(tenant) ? 'us' : 'nobody';
  }

  #render(
    template: Template,
    observe: Observe,
    { superseded, ours }: { superseded: boolean; ours: boolean },
  ): ReturnType<PlanInput['render']> {
    const { options, reporter } = this.#context;
    const { tenant, source } = template;
    // An adoption changes no node; a tenant gives up private nodes only once it is ours.
    let kept: Set<string> | undefined;
    const keepsPrivate = (address: string): boolean => (kept ??= this.#inventory.keptNodes(tenant, ours)).has(address);
    const mustShare = (address: string): boolean => ours && this.#inventory.isShared(address);
    const body = ours ? this.#inventory.get(tenant)?.body : undefined;
    const present = (pool: string): Member[] => [...membersOf(pool, poolsOf(body).get(pool) ?? [], body).values()];
    const context = { options, superseded, keepsPrivate, mustShare, present };
    const { value, freshness, forbidden } = observe((view) => render(template, { ...context, view }));
    const problems = forbidden.map((problem) => ({ ...problem, configMap: source, tenant }));
    if (freshness === 'unsynced') {
      const pools = value.pools.map((pool) => ({ ...pool, members: 0, empty: forbidden[0] ?? NOT_SYNCED }));
      return { ...value, freshness, pools, problems };
    }
    reporter.rendered(tenant);
    return { ...value, freshness, problems: [...problems, ...value.problems] };
  }
}
