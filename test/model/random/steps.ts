// The random input: a setup, and steps that `Run` takes one by one. Each step is followed by `thenMs` of fake time.
import fc from 'fast-check';
import { FAULT_NAMES } from '../../../src/sim/appliance.ts';
import { EDGE, GAPS, TYPOS } from './backends.ts';
import { FOREIGN } from './foreigners.ts';
import { HAND_EDITS } from './hands.ts';
import { CONFIG_MAPS, POOLS, TENANTS } from './world.ts';

/** Faults that need more than a name, or that break the device's contract. */
const UNMODELLED = /^(tenant-slow|ltm-ignored|constants-dropped|lock-key-ignored|tenant-rewritten)$/;

const FAULTS = FAULT_NAMES.filter((name) => !UNMODELLED.test(name));
const meetsReads = (name) => name.startsWith('ltm-');
/** Faults that can meet direct writes alone. */
const WRITE_FAULTS = [
  'cut-before',
  'cut-after',
  'hang-before',
  'hang-after',
  'ltm-busy',
  'ltm-restarting',
  'ltm-denied',
];
/** Faults that change the device but not the stored copy. */
export const UNSTORED = ['task-cancelled', 'script-late'];

/** Few, so that pods often reuse an address that another tenant still has. */
const ADDRESSES = ['10.1.0.1', '10.1.0.2', '10.1.0.3', '10.1.0.4', '10.1.0.5', '10.1.0.6'];

/** Lasting faults that meet only the posts of one tenant. */
export const TROUBLES = {
  refused: { name: 'invalid-unnamed' },
  failing: { name: 'tenant-failed' },
  crashing: { name: 'validator-crash' },
  hanging: { name: 'hang-before' },
  stuck: { name: 'task-stuck' },
  slow: { name: 'tenant-slow', ms: 40_000 },
};

const oneOf = (values) => fc.constantFrom(...values);
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const step = (weight, type, fields = {}) => ({
  weight,
  arbitrary: record({ type: fc.constant(type), ...fields, thenMs: oneOf([0, 0, 50, 300, 1100, 4000, 12_000, 70_000]) }),
});
const stepsOf = (...kinds) => fc.array(fc.oneof(...kinds), { minLength: 5, maxLength: 40, size: 'max' });

/** Which appliance of a pair. A single one takes both. */
const on = fc.nat(1);

const content = record({
  tenants: fc.uniqueArray(oneOf([...TENANTS, ...TENANTS, ...TENANTS, ...FOREIGN]), { minLength: 1, maxLength: 4 }),
  version: fc.nat(2),
  flaw: oneOf([undefined, undefined, undefined, 'syntax', 'shape', 'rejected']),
  uses: oneOf([false, false, true]),
});

const placement = record({
  tenant: oneOf(TENANTS),
  pool: oneOf(POOLS),
  state: oneOf(['ready', 'gated', 'gated', 'terminating']),
});

/** Few, so that accidents often meet. */
const victim = { tenant: oneOf(['t0', 't1']), pool: oneOf([...POOLS, EDGE]) };

export const setups = record({
  costs: oneOf([
    {},
    { requestMs: 500, tenantMs: 500, saveMs: 1000, latencyMs: 200 },
    { requestMs: 3000, syncLimitMs: 1000 },
    { requestMs: 1000, tenantMs: 1000, saveMs: 2000, restMs: 20 },
    { requestMs: 1000, tenantMs: 500, restMs: 20, restBusy: 'post' },
  ]),
  /** How the first agents change members. */
  updates: oneOf(['as3', 'direct', 'direct']),
  appliances: oneOf([1, 2]),
  agents: oneOf([1, 2]),
  /** Without the gate, pods that would be gated are ready at once. */
  gate: oneOf([false, true, true]),
  /** Whether every tenant is on the appliances before the first step. */
  established: fc.boolean(),
  /** Decides the agents' jitter. */
  seed: fc.noShrink(fc.nat()),
});

export const anySteps = stepsOf(
  step(10, 'edit', { name: oneOf(CONFIG_MAPS), content: fc.option(content, { freq: 5, nil: undefined }) }),
  step(18, 'place', { address: oneOf(ADDRESSES), pod: fc.option(placement, { freq: 5, nil: undefined }) }),
  step(4, 'flap', {
    address: oneOf(ADDRESSES),
    pod: fc.option(placement, { freq: 3, nil: undefined }),
    forMs: oneOf([30, 70, 500, 5000]),
  }),
  step(3, 'share', { name: oneOf(['red', 'blue']), withUsers: oneOf([true, true, false]) }),
  step(1, 'unshare'),
  step(2, 'prune'),
  step(5, 'applianceFault', { on, name: oneOf(FAULTS.filter((name) => !meetsReads(name))), times: oneOf([1, 1, 3]) }),
  step(2, 'applianceFault', { on, name: oneOf(FAULTS.filter(meetsReads)), times: oneOf([1, 10, Infinity]) }),
  step(2, 'writeFault', { on, name: oneOf(WRITE_FAULTS), times: oneOf([1, 3, Infinity]) }),
  step(1, 'applianceFault', { on, name: oneOf(UNSTORED), times: oneOf([1, 3]) }),
  step(10, 'byHand', { on, tenant: victim.tenant, pool: oneOf(POOLS), kind: oneOf(HAND_EDITS), pick: fc.nat(2) }),
  step(1, 'outage', { on }),
  step(3, 'trouble', { on, tenant: oneOf(TENANTS), kind: oneOf(Object.keys(TROUBLES)) }),
  step(2, 'heal'),
  step(4, 'apiFault', {
    status: oneOf([0, 401, 403, 410, 429, 500]),
    only: oneOf([undefined, 'hub', 't0']),
    forMs: oneOf([100, 5000, 40_000]),
  }),
  step(3, 'restart'),
  step(4, 'crashAtCall', { after: fc.nat(5), isMade: fc.boolean() }),
  step(2, 'switchUpdates'),
  step(3, 'handOver', { gapMs: oneOf([0, 5000]) }),
  step(2, 'accident', { on, kind: oneOf(['reboot', 'wipe', 'expireTokens', 'overwrite']) }),
  step(5, 'gap', { ...victim, kind: oneOf(Object.keys(GAPS)), forMs: oneOf([500, 5000, 9000]) }),
  step(3, 'relabel', { ...victim, typo: oneOf([...Object.keys(TYPOS), undefined]) }),
  step(3, 'rival', { ...victim, hasPods: fc.boolean() }),
  step(2, 'silence'),
  step(2, 'recover'),
  step(2, 'reflag', { flags: oneOf([{ memberType: 'nodeport' }, { useNodeInternal: false }, undefined]) }),
  step(1, 'rebuild', { tenant: victim.tenant, late: oneOf(['services', 'pods']), forMs: oneOf([5000, 100_000]) }),
);

/** The tenants that `tenantTroubleSteps` never puts in trouble. */
export const HEALTHY = TENANTS.slice(0, 2);

export const tenantTroubleSteps = stepsOf(
  step(1, 'trouble', { on, tenant: oneOf(TENANTS.slice(HEALTHY.length)), kind: oneOf(Object.keys(TROUBLES)) }),
  step(6, 'pod', {
    tenant: oneOf(TENANTS),
    pool: oneOf(POOLS),
    host: oneOf([1, 2]),
    state: oneOf(['ready', 'ready', 'gated', 'terminating', undefined]),
  }),
);
