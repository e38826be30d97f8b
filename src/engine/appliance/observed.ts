// What one appliance is known to hold: every tenant of its stored copy, whoever owns it, and the nodes they use.
import type { PartitionContents } from '../../core/plan/adoption.ts';
import type { JsonObject } from '../../core/json.ts';
import { readStored, type Stored } from '../../core/plan/marker.ts';
import { nodesOf, type Member } from '../../core/members.ts';
import { MultiMap } from '../../util/multimap.ts';

export class Inventory {
  /** Whether the stored copy has been read. Until then, absence means nothing. */
  known = false;
  /** Partitions that exist outside the stored copy. */
  readonly surveyed = new Map<string, PartitionContents>();
  /** Tenants whose last post may have changed the device without showing in the stored copy. */
  readonly outcomeUnknown = new Set<string>();
  readonly #stored = new Map<string, Stored>();
  readonly #refusedKeys = new Map<string, string | undefined>();
  readonly #privateNodes = new Map<string, string>();
  readonly #sharedNodes = new Map<string, number>();
  /** Nodes that AS3 refused although no stored tenant has them, as in hand-made partitions. */
  readonly #refusedNodes = new Set<string>();
  readonly #waiters = new MultiMap<string, string>();
  readonly #changed: (tenant: string) => void;

  constructor(changed: (tenant: string) => void) {
    this.#changed = changed;
  }

  tenants(): Iterable<string> {
    return this.#stored.keys();
  }

  get(tenant: string): Stored | undefined {
    return this.#stored.get(tenant);
  }

  /** The partition of this name outside the stored copy, unless it is known to hold nothing. */
  unmanaged(tenant: string): PartitionContents | undefined {
    const footprint = this.surveyed.get(tenant);
    return footprint?.unreadable || footprint?.applications.length ? footprint : undefined;
  }

  /** Takes a fresh read of the stored copy. */
  replace(tenants: Map<string, JsonObject>): void {
    for (const tenant of [...this.#stored.keys()]) if (!tenants.has(tenant)) this.set(tenant, undefined);
    for (const [tenant, body] of tenants) {
      const lockKey = this.#stored.get(tenant)?.lockKey;
      if (!lockKey || lockKey !== body.optimisticLockKey) this.set(tenant, readStored(body));
    }
    this.known = true;
  }

  set(tenant: string, next: Stored | undefined): void {
    const [before, after] = [nodesOf(this.#stored.get(tenant)?.body), nodesOf(next?.body)];
    if (next) this.#stored.set(tenant, next);
    else {
      this.#stored.delete(tenant);
      this.#refusedKeys.delete(tenant);
    }
    this.surveyed.delete(tenant);
    for (const [node, shared] of before) if (after.get(node) !== shared) this.#count(node, shared, tenant, -1);
    for (const [node, shared] of after) if (before.get(node) !== shared) this.#count(node, shared, tenant, 1);
    this.#changed(tenant);
  }

  /** A key that is refused although a fresh read gives it again must not block the tenant for ever. */
  lockKey(tenant: string): string | undefined {
    const lockKey = this.#stored.get(tenant)?.lockKey;
    return lockKey === this.#refusedKeys.get(tenant) ? undefined : lockKey;
  }

  refuseKey(tenant: string): void {
    this.#refusedKeys.set(tenant, this.#stored.get(tenant)?.lockKey);
  }

  /** Who keeps `tenant` from adding this member. */
  nodeHolder(tenant: string, { node, shared }: Member): string | undefined {
    if (node === undefined) return undefined;
    const holder = this.#privateNodes.get(node);
    if (holder !== undefined && holder !== tenant) return `tenant ${holder}`;
    if (!shared && tenant !== 'Common' && this.#sharedNodes.has(node)) return 'the partition Common';
    return this.#refusedNodes.has(node) ? 'another partition' : undefined;
  }

  isShared(node: string): boolean {
    return this.#sharedNodes.has(node);
  }

  /** The tenant's private nodes. One that `yields` keeps none if another tenant waits for any of them. */
  keptNodes(tenant: string, yields: boolean): Set<string> {
    const nodes = [...nodesOf(this.#stored.get(tenant)?.body)].flatMap(([node, shared]) => (shared ? [] : [node]));
    const contested = yields && nodes.some((node) => [...this.#waiters.get(node)].some((waiter) => waiter !== tenant));
    return new Set(contested ? [] : nodes.map((node) => node.replace(/%\d+$/, '')));
  }

  /** Records which nodes a tenant waits for, so that it hears when they are free and their holders hear of it. */
  await(tenant: string, before: readonly string[], after: readonly string[]): void {
    for (const node of after) {
      const holder = this.#privateNodes.get(node);
      if (holder && !this.#waiters.get(node).has(tenant)) this.#changed(holder);
    }
    for (const node of before) this.#waiters.delete(node, tenant);
    for (const node of after) this.#waiters.add(node, tenant);
  }

  /** Returns false if the node had been refused already. */
  refuseNode(node: string): boolean {
    return !this.#refusedNodes.has(node) && Boolean(this.#refusedNodes.add(node));
  }

  forgiveNode(node: string): void {
    this.#refusedNodes.delete(node);
    for (const waiter of this.#waiters.get(node)) this.#changed(waiter);
  }

  #count(node: string, shared: boolean, tenant: string, step: 1 | -1): void {
    if (shared || tenant === 'Common') {
      const users = (this.#sharedNodes.get(node) ?? 0) + step;
      if (users > 0) this.#sharedNodes.set(node, users);
      else this.#sharedNodes.delete(node);
    } else if (step > 0) this.#privateNodes.set(node, tenant);
    else if (this.#privateNodes.get(node) === tenant) this.#privateNodes.delete(node);
    if (step < 0) this.forgiveNode(node);
  }
}
