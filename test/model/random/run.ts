// One run of the model: a world, its appliances and its agents, and what each kind of step does to them.
import { expect, vi } from 'vitest';
import { range } from '../../support/builders.ts';
import { MemoryApi } from '../memory-api.ts';
import { fakeTimeAndChance } from '../rig.ts';
import { Agents } from './agents.ts';
import { Device } from './device.ts';
import { seedForeigners } from './foreigners.ts';
import { Hands } from './hands.ts';
import { guardGate, LIMITS, Safety } from './safety.ts';
import { TROUBLES, UNSTORED } from './steps.ts';
import { CONFIG_MAPS, POOLS, TENANTS, World } from './world.ts';

/** The second appliance of a pair is slower, so that the two often differ. */
const PEER_LAG_MS = 700;

const ACCIDENTS = {
  reboot: (appliance) => appliance.reboot(),
  expireTokens: (appliance) => appliance.expireTokens(),
  wipe(appliance) {
    appliance.wipe();
    seedForeigners(appliance);
  },
  /** Someone reads a tenant, empties a pool and posts it back. */
  overwrite(appliance) {
    const tenant = appliance.stored('t0');
    if (!tenant || appliance.busy) return;
    // AS3 would refuse a copy that is behind the device, and has an address that is another tenant's by now.
    const others = Object.entries(appliance.pools()).flatMap(([path, members]) =>
      path.startsWith('/t0/') ? [] : members,
    );
    const stored = tenant.app.web.members.flatMap(({ serverAddresses }) => serverAddresses);
    if (others.some(({ address }) => stored.includes(address))) return;
    tenant.app.api.members = [];
    appliance.declare({ t0: tenant });
  },
};

class Run {
  api = new MemoryApi();
  world = new World(this.api.store);
  devices;
  hands;
  agents;
  hadStuckTask = false;
  #gate;
  #options;
  /** Flags that the agents were restarted with by mistake. */
  #wrongFlags;
  #safeties;
  #violations = [];
  /** Whether any fault of `UNSTORED` has been injected. */
  #unstored = false;

