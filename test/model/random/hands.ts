// What an administrator does on one device, and the rule that a state set there by hand is not undone.
import { poolPath, TENANTS } from './world.ts';

/** An agent reads a tenant up to a second before it posts, and may have to log in between. */
const NOTICE_MS = 2000;

const STATES = { disableMember: 'disable', forceOffline: 'offline' };
const RESTRICTION = ['enable', 'disable', 'offline'];

export const HAND_EDITS = [
  ...Object.keys(STATES),
  ...Object.keys(STATES),
  'enableMember',
  'deleteMember',
  'addMember',
  'deletePool',
  'deleteVirtual',
];

/** The address of a member that is added by hand. */
export const strangerOf = (tenant) => `10.5.${TENANTS.indexOf(tenant)}.1`;

export class Hands {
  #world;
  #device;
  #violate;
  /**
   * By `path address`: `{ tenant, pool, path, address, state, pod }`, and
   * - `lifted`: it has been enabled by hand since
   * - `at`: when it was last edited
   * - `seen`: the agent could have read that edit before the present write
   * - `recorded`: the marker has the state, for that pod
   */
  #states = new Map();
  /** Tenant to `{ at, seen }`, until a post follows that could know of its last edit. */
  #edits = new Map();
  /** Tenants that were posted over an edit which the agent could not read. AS3 may then skip additions in silence. */
  postedBlindly = new Set();

  constructor(world, device, violate) {
    this.#world = world;
    this.#device = device;
    this.#violate = (message) => violate(`${device.name}: ${message}`);
    device.onWriteBegun((tenant) => this.#writeBegun(tenant));
    device.appliance.onApply((tenant) => this.#applied(tenant));
  }

  /** `pick` chooses among the pool's members. An edit of something that the device lacks is left out. */
  edit({ kind, tenant, pool, pick }) {
    const { appliance } = this.#device;
    const path = poolPath(tenant, pool);
    if (!(path in appliance.pools()) || !appliance.stored(tenant)) return;
    const members = appliance.members(path);
    const member = members[pick % members.length];
    const stranger = strangerOf(tenant);
    const [isPossible, ...targets] = {
      deletePool: [true, path],
      deleteVirtual: [this.#device.hasFront(tenant), `/${tenant}/app/front`],
      addMember: [members.every(({ address }) => address !== stranger), path, stranger],
    }[kind] ?? [member, path, member?.address];
    if (!isPossible) return;
    this.#device.drifted.add(tenant);
    this.#edits.set(tenant, { at: performance.now() });
    this.#device.tamper(({ byHand }) => byHand[kind](...targets));
    // A state that has not been recorded goes with its member.
    const deleted = { deletePool: members, deleteMember: [member] }[kind] ?? [];
    for (const { address } of deleted) this.#release(this.#states.get(`${path} ${address}`) ?? {});
    if (kind in STATES && STATES[kind] !== member.adminState) this.#set(tenant, pool, member.address, STATES[kind]);
    if (kind === 'enableMember' && member.adminState !== 'enable') this.#lift(`${path} ${member.address}`);
  }

  /** A member's state, if someone's edit accounts for it. One that was recorded for a pod ends with that pod. */
  stateOf(path, address) {
    const hand = this.#states.get(`${path} ${address}`);
    if (!hand || hand.lifted || (hand.recorded && !this.#lives(hand))) return undefined;
    const state = this.#onDevice(hand);
    return state === 'enable' ? undefined : state;
  }

  enableAll() {
    for (const [key, hand] of this.#states) {
      if (hand.lifted || !this.#onDevice(hand)) continue;
      this.#device.tamper(({ byHand }) => byHand.enableMember(hand.path, hand.address));
      this.#lift(key);
    }
  }

  /** An accident may have taken the markers, and what they recorded. A reboot brings back a state that was saved. */
  reverted() {
    for (const hand of this.#states.values()) {
      this.#release(hand);
      if (this.#onDevice(hand) === hand.state) hand.lifted = false;
    }
  }

  /** The state may stay or go from now on. */
  #release(hand) {
    Object.assign(hand, { pod: undefined, recorded: false });
  }

  #set(tenant, pool, address, state) {
    const [path, placed] = [poolPath(tenant, pool), this.#world.pods.get(address)];
    // Only a state that differs from the stored copy shows as someone's.
    const shows = this.#device.storedState(tenant, pool, address) === 'enable';
    const pod = shows && placed?.tenant === tenant && placed.pool === pool ? placed : undefined;
    this.#states.set(`${path} ${address}`, { tenant, pool, path, address, state, pod, at: performance.now() });
  }

  #lift(key) {
    const hand = this.#states.get(key);
    if (hand) Object.assign(hand, { lifted: true, at: performance.now(), seen: false });
  }

  #onDevice({ path, address }) {
    return this.#device.appliance.members(path).find((each) => each.address === address)?.adminState;
  }

  #lives({ address, pod }) {
    return pod !== undefined && this.#world.pods.get(address) === pod;
  }

  /** `only` is the tenant of a direct write, which changes one member and undoes no other edit. */
  #writeBegun(only) {
    const states = [...this.#states.values()].filter(({ tenant }) => tenant === (only ?? tenant));
    for (const hand of states) {
      const recorded = this.#device.recordsHandState(hand.tenant, hand.pool, hand.address);
      hand.recorded = recorded?.pod !== undefined && recorded.pod === hand.pod?.name;
    }
    for (const edit of [...states, ...(only ? [] : this.#edits.values())]) {
      edit.seen = performance.now() - edit.at > NOTICE_MS && this.#device.isReadable();
    }
  }

  /** What someone else removes or overwrites may come back from the marker, so only the agent's writes end a state. */
  #applied(tenant) {
    if (this.#device.tampering) return;
    const edit = this.#device.isDirectlyWritten(tenant) ? undefined : this.#edits.get(tenant);
    if (edit?.seen) this.#edits.delete(tenant);
    else if (edit) this.postedBlindly.add(tenant);
    for (const [key, hand] of [...this.#states].filter(([, each]) => each.tenant === tenant)) {
      const state = this.#onDevice(hand);
      // A member that someone has deleted may come back later, with the state that the marker has for it.
      // A post that deletes its pool, or the whole tenant, ends the state.
      const isRecorded =
        hand.path in this.#device.appliance.pools() && this.#device.recordsHandState(tenant, hand.pool, hand.address);
      const mayReturn = this.#device.isDirectlyWritten(tenant) || isRecorded;
      if (!state && mayReturn) continue;
      const holds = RESTRICTION.indexOf(state) >= RESTRICTION.indexOf(hand.state);
      // A post that could not know of the enabling brings the state back. Any other loses the pool a live member.
      if (hand.lifted) hand.lifted = !holds || hand.seen;
      else if (!holds) {
        if (state && (hand.seen || hand.recorded) && this.#lives(hand)) {
          this.#violate(
            `${hand.address} in ${hand.path} was set to ${hand.state} by hand, and the agent made it ${state}`,
          );
        }
        // An earlier, milder state may have come back from the marker.
        if (state === 'disable') this.#release(Object.assign(hand, { state }));
        else this.#states.delete(key);
      }
    }
  }
}
