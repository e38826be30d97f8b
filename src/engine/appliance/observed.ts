// What one appliance is known to hold: every tenant of AS3's stored copy, whoever owns it.
import type { JsonObject } from '../../core/json.ts';
import { readStored, type Stored } from '../../core/plan/marker.ts';

type Listener = (tenant: string, before: Stored | undefined, after: Stored | undefined) => void;

export class Observed {
  readonly #stored = new Map<string, Stored>();
  readonly #onChange: Listener;
  #hasSynced = false;

  constructor(onChange: Listener) {
    this.#onChange = onChange;
  }

  /** Whether the stored copy has been read. Until then, absence means nothing. */
  hasSynced(): boolean {
    return this.#hasSynced;
  }

  tenants(): Iterable<string> {
    return this.#stored.keys();
  }

  get(tenant: string): Stored | undefined {
    return this.#stored.get(tenant);
  }

  /** Takes a fresh read of the stored copy. A tenant whose lock key is the same has not changed. */
  replace(tenants: Map<string, JsonObject>): void {
    for (const tenant of [...this.#stored.keys()]) if (!tenants.has(tenant)) this.set(tenant, undefined);
    for (const [tenant, body] of tenants) {
      const lockKey = this.#stored.get(tenant)?.lockKey;
      if (!lockKey || lockKey !== body.optimisticLockKey) this.set(tenant, readStored(body));
    }
    this.#hasSynced = true;
  }

  set(tenant: string, after: Stored | undefined): void {
    const before = this.#stored.get(tenant);
    if (after) this.#stored.set(tenant, after);
    else this.#stored.delete(tenant);
    this.#onChange(tenant, before, after);
  }
}
