// How long a healthy tenant may wait for a pod change to reach a device, while only other tenants are in trouble.
import { TROUBLES } from './steps.ts';
import { poolPath, TENANTS } from './world.ts';

/** How long a post that meets this trouble keeps the agent from the next, beyond its ordinary cost. */
const LOST_MS = { refused: 0, failing: 0, crashing: 0, hanging: 70_000, stuck: 180_000, slow: TROUBLES.slow.ms };
/** Tenants in trouble together get at most a tenth of the time while healthy work waits. */
const HEALTHY_SHARE = 0.9;
/** The request under way, the tenant's own, and the one that follows when members were edited. */
const ORDINARY_REQUESTS = 3;
/** Finding a culprit among the tenants of a batch, by halving it or by posting each alone. */
const SEARCH_REQUESTS = TENANTS.length;
/** The replies that go with one post: its own, reads of the stored copy and the device, and a save. */
const REPLIES_PER_REQUEST = 5;
/** The debounce, the polling of a task, and the first back-off after a failed post. */
const PAUSE_MS = 1000;

/** The rule for one device. */
export class Waits {
  #device;
  #violate;
  /** The most that one request takes if no tenant in it is in trouble. */
  #requestMs;
  /** Each is `{ tenant, lostMs, since }`. */
  #troubles = [];
  /** Address to the change of its pod that the device still lacks. */
  #pending = new Map();

  constructor(device, { latencyMs = 0 }, violate) {
    const { requestMs, tenantMs, saveMs } = device.appliance.options;
    // AS3 goes through Common twice.
    const workMs = requestMs + (TENANTS.length + 2) * tenantMs + saveMs;
    this.#requestMs = workMs + REPLIES_PER_REQUEST * latencyMs + PAUSE_MS;
    this.#device = device;
    this.#violate = violate;
    device.appliance.onApply(() => this.check());
  }

  get settled() {
    return this.#pending.size === 0;
  }

  troubled({ tenant, kind }) {
    this.#troubles.push({ tenant, lostMs: LOST_MS[kind], since: performance.now() });
  }

  /** The pod at `address` has just changed. Without a `state` it has gone. */
  changed({ address, tenant, pool, state }) {
    const adminState = state && (state === 'terminating' ? 'offline' : 'enable');
    this.#pending.set(address, { path: poolPath(tenant, pool), adminState, since: performance.now() });
    this.check();
  }

  check() {
    const { name, appliance } = this.#device;
    for (const [address, { path, adminState, since }] of this.#pending) {
      const [waitedMs, boundMs] = [performance.now() - since, this.#boundMs(since)];
      if (waitedMs > boundMs) this.#violate(`${name}: ${path} waited ${waitedMs} ms for ${address}, not ${boundMs}`);
      const member = appliance.members(path).find((each) => each.address === address);
      if (member?.adminState === adminState || waitedMs > boundMs) this.#pending.delete(address);
    }
  }

  /** Each new trouble costs one bad post and a search. Of the known ones, a single retry may be in the way. */
  #boundMs(changedAt) {
    const unknown = this.#troubles.filter((trouble) => !this.#wasKnown(trouble, changedAt));
    const requests = ORDINARY_REQUESTS + unknown.length * SEARCH_REQUESTS;
    const surprisesMs = unknown.reduce((sum, { lostMs }) => sum + lostMs, 0);
    const retryMs = Math.max(0, ...this.#troubles.map(({ lostMs }) => lostMs + this.#requestMs));
    return Math.ceil((requests * this.#requestMs) / HEALTHY_SHARE + surprisesMs + retryMs);
  }

  /** A trouble is known once a post of that tenant alone has met it and has run its course. */
  #wasKnown({ tenant, lostMs, since }, time) {
    return this.#device.appliance.posts.some(
      ({ tenants, startedAt }) =>
        tenants.join() === tenant && startedAt > since && startedAt + lostMs + this.#requestMs <= time,
    );
  }
}
