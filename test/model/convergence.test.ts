// Random edits, pod changes, restarts and faults on both sides. SEQUENCES and SEED choose a longer or another run.
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { Appliance, FAULT_NAMES } from '../../src/sim/appliance.ts';
import { MemoryApi } from './memory-api.ts';
import { fakeTimeAndChance, startRig } from './rig.ts';
import { ADDRESSES, anchorOf, CONFIG_MAPS, FOREIGN, MISSING, POOLS, TENANTS, World } from './world.ts';

const SEQUENCES = Number(process.env.SEQUENCES ?? 100);
const SEED = Number(process.env.SEED ?? 1);
/** Longer than the slowest retry after a stuck task. */
const SETTLE_MS = 15 * 60_000;

const oneOf = (values) => fc.constantFrom(...values);
const content = fc.record({
  tenants: fc.uniqueArray(oneOf([...TENANTS, ...TENANTS, ...TENANTS, ...FOREIGN]), { minLength: 1, maxLength: 4 }),
  version: fc.nat(2),
  flaw: oneOf([undefined, undefined, undefined, 'syntax', 'shape', 'rejected']),
});
const pod = fc.record({ tenant: oneOf(TENANTS), pool: oneOf(POOLS), terminating: oneOf([false, false, true]) });
const command = (type, fields = {}) =>
  fc.record({ type: fc.constant(type), ...fields, thenMs: oneOf([0, 0, 300, 1100, 4000, 12_000, 70_000]) });
const commands = fc.array(
  fc.oneof(
    { weight: 5, arbitrary: command('edit', { name: oneOf(CONFIG_MAPS), content: fc.option(content, { freq: 5 }) }) },
    { weight: 8, arbitrary: command('place', { address: oneOf(ADDRESSES), pod: fc.option(pod, { freq: 5 }) }) },
    { weight: 3, arbitrary: command('applianceFault', { name: oneOf(FAULT_NAMES), times: oneOf([1, 1, 3]) }) },
    {
      weight: 2,
      arbitrary: command('apiFault', {
        status: oneOf([0, 401, 403, 410, 429, 500]),
        only: oneOf([undefined, 'hub', 't0']),
        forMs: oneOf([100, 5000, 40_000]),
      }),
    },
    { weight: 2, arbitrary: command('restart') },
    { weight: 1, arbitrary: command(undefined, { type: oneOf(['reboot', 'wipe', 'expireTokens', 'overwrite']) }) },
  ),
  { minLength: 5, maxLength: 40, size: 'max' },
);

function seedForeigners(appliance) {
  const pool = (address) => ({ class: 'Pool', members: [{ servicePort: 80, serverAddresses: [address] }] });
  const marker = {
    format: 1,
    owner: 'them',
    source: 'hub/a',
    template: '',
    digest: '',
    settings: { lookup: [] },
    slots: {},
  };
  appliance.declare({
    Owned: {
      class: 'Tenant',
      constants: { class: 'Constants', hubsync: JSON.stringify(marker) },
      app: { class: 'Application', web: pool('10.3.0.1') },
    },
    Legacy: { class: 'Tenant', old: { class: 'Application', web: pool('10.3.0.2') } },
  });
  appliance.addHandMade('Hand', { pools: { web: ['10.3.0.3:80'] } });
}

