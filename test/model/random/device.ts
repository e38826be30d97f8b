// One simulated appliance, with other people's tenants on it, as the rules look at it.
import { Appliance } from '../../../src/sim/appliance.ts';
import { seedForeigners } from './foreigners.ts';
import { MISSING, TENANTS } from './world.ts';

/** Any request that can change the configuration, by AS3 or not. Logins and saves cannot. */
export const isWrite = ({ method, path }) => method !== 'GET' && !/\/shared\/auth[nz]\/|\/sys\/config/.test(path);

/** The device answers these whatever state AS3 is in. */
export const isLiveCall = ({ path }) => /\/ltm\/(pool|virtual|node)/.test(path);

/** The tenant whose member or node a request changes by iControl REST, if it does. */
export function directlyWritten({ method, path, body }) {
  if (method === 'GET' || !isLiveCall({ path })) return undefined;
  return /~([^~]+)~/.exec(path)?.[1] ?? JSON.parse(body).partition;
}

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
  /** How long an iControl REST call takes. */
  callMs;
  #violate;
  #writeListeners = [];
  /** The tenants of the last post, and those with a direct write under way, with its start. */
  #posting = [];
  #written = new Map();
  /** Each tenant as it was last posted, and as it was when a post last changed the device. */
  #posted = {};
  #applied = new Map();
  #reads = { open: 0, failedAt: -Infinity };

  /** `latencyMs` delays every reply, so that things can happen between an agent's read and its write. */
  constructor(name, { latencyMs = 0, ...costs }, violate) {
    this.name = name;
    this.callMs = latencyMs + (costs.restMs ?? 0);
    this.#violate = violate;
    const appliance = (this.appliance = new Appliance(costs));
    appliance.missingObjects.add(MISSING);
    seedForeigners(appliance);
    const handle = appliance.handle.bind(appliance);
    appliance.handle = async (request) => {
      const tenant = directlyWritten(request);
      if (tenant) this.#directBegun(tenant);
      else if (isWrite(request) && !appliance.busy) this.#postBegun(request);
      const answer = handle(request).finally(() => this.#written.delete(tenant));
      const reply = await (isLiveCall(request) && !tenant ? this.#watchRead(answer) : answer);
      if (latencyMs > 0) await new Promise((resolve) => setTimeout(resolve, latencyMs));
      return reply;
    };
    appliance.onApply(
      (tenant) => this.tampering || this.isDirectlyWritten(tenant) || this.#applied.set(tenant, this.#posted[tenant]),
    );
  }

  /** `listener` is called when a post arrives and no other is running, and with its tenant when a direct write does. */
  onWriteBegun(listener) {
    this.#writeListeners.push(listener);
  }

  /** A write that hangs has been applied or lost by now. */
  isDirectlyWritten(tenant) {
    return performance.now() - this.#written.get(tenant) <= this.appliance.options.restMs;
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

  #postBegun({ body }) {
    const { declaration = {} } = JSON.parse(body || '{}');
    Object.assign(this.#posted, declaration);
    this.#posting = Object.keys(declaration);
    for (const listener of this.#writeListeners) listener();
  }

  #directBegun(tenant) {
    if (this.appliance.busy && this.#posting.includes(tenant))
      this.#violate(`${this.name}: ${tenant} was written during its post`);
    this.#written.set(tenant, performance.now());
    for (const listener of this.#writeListeners) listener(tenant);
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
