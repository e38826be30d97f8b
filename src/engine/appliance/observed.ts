// What one appliance is known to hold: every tenant of AS3's stored copy, whoever owns it, with the direct
// updates that it has had since.
//
// Other people's tenants may be far larger than ours. So a tenant that has been read stays compressed until someone asks
// for its `body`, which for most of theirs nobody does.
import type { JsonObject } from '../../core/json.ts';
import { shareEqualLists } from '../../core/members.ts';
import { emptiedBy } from '../../core/plan/emptied.ts';
import { markerOf, readStored, withoutMarker, type Stored } from '../../core/plan/marker.ts';
import type { TenantCopy } from '../ports.ts';

const READING_PATIENCE_MS = 60_000;
/** Taking in a large read gives way this often, so that probes are served. No post leaves until it has ended. */
const SLICE_MS = 100;

type Listener = (tenant: string, before: Stored | undefined, after: Stored | undefined) => void;

export class Observed {
  readonly #stored = new Map<string, Stored>();
  /** Of the tenants whose `body` has not been asked for. */
  readonly #unopened = new WeakMap<Stored, TenantCopy>();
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
  async replace(tenants: Map<string, TenantCopy>): Promise<void> {
    let sliceEnd = performance.now() + SLICE_MS;
    for (const tenant of [...this.#stored.keys()]) if (!tenants.has(tenant)) this.set(tenant, undefined);
    for (const [tenant, copy] of tenants) {
      if (copy.lockKey && copy.lockKey === this.#stored.get(tenant)?.lockKey) continue;
      this.#setAndClose(tenant, doubted(readStored(copy.open())), copy);
      if (performance.now() < sliceEnd) continue;
      await new Promise(setImmediate);
      sliceEnd = performance.now() + SLICE_MS;
    }
    this.#hasSynced = true;
  }

  /** The device has this tenant with these members, by direct updates. */
  amend(tenant: string, body: JsonObject): void {
    const stored = this.#stored.get(tenant);
    if (!stored) return;
    const posted = markerOf(stored)?.origins && (stored.posted ?? stored.body);
    const emptied = emptiedBy(stored, body, markerOf(stored)?.slots ?? {});
    this.set(tenant, { ...stored, body, posted, emptied, unreadSince: undefined });
  }

  /** The device may have had direct updates of this tenant that are not known here, or have lost some that are. */
  doubt(tenant: string): void {
    const stored = this.#stored.get(tenant);
    if (!stored || !markerOf(stored)?.direct) return;
    const copy = this.#unopened.get(stored);
    if (copy) this.#setAndClose(tenant, doubted(stored), copy);
    else this.set(tenant, doubted(stored));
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

  /** The listener gets the body while it is at hand, and then only `copy` is kept. */
  #setAndClose(tenant: string, opened: Stored, copy: TenantCopy): void {
    this.set(tenant, opened);
    const { body, ...facts } = opened;
    const stored = withBodyOnDemand(facts, copy, this.#unopened);
    this.#stored.set(tenant, stored);
  }
}

function withBodyOnDemand(
  facts: Omit<Stored, 'body'>,
  copy: TenantCopy,
  unopened: WeakMap<Stored, TenantCopy>,
): Stored {
  let body: JsonObject | undefined;
  const stored: Stored = {
    ...facts,
    get body() {
      unopened.delete(stored);
      return (body ??= shareEqualLists(withoutMarker(copy.open())));
    },
  };
  unopened.set(stored, copy);
  return stored;
}

function doubted(stored: Stored): Stored {
  return markerOf(stored)?.direct ? { ...stored, unreadSince: performance.now() } : stored;
}
