// Looks at partitions that exist outside AS3's stored copy. AS3 would overwrite one that has a new tenant's name.
import { retryDelayMs } from '../../util/time.ts';
import type { Reconciler } from './reconciler.ts';
import { ApplianceFault, type LoadBalancer } from '../ports.ts';

const RETRY_MS = 5000;
const NOTHING = { applications: [], filledPools: [] };

export class PartitionScanner {
  readonly #balancer: LoadBalancer;
  readonly #lane: Reconciler;
  /** Partitions to look at with each read; after a failure, not before the time given. */
  readonly #found = new Map<string, number>();
  #failing = false;

  constructor(balancer: LoadBalancer, lane: Reconciler) {
    this.#balancer = balancer;
    this.#lane = lane;
  }

  get retryAt(): number {
    return Math.min(...[...this.#found.values()].filter((at) => at > 0));
  }

  /** Returns whether any of these tenants, about to be posted, has a partition that nobody has looked at. */
  async find(tenants: string[]): Promise<boolean> {
    const { inventory } = this.#lane;
    // A outcomeUnknown tenant's partition was looked for before its first post, and what is there now came from that post.
    const unseen = tenants.filter(
      (name) => !inventory.get(name) && !inventory.surveyed.has(name) && !inventory.outcomeUnknown.has(name),
    );
    if (unseen.length === 0) return false;
    const startedAt = performance.now();
    try {
      const partitions = await this.#balancer.partitions();
      this.#failing = false;
      const found = unseen.filter((tenant) => partitions.has(tenant));
      for (const tenant of found) this.#found.set(tenant, 0);
      return found.length > 0;
    } catch (error) {
      // Once, it is likely an outage. If only this list fails, only new tenants should wait.
      if (!this.#failing) {
        this.#failing = true;
        throw error;
      }
      for (const tenant of unseen) this.#unreadable(tenant, error, startedAt);
      return true;
    }
  }

  /** After AS3 has refused these tenants, drops the doubt about those that left no partition behind. */
  async settleDoubts(tenants: string[]): Promise<void> {
    const { inventory } = this.#lane;
    const outcomeUnknown = tenants.filter((tenant) => inventory.outcomeUnknown.has(tenant) && !inventory.get(tenant));
    const partitions = outcomeUnknown.length > 0 ? await this.#balancer.partitions() : undefined;
    for (const tenant of outcomeUnknown) if (!partitions?.has(tenant)) inventory.outcomeUnknown.delete(tenant);
  }

  /** A partition that cannot be listed holds only its own tenant. */
  async survey(): Promise<void> {
    const lane = this.#lane;
    for (const [tenant, notBefore] of this.#found) {
      const startedAt = performance.now();
      if (lane.inventory.get(tenant) ?? !lane.memory(tenant)) {
        this.#found.delete(tenant);
        lane.inventory.surveyed.delete(tenant);
      } else if (startedAt >= notBefore) {
        try {
          const exists = notBefore === 0 || (await this.#balancer.partitions()).has(tenant);
          lane.inventory.surveyed.set(tenant, exists ? await this.#balancer.survey(tenant) : NOTHING);
          this.#found.set(tenant, 0);
          lane.touch(tenant);
        } catch (error) {
          this.#unreadable(tenant, error, startedAt);
        }
      }
    }
  }

  #unreadable(tenant: string, error: unknown, startedAt: number): void {
    if (!(error instanceof ApplianceFault)) throw error;
    this.#found.set(tenant, performance.now() + retryDelayMs(RETRY_MS, performance.now() - startedAt));
    this.#lane.inventory.surveyed.set(tenant, { ...NOTHING, unreadable: error.message });
    this.#lane.touch(tenant);
  }
}
