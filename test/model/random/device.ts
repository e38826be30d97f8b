// One simulated appliance, with other people's tenants on it, as the rules look at it.
import { Appliance } from '../../../src/sim/appliance.ts';
import { seedForeigners } from './foreigners.ts';
import { MISSING, TENANTS } from './world.ts';

/** Any request that can change the configuration, by AS3 or not. Logins and saves cannot. */
export const isWrite = ({ method, path }) => method !== 'GET' && !/\/shared\/auth[nz]\/|\/sys\/config/.test(path);

/** The device answers these whatever state AS3 is in. */
export const isLiveRead = ({ path }) => /\/ltm\/(pool|virtual)/.test(path);

/** An agent that was refused a read does not ask again for five minutes. */
const BLIND_MS = 310_000;

const markerIn = (tenant) => JSON.parse(tenant?.constants?.hubsync ?? '{}');

export class Device {
  name;
  appliance;
  /** True while someone other than the agents changes the appliance. */
  tampering = false;
  /** Tenants that have been edited by hand, or by a post that the stored copy does not show. */
  drifted = new Set();
  #writeListeners = [];
  /** Each tenant as it was last posted, and as it was when a post last changed the device. */
  #posted = {};
  #applied = new Map();
  #reads = { open: 0, failedAt: -Infinity };

  /** `latencyMs` delays every reply, so that things can happen between an agent's read and its write. */
  constructor(name, { latencyMs = 0, ...costs }) {
    this.name = name;
    const appliance = (this.appliance = new Appliance(costs));
    appliance.missingObjects.add(MISSING);
    seedForeigners(appliance);
    const handle = appliance.handle.bind(appliance);
    appliance.handle = async (request) => {
      if (isWrite(request) && !appliance.busy) this.#writeBegun(request);
      const reply = await (isLiveRead(request) ? this.#watchRead(handle(request)) : handle(request));
      if (latencyMs > 0) await new Promise((resolve) => setTimeout(resolve, latencyMs));
      return reply;
    };
    appliance.onApply((tenant) => this.tampering || this.#applied.set(tenant, this.#posted[tenant]));
  }

  /** `listener` is called when a write arrives and no other is running. */
  onWriteBegun(listener) {
    this.#writeListeners.push(listener);
  }

  /** Whether every recent read of the device was answered. */
  isReadable() {
    return this.#reads.open === 0 && performance.now() - this.#reads.failedAt > BLIND_MS;
  }

  /**
   * Whether a post that the stored copy does not show has done more than add and remove members. Only the process that
   * sent it can know: a reading shows no other properties, and a drained member looks like one disabled by hand.
   */
  hidesPost() {
    return this.tenants().some((tenant) => {
      const applied = this.#applied.get(tenant);
      const [is, stored] = [markerIn(applied), this.#markerOf(tenant)];
      if (is.template !== stored.template) return true;
      return is.digest !== stored.digest && JSON.stringify(applied).includes('adminState');
    });
  }

  hasFront(tenant) {
    return this.appliance.snapshot().partitions.get(tenant).objects.has(`/${tenant}/app/front`);
  }

  storedState(tenant, pool, address) {
    const entries = this.appliance.stored(tenant)?.app[pool]?.members ?? [];
    const entry = entries.find(({ serverAddresses }) => serverAddresses?.includes(address));
    return entry && (entry.adminState ?? 'enable');
  }

  recordsHandState(tenant, pool, address) {
    return this.#markerOf(tenant).byHand?.[`app/${pool} ${address} 8080`];
  }

  tamper(change) {
    this.tampering = true;
    change(this.appliance);
    this.tampering = false;
  }

  /** The model's tenants that are on the device. */
  tenants() {
    return this.appliance.tenants().filter((tenant) => TENANTS.includes(tenant));
  }

  holdsDeletionOf(tenant) {
    return this.#markerOf(tenant).deletionHeld !== undefined;
  }

  /** Whether the tenant was last written from another cluster than this one. */
  isInherited(tenant, cluster) {
    return (this.#markerOf(tenant).cluster ?? cluster) !== cluster;
  }

  #markerOf(tenant) {
    return markerIn(this.appliance.stored(tenant));
  }

  #writeBegun({ body }) {
    Object.assign(this.#posted, JSON.parse(body || '{}').declaration);
    for (const listener of this.#writeListeners) listener();
  }

  async #watchRead(answer) {
    let reply;
    this.#reads.open++;
    try {
      return (reply = await answer);
    } finally {
      this.#reads.open--;
      if (reply?.status !== 200) this.#reads.failedAt = performance.now();
    }
  }
}