async function runSequence(steps, seed, costs) {
  const restore = fakeTimeAndChance(seed);
  const api = new MemoryApi();
  const appliance = new Appliance(costs);
  appliance.missingObjects.add(MISSING);
  seedForeigners(appliance);
  const world = new World(api.store);

  const violations = [];
  const declaredAt = new Map();
  const undeclaredForMs = new Map();
  const onRequest = ({ path, body }) => {
    if (!path.endsWith('/declare')) return;
    const { declaration } = JSON.parse(body);
    for (const [name, tenant] of Object.entries(declaration).filter(([, value]) => value.class === 'Tenant')) {
      if (FOREIGN.includes(name)) violations.push(`posted the foreign tenant ${name}`);
      else if (tenant.app) {
        const lost = POOLS.filter((pool) => !JSON.stringify(tenant.app[pool]).includes(`"${anchorOf(name, pool)}"`));
        if (lost.length > 0) violations.push(`dropped a live member of ${name}`);
      } else {
        // A watch that has just been cut looks healthy until its first retry, a quarter of a second later.
        const gone = !world.declares(name) || performance.now() - declaredAt.get(name) <= 250;
        const forMs = world.declares(name) ? undeclaredForMs.get(name) : performance.now() - declaredAt.get(name);
        if (!gone || forMs < 10_000) violations.push(`deleted ${name}, which is declared or was within the delay`);
      }
    }
  };
  const onProblem = ({ reason, message }) => reason === 'InternalError' && violations.push(message);
  const start = () => {
    const rig = startRig({ api, appliances: [appliance], options: { drain: true }, onRequest, onProblem });
    rig.running.catch((error) => violations.push(error.stack));
    return rig;
  };
  let rig = start();
  // A cancelled task changes the device but not the stored copy, so only the process that posted it can repair it.
  let cancellations = false;

  const actions = {
    edit({ name, content }) {
      const before = TENANTS.map((tenant) => world.declares(tenant));
      world.edit(name, content);
      for (const tenant of TENANTS.filter((each, index) => world.declares(each) !== before[index])) {
        undeclaredForMs.set(tenant, performance.now() - declaredAt.get(tenant));
        declaredAt.set(tenant, performance.now());
      }
    },
    place: ({ address, pod }) => world.place(address, pod),
    applianceFault({ name, times }) {
      cancellations ||= name === 'task-cancelled';
      appliance.inject(name === 'task-cancelled' ? { name, applied: 1 } : name, { times });
    },
    apiFault({ status, only, forMs }) {
      const until = performance.now() + forMs;
      if (status === 410) api.store.compact();
      else
        api.fault = (namespace) =>
          performance.now() < until && (only ?? namespace) === namespace ? status : undefined;
      api.cutWatches();
    },
    restart() {
      if (cancellations) return;
      rig.crash();
      rig = start();
    },
    reboot: () => appliance.reboot(),
    expireTokens: () => appliance.expireTokens(),
    wipe() {
      appliance.wipe();
      seedForeigners(appliance);
    },
    /** Someone reads a tenant, empties a pool and posts it back. */
    overwrite() {
      const tenant = structuredClone(appliance.stored('t0'));
      if (!tenant || appliance.busy) return;
      tenant.app.api.members = [];
      appliance.declare({ t0: tenant });
    },
  };
  const advance = async (ms) => {
    await vi.advanceTimersByTimeAsync(ms);
    expect(violations).toEqual([]);
  };
  const live = (tenant, pool) => appliance.members(`/${tenant}/app/${pool}`);
  const expectMembers = (tenant) => {
    for (const pool of POOLS) {
      const members = live(tenant, pool).map(({ address, adminState }) => `${address} ${adminState}`);
      expect(members.sort(), `${tenant}/${pool}`).toEqual(world.members(tenant, pool));
    }
  };

  try {
    for (const step of steps) {
      actions[step.type](step);
      await advance(step.thenMs);
    }
    // Once the faults stop, every tenant follows its pods, whatever state its ConfigMap is in.
    appliance.clearFaults();
    await advance(SETTLE_MS);
    appliance
      .storedTenants()
      .filter((tenant) => TENANTS.includes(tenant))
      .forEach(expectMembers);

    const versions = world.mend();
    await advance(60_000);
    expect(appliance.tenants()).toEqual([...FOREIGN, ...versions.keys()].sort());
    for (const [tenant, version] of versions) {
      expectMembers(tenant);
      expect(appliance.stored(tenant).app.front).toEqual({
        class: 'Service_TCP',
        virtualAddresses: [`192.0.2.${TENANTS.indexOf(tenant) + 1}`],
        virtualPort: 8000 + version,
        pool: 'web',
      });
      expect(new Set(live(tenant, 'web').map(({ ratio }) => ratio))).toEqual(new Set([version + 1]));
    }
    expect(rig.engine.status().problems.filter(({ reason }) => reason !== 'NoHubConfigMaps')).toEqual([]);

    const posts = appliance.posts.length;
    rig.crash();
    rig = start();
    await advance(20_000);
    expect(appliance.posts.length, 'posts after a restart').toBe(posts);
  } finally {
    rig.crash();
    restore();
  }
}

it(
  'changes no foreign tenant, deletes no declared one, and converges',
  { timeout: 60_000 + SEQUENCES * 500 },
  async () => {
    const costs = oneOf([{}, { requestMs: 500, tenantMs: 500, saveMs: 1000 }, { requestMs: 3000, syncLimitMs: 1000 }]);
    const property = fc.asyncProperty(commands, fc.noShrink(fc.nat()), costs, runSequence);
    await fc.assert(property, { seed: SEED, numRuns: SEQUENCES });
  },
);