  constructor({ costs, appliances, agents, gate, updates = 'as3' }) {
    this.#gate = gate;
    this.#options = { ...LIMITS, drain: true, readinessGate: gate, memberUpdates: updates };
    const costsOf = (index) => ({ ...costs, requestMs: (costs.requestMs ?? 0) + index * PEER_LAG_MS });
    this.devices = range(appliances).map((index) => new Device(`appliance ${index}`, costsOf(index), this.violate));
    this.hands = this.devices.map((device) => new Hands(this.world, device, this.violate));
    this.#safeties = this.devices.map((device, at) => new Safety(this.world, device, this.hands[at], this.violate));
    const settings = {
      api: this.api,
      appliances: this.devices.map(({ appliance }) => appliance),
      options: this.#options,
    };
    this.agents = new Agents(agents, settings, this.violate);
    guardGate(this, this.#safeties);
  }

  violate = (message) => this.#violations.push(`at ${performance.now()} ms, ${message}`);

  /** Lets time pass, and fails if a rule was broken. */
  async advance(ms) {
    await vi.advanceTimersByTimeAsync(ms);
    expect(this.#violations[0], 'a broken rule').toBeUndefined();
  }

  async establish() {
    this.world.share('red', { withUsers: false });
    this.world.edit('a', { tenants: ['t0', 't1'], version: 0 });
    this.world.edit('b', { tenants: ['t2', 't3'], version: 0, uses: true });
    this.world.edit('c', { tenants: ['t4'], version: 0 });
    await this.advance(60_000);
    for (const device of this.devices) expect(device.tenants()).toEqual(TENANTS);
  }

  async take(step) {
    this.hadStuckTask ||= step.name === 'task-stuck' || step.kind === 'stuck';
    const index = step.on % this.devices.length;
    this.#actions[step.type](step, this.devices[index], this.#safeties[index], this.hands[index]);
    await this.advance(step.thenMs);
  }

  get updates() {
    return this.#options.memberUpdates;
  }

  get hasWrongFlags() {
    return this.#wrongFlags !== undefined;
  }

  /** Ends every accident to Services, nodes and flags. */
  calm() {
    this.world.backends.calm();
    this.agents.onDirectWrite = undefined;
    if (this.#wrongFlags) this.#actions.reflag({});
  }

  /** Whether the leader knows something of a post that no successor could read from a device. */
  #isIrreplaceable() {
    return this.#unstored && this.devices.some((device) => device.appliance.busy || device.hidesPost());
  }

  #actions = {
    gap: (step) => this.world.backends.gap(step),
    relabel: (step) => this.world.backends.relabel(step),
    rival: ({ tenant, pool, hasPods }) => {
      const address = hasPods && `10.4.${TENANTS.indexOf(tenant)}.${POOLS.indexOf(pool) + 2}`;
      this.world.backends.rival({ tenant, pool, address });
    },
    silence: () => this.world.backends.silence(),
    recover: () => this.world.backends.recover(),
    reflag: ({ flags }) => {
      if (this.#unstored) return;
      this.#wrongFlags = flags;
      this.world.backends.eventful = true;
      this.agents.restartAll({ ...this.#options, ...flags });
    },
    rebuild: (step) => {
      if (this.#isIrreplaceable()) return;
      this.agents.crash();
      this.world.backends.rebuild(step);
      this.agents.restartAll();
    },
    edit: ({ name, content }) => {
      this.world.edit(name, content);
      for (const safety of this.#safeties) safety.edited();
    },
    place: ({ address, pod }) =>
      this.world.place(address, pod?.state === 'gated' && !this.#gate ? { ...pod, state: 'ready' } : pod),
    /** The address has this pod, or none, for a moment, and then one like the last. */
    flap: ({ address, pod, forMs }) => {
      const before = this.world.pods.get(address);
      this.#actions.place({ address, pod });
      const [meanwhile, { tenant, pool, state } = {}] = [this.world.pods.get(address), before];
      const back = () => this.#actions.place({ address, pod: before && { tenant, pool, state } });
      setTimeout(() => this.world.pods.get(address) === meanwhile && back(), forMs);
    },
    /** Lets `after` direct writes pass, and kills the leader as the next leaves, or once the device has it. */
    crashAtCall: ({ after, isMade }) => {
      let left = after;
      this.agents.onDirectWrite = () => {
        if (left-- > 0) return;
        this.agents.onDirectWrite = undefined;
        if (isMade) setTimeout(this.#actions.restart);
        else this.#actions.restart();
      };
    },
    switchUpdates: () => {
      if (this.#isIrreplaceable()) return;
      this.#options = { ...this.#options, memberUpdates: this.updates === 'direct' ? 'as3' : 'direct' };
      this.agents.restartAll({ ...this.#options, ...this.#wrongFlags });
    },
    writeFault: ({ name, times }, { appliance }) => appliance.inject({ name, on: 'ltm-write' }, { times }),
    share: ({ name, withUsers }) => this.world.share(name, { withUsers }),
    unshare: () => this.world.unshare(),
    /** Every ConfigMap but Common's is deleted at once. */
    prune: () => {
      const declared = TENANTS.filter((tenant) => this.world.declares(tenant));
      for (const name of CONFIG_MAPS) this.world.edit(name, undefined);
      for (const safety of this.#safeties) safety.pruned(declared);
    },
    applianceFault: ({ name, times }, { appliance, drifted }) => {
      if (UNSTORED.includes(name)) {
        // Wrong flags end with a restart, which cannot be left out. And a post that is running may be a dead agent's.
        if (this.#wrongFlags || appliance.busy) return;
        this.#unstored = true;
        for (const tenant of TENANTS) drifted.add(tenant);
      }
      appliance.inject(name === 'task-cancelled' ? { name, applied: 1 } : name, { times });
    },
    outage: (_, { appliance }) => appliance.inject('down', { times: Infinity }),
    trouble: ({ tenant, kind }, { appliance }) => appliance.inject({ ...TROUBLES[kind], tenant }, { times: Infinity }),
    heal: () => this.devices.forEach(({ appliance }) => appliance.clearFaults()),
    apiFault: ({ status, only, forMs }) => {
      const until = performance.now() + forMs;
      const strikes = (namespace) => performance.now() < until && (only ?? namespace) === namespace;
      // Without the right to read these, nobody can tell a cut-off control plane or another cluster.
      const spares = ({ kind }) => status === 403 && ['Node', 'Namespace'].includes(kind);
      if (status === 410) this.api.store.compact();
      else this.api.fault = (namespace, request) => (strikes(namespace) && !spares(request) ? status : undefined);
      this.api.cutWatches();
    },
    restart: () => this.#isIrreplaceable() || this.agents.restart(),
    handOver: ({ gapMs }) => this.#isIrreplaceable() || this.agents.handOver(gapMs),
    // Wrong flags can leave a pool empty. A stranger would then pass for its only member, and hold their correction.
    byHand: (step, _device, _safety, hands) => (this.#wrongFlags && step.kind === 'addMember') || hands.edit(step),
    accident: ({ kind }, device, safety, hands) => {
      device.tamper(ACCIDENTS[kind]);
      if (kind !== 'expireTokens') hands.reverted();
      if (kind === 'reboot' || kind === 'wipe') safety.reverted();
    },
  };
}

/** Calls `play` with a run on fake time, and ends that run afterwards. */
export async function withRun(setup, play) {
  const restore = fakeTimeAndChance(setup.seed);
  const run = new Run(setup);
  try {
    if (setup.established) await run.establish();
    await play(run);
  } finally {
    run.agents.crash();
    restore();
  }
}
