// Looks at partitions that exist outside AS3's stored copy. AS3 would overwrite one that has a new tenant's name.
import { retryDelayMs } from '../util/time.ts';
import type { Lane } from './lane.ts';
import { ApplianceFault, type LoadBalancer } from './ports.ts';

const RETRY_MS = 5000;

export class Surveyor {
  readonly #balancer: LoadBalancer;
  readonly #lane: Lane;
  /** Partitions to look at with each read; after a failure, not before the time given. */
  readonly #found = new Map<string, number>();

  constructor(balancer: LoadBalancer, lane: Lane) {
    this.#balancer = balancer;
    this.#lane = lane;
  }

  get retryAt(): number {
    return Math.min(...[...this.#found.values()].filter((at) => at > 0));
  }

  /** Returns whether any of these tenants, about to be posted, has a partition that nobody has looked at. */
  async find(tenants: string[]): Promise<boolean> {
    const { inventory } = this.#lane;
    // A doubted tenant's partition was looked for before its first post, and what is there now came from that post.
    const unseen = tenants.filter(
      (name) => !inventory.get(name) && !inventory.surveyed.has(name) && !inventory.doubted.has(name),
    );
    if (unseen.length === 0) return false;
    const partitions = await this.#balancer.partitions();
    const found = unseen.filter((tenant) => partitions.has(tenant));
    for (const tenant of found) this.#found.set(tenant, 0);
    return found.length > 0;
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
        this.#found.set(tenant, 0);
        const footprint = await this.#balancer.survey(tenant).catch((error: unknown) => {
          if (!(error instanceof ApplianceFault)) throw error;
          this.#found.set(tenant, performance.now() + retryDelayMs(RETRY_MS, performance.now() - startedAt));
          return { applications: [], filledPools: [], unreadable: error.message };
        });
        lane.inventory.surveyed.set(tenant, footprint);
        lane.touch(tenant);
      }
    }
  }
}
