// What one appliance is known to hold: every tenant of AS3's stored copy, whoever owns it, with the direct
// updates that it has had since.
import type { JsonObject } from '../../core/json.ts';
import { markerOf, readStored, type Stored } from '../../core/plan/marker.ts';

const READING_PATIENCE_MS = 60_000;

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
      if (!lockKey || lockKey !== body.optimisticLockKey) this.set(tenant, doubted(readStored(body)));
    }
    this.#hasSynced = true;
  }

  /** The device has this tenant with these members, by direct updates. */
  amend(tenant: string, body: JsonObject): void {
    const stored = this.#stored.get(tenant);
    if (!stored) return;
    const posted = markerOf(stored)?.origins && (stored.posted ?? stored.body);
    this.set(tenant, { ...stored, body, posted, unreadSince: undefined });
  }

  /** The device may have had direct updates of this tenant that are not known here, or have lost some that are. */
  doubt(tenant: string): void {
    const stored = this.#stored.get(tenant);
    if (stored && markerOf(stored)?.direct) this.set(tenant, doubted(stored));
  }

  /** Until when a pool that is to keep its members waits for a reading. Its tenant's other pools cannot wait for ever. */
  readingDueAt(tenant: string): number {
    return (this.#stored.get(tenant)?.unreadSince ?? -Infinity) + READING_PATIENCE_MS;
  }

  doubtAll(): void {
    for (const tenant of this.#stored.keys()) this.doubt(tenant);
  }

  set(tenant: string, after: Stored | undefined): void {
    const before = this.#stored.get(tenant);
    if (after) this.#stored.set(tenant, after);
    else this.#stored.delete(tenant);
    this.#onChange(tenant, before, after);
  }
}

function doubted(stored: Stored): Stored {
  return markerOf(stored)?.direct ? { ...stored, unreadSince: performance.now() } : stored;
}
