// Takes one reading of a tenant from the device, and records it unless a write may have overtaken it.
import { recoverMembers } from '../../core/direct/recover.ts';
import { mayLeaveNodes, servicesOf } from '../../core/live/findings.ts';
import { awaitsMonitor } from '../../core/live/pool-health.ts';
import type { Stored } from '../../core/plan/marker.ts';
import { poolsOf } from '../../core/template/template.ts';
import type { DeviceReader } from '../ports.ts';
import { CONFIRM_AFTER_MS } from './live-state.ts';
import type { ReadAccess } from './read-access.ts';
import type { Reconciler } from './reconciler.ts';

/** How long to wait before reading a dead pool that has got new members, so that the monitor has time to try them. */
export const RECHECK_DOWN_MS = 5000;

export interface ReadingsContext {
  device: DeviceReader;
  access: ReadAccess;
  reconciler: Reconciler;
}

interface ReadingsHooks {
  /** Asks for the tenant to be read again after this long. */
  request: (tenant: string, afterMs: number) => void;
  /** A reading of the tenant's pools has been recorded. */
  onPools: (tenant: string) => void;
  onSweepCall: () => void;
}

export const hasPools = (stored: Stored | undefined): stored is Stored => poolsOf(stored?.body).size > 0;
export const hasServices = (stored: Stored | undefined): stored is Stored => servicesOf(stored?.body ?? {}).length > 0;

export class Readings {
  readonly #context: ReadingsContext;
  readonly #hooks: ReadingsHooks;

  constructor(context: ReadingsContext, hooks: ReadingsHooks) {
    this.#context = context;
    this.#hooks = hooks;
  }

  /** Returns whether the reading counts. */
  async pools(tenant: string, { signal, atRest }: { signal: AbortSignal; atRest: boolean }): Promise<boolean> {
    const { device, access, reconciler } = this.#context;
    const { observed, live } = reconciler.knowledge;
    const stored = observed.get(tenant);
    if (!hasPools(stored)) return true;
    const isCurrent = this.#currency(tenant, atRest);
    const pools = await access.read(
      { kind: 'pools', subject: tenant },
      () => this.#count(device.pools(tenant, signal), atRest),
      signal,
    );
    if (!pools || signal.aborted || !isCurrent()) return false;
    if (stored.unreadSince !== undefined) {
      const recovered = recoverMembers(tenant, stored, pools, live.drift(tenant, { confirmed: true }).length > 0);
      if (recovered) observed.amend(tenant, recovered);
    }
    live.sawPools(tenant, observed.get(tenant) ?? stored, pools);
    this.#hooks.onPools(tenant);
    if (awaitsMonitor(pools, live.markedDown(tenant))) this.#hooks.request(tenant, RECHECK_DOWN_MS);
    this.#followUp(tenant);
    return true;
  }

  async virtuals(tenant: string, atRest: boolean): Promise<void> {
    const { device, access, reconciler } = this.#context;
    const { observed, live } = reconciler.knowledge;
    const stored = observed.get(tenant);
    if (!hasServices(stored)) return;
    const isCurrent = this.#currency(tenant, atRest);
    const virtuals = await access.read({ kind: 'virtuals', subject: tenant }, () =>
      this.#count(device.virtuals(tenant), atRest),
    );
    if (!virtuals || !isCurrent()) return;
    live.sawVirtuals(tenant, stored, virtuals);
    this.#followUp(tenant);
  }

  async nodes(tenant: string): Promise<void> {
    const { device, access, reconciler } = this.#context;
    const { observed, live } = reconciler.knowledge;
    const stored = observed.get(tenant);
    if (!mayLeaveNodes(tenant, stored)) return;
    const isCurrent = this.#currency(tenant, false);
    const nodes = await access.read({ kind: 'nodes' }, () => this.#count(device.nodes(tenant), false));
    if (!nodes || !isCurrent()) return;
    live.sawNodes(tenant, stored, nodes);
    this.#followUp(tenant);
  }

  /** Asks why the members of a pool are down. */
  async reason(tenant: string, pool: string): Promise<void> {
    const { device, access, reconciler } = this.#context;
    const details = await access.read({ kind: 'statistics' }, () =>
      this.#count(device.memberDetails(tenant, pool), false),
    );
    reconciler.knowledge.live.sawReason(
      tenant,
      pool,
      details?.find(({ reason }) => reason)?.reason ?? 'the device gives no reason',
    );
    this.#followUp(tenant);
  }

  /**
   * Call before a reading. Returns a test of whether the reading still counts, which it does not if the tenant may have
   * been written meanwhile. `atRest` means that the caller holds the tenant, and has not written it yet.
   */
  #currency(tenant: string, atRest: boolean): () => boolean {
    const { reconciler } = this.#context;
    const { observed, states } = reconciler.knowledge;
    const [stored, { posts }] = [observed.get(tenant), states.get(tenant)];
    const mayBeWritten = !atRest && reconciler.isWriting(tenant);
    return () => !mayBeWritten && observed.get(tenant) === stored && states.get(tenant).posts === posts;
  }

  /** Asks for a second reading, if the first found drift to confirm or a dead pool whose reason is not known yet. */
  #followUp(tenant: string): void {
    const { live } = this.#context.reconciler.knowledge;
    const isUnconfirmed = live.drift(tenant, { confirmed: false }).length > 0;
    const lacksReason = Object.values(live.down(tenant)).includes('');
    if (isUnconfirmed || lacksReason) this.#hooks.request(tenant, CONFIRM_AFTER_MS);
  }

  /** Counts a call towards the sweep's limit. Calls that are made just before a write are not limited. */
  #count<T>(call: Promise<T>, atRest: boolean): Promise<T> {
    if (!atRest) this.#hooks.onSweepCall();
    return call;
  }
}
