// Short sequences for the model, each through a corner that random ones reach about once in several hundred.
import { it } from 'vitest';
import { expectConvergence } from './convergence.ts';
import { withRun } from './run.ts';

const SETUP = { costs: {}, appliances: 1, agents: 1, gate: true, established: true, seed: 1 };
const place = (address, tenant, state, thenMs) => ({
  type: 'place',
  address,
  pod: { tenant, pool: 'web', state },
  thenMs,
});

it.each([
  [
    'a pool keeps its members through a gap in its Service, while its creation has no result',
    { costs: {}, updates: 'direct', appliances: 2, agents: 1, gate: false, established: false, seed: 6 },
    [
      { type: 'applianceFault', on: 0, name: 'task-cancelled', times: 3, thenMs: 50 },
      { type: 'edit', name: 'c', content: { tenants: ['t0', 't4'], version: 1, uses: false }, thenMs: 300 },
      { type: 'gap', tenant: 't0', pool: 'web', kind: 'both', forMs: 500, thenMs: 4000 },
    ],
  ],
  [
    'a state set by hand is respected if the sweep finds it just as a post is being prepared',
    { costs: {}, updates: 'as3', appliances: 2, agents: 2, gate: false, established: false, seed: 2023020565 },
    [
      {
        type: 'edit',
        name: 'a',
        content: { tenants: ['Owned', 't1', 't2'], version: 1, flaw: 'rejected', uses: false },
        thenMs: 300,
      },
      { type: 'byHand', on: 0, tenant: 't1', pool: 'web', kind: 'disableMember', pick: 2, thenMs: 12000 },
      { type: 'outage', on: 1, thenMs: 4000 },
      {
        type: 'edit',
        name: 'a',
        content: { tenants: ['Hand', 't1', 't3', 't0'], version: 0, flaw: 'shape', uses: false },
        thenMs: 300,
      },
      { type: 'share', name: 'red', withUsers: true, thenMs: 1100 },
      { type: 'place', address: '10.1.0.3', pod: { tenant: 't2', pool: 'api', state: 'gated' }, thenMs: 50 },
      { type: 'byHand', on: 1, tenant: 't1', pool: 'api', kind: 'disableMember', pick: 1, thenMs: 70000 },
    ],
  ],
  [
    'a mass deletion spares a tenant that has taken no marker, and whose post hangs after a restart',
    {
      costs: { requestMs: 1000, tenantMs: 500, restMs: 20, restBusy: 'post' },
      updates: 'direct',
      appliances: 1,
      agents: 1,
      gate: true,
      established: true,
      seed: 59809578,
    },
    [
      { type: 'switchUpdates', thenMs: 0 },
      { type: 'place', address: '10.1.0.4', pod: { tenant: 't4', pool: 'api', state: 'gated' }, thenMs: 70000 },
      { type: 'trouble', on: 0, tenant: 't4', kind: 'failing', thenMs: 0 },
      { type: 'prune', thenMs: 0 },
      { type: 'switchUpdates', thenMs: 1100 },
      { type: 'crashAtCall', after: 1, isMade: true, thenMs: 70000 },
      { type: 'reflag', thenMs: 0 },
      { type: 'applianceFault', on: 1, name: 'hang-before', times: 1, thenMs: 0 },
      { type: 'share', name: 'red', withUsers: false, thenMs: 4000 },
    ],
  ],
  [
    'a mass deletion spares a tenant whose post is under way',
    {},
    [
      { type: 'applianceFault', on: 0, name: 'hang-after', times: 1, thenMs: 0 },
      place('10.1.0.1', 't3', 'ready', 300),
      { type: 'prune', thenMs: 120_000 },
    ],
  ],
  [
    'a tenant follows its pods after moving to a renamed pool of Common, while another keeps the old one in use',
    {},
    [
      { type: 'edit', name: 'c', content: { tenants: ['t4'], version: 0, uses: true }, thenMs: 4000 },
      { type: 'share', name: 'blue', withUsers: false, thenMs: 0 },
      { type: 'edit', name: 'c', content: { tenants: ['t4'], version: 0, uses: true }, thenMs: 70_000 },
      place('10.1.0.1', 't4', 'ready', 0),
    ],
  ],
  [
    "a gate waits for an appliance that answers, though another tenant's posts hang there",
    { appliances: 2 },
    [
      { type: 'trouble', on: 1, tenant: 't4', kind: 'hanging', thenMs: 0 },
      place('10.1.0.1', 't4', 'ready', 80_000),
      place('10.1.0.2', 't1', 'gated', 70_000),
    ],
  ],
  [
    'a gate waits for an appliance that lacks the tenant, while a new leader cannot read the hub',
    { appliances: 2, established: false },
    [
      { type: 'trouble', on: 1, tenant: 't0', kind: 'refused', thenMs: 0 },
      { type: 'edit', name: 'a', content: { tenants: ['t0'], version: 0 }, thenMs: 4000 },
      place('10.1.0.1', 't0', 'gated', 4000),
      { type: 'apiFault', status: 500, only: 'hub', forMs: 40_000, thenMs: 0 },
      { type: 'restart', thenMs: 70_000 },
    ],
  ],
  [
    'a Service keeps its pool from an older one, when the post that names it ends after a restart',
    { costs: { requestMs: 3000, syncLimitMs: 1000 }, appliances: 2, gate: false, seed: 608288147 },
    [
      { type: 'share', name: 'blue', withUsers: true, thenMs: 12_000 },
      { type: 'accident', on: 0, kind: 'wipe', thenMs: 300 },
      { type: 'rival', tenant: 't1', pool: 'web', hasPods: true, thenMs: 4000 },
      { type: 'restart', thenMs: 70_000 },
    ],
  ],
  [
    'an edit that follows a late script keeps the member that the script added',
    {},
    [
      { type: 'applianceFault', on: 0, name: 'script-late', times: 1, thenMs: 0 },
      { type: 'place', address: '10.1.0.2', pod: { tenant: 't4', pool: 'api', state: 'ready' }, thenMs: 4000 },
      { type: 'edit', name: 'c', content: { tenants: ['t4'], version: 1 }, thenMs: 70_000 },
    ],
  ],
  [
    'pods stay when most nodes go silent while the watch of nodes reconnects',
    { appliances: 2, seed: 1180247207 },
    [
      { type: 'apiFault', status: 401, only: 'hub', forMs: 5000, thenMs: 0 },
      { type: 'silence', thenMs: 12_000 },
    ],
  ],
  [
    "a new leader follows its predecessor's last post, which has handed a pool to another Service",
    {
      costs: { requestMs: 500, tenantMs: 500, saveMs: 1000, latencyMs: 200 },
      appliances: 2,
      agents: 2,
      established: false,
      seed: 271491717,
    },
    [
      { type: 'share', name: 'blue', withUsers: true, thenMs: 70_000 },
      { type: 'handOver', gapMs: 0, thenMs: 1100 },
      {
        type: 'edit',
        name: 'b',
        content: { tenants: ['Hand', 't4'], version: 0, flaw: 'syntax', uses: true },
        thenMs: 70_000,
      },
      { type: 'rival', tenant: 't1', pool: 'edge', hasPods: false, thenMs: 70_000 },
      { type: 'applianceFault', on: 0, name: 'hang-before', times: 1, thenMs: 1100 },
      { type: 'rival', tenant: 't1', pool: 'web', hasPods: false, thenMs: 70_000 },
      {
        type: 'edit',
        name: 'c',
        content: { tenants: ['t4', 't3', 't1', 't0'], version: 0, uses: true },
        thenMs: 12_000,
      },
      { type: 'handOver', gapMs: 0, thenMs: 4000 },
      { type: 'relabel', tenant: 't1', pool: 'edge', typo: 'priority', thenMs: 300 },
      { type: 'restart', thenMs: 70_000 },
      { type: 'gap', tenant: 't0', pool: 'web', kind: 'service', forMs: 9000, thenMs: 1100 },
      { type: 'reflag', flags: { memberType: 'nodeport' }, thenMs: 12_000 },
    ],
  ],
  [
    "a post that is answered ends an appliance's silence, though the next call fails",
    { costs: { requestMs: 500, tenantMs: 500, latencyMs: 200 }, appliances: 2, established: false },
    [
      { type: 'applianceFault', on: 1, name: 'script-late', times: 1, thenMs: 1100 },
      { type: 'edit', name: 'b', content: { tenants: ['t0', 't1'], version: 1, uses: false }, thenMs: 12_000 },
      { type: 'outage', on: 1, thenMs: 4000 },
      place('10.1.0.3', 't1', 'gated', 95_000),
    ],
  ],
  [
    'a tenant is deleted, though a failed save hid that the script of its creation ran late',
    { established: false, seed: 1221504747 },
    [
      { type: 'trouble', on: 0, tenant: 't2', kind: 'hanging', thenMs: 300 },
      { type: 'applianceFault', on: 0, name: 'save-failed', times: 1, thenMs: 12_000 },
      { type: 'applianceFault', on: 0, name: 'script-late', times: 1, thenMs: 70_000 },
      { type: 'edit', name: 'a', content: { tenants: ['t3', 'Owned', 't4'], version: 1, uses: false }, thenMs: 4000 },
      { type: 'edit', name: 'b', content: { tenants: ['t1', 't0', 't2'], version: 2, flaw: 'shape' }, thenMs: 32_400 },
      { type: 'edit', name: 'a', thenMs: 4000 },
    ],
  ],
  [
    'a mislabelled Service keeps its pool from a rival whose last pod has gone while the watches reconnect',
    {
      costs: { requestMs: 500, tenantMs: 500, saveMs: 1000, latencyMs: 200 },
      updates: 'direct',
      appliances: 2,
      seed: 1981986081,
    },
    [
      { type: 'byHand', on: 1, tenant: 't0', pool: 'web', kind: 'deletePool', pick: 0, thenMs: 70_000 },
      { type: 'byHand', on: 0, tenant: 't0', pool: 'api', kind: 'disableMember', pick: 1, thenMs: 74_000 },
      { type: 'rival', tenant: 't0', pool: 'web', hasPods: true, thenMs: 1100 },
      { type: 'apiFault', status: 410, only: 't0', forMs: 5000, thenMs: 50 },
      { type: 'relabel', tenant: 't0', pool: 'web', typo: 'app', thenMs: 70_000 },
    ],
  ],
  [
    'a tenant follows its pods after a rename in Common that another has failed to follow, while its deletion is held',
    { appliances: 2, seed: 23 },
    [
      { type: 'trouble', on: 0, tenant: 't2', kind: 'failing', thenMs: 0 },
      { type: 'share', name: 'blue', withUsers: true, thenMs: 70_000 },
      { type: 'edit', name: 'c', thenMs: 4000 },
      { type: 'edit', name: 'b', thenMs: 0 },
      place('10.1.0.6', 't3', 'terminating', 300),
    ],
  ],
  [
    'a rename in Common goes through while Common is being adopted from a cluster that was rebuilt',
    { costs: { requestMs: 1000, tenantMs: 500, restMs: 20, restBusy: 'post' }, gate: false, seed: 2147483619 },
    [
      { type: 'rebuild', tenant: 't1', late: 'services', forMs: 100_000, thenMs: 0 },
      { type: 'share', name: 'blue', withUsers: true, thenMs: 4000 },
    ],
  ],
  [
    "a tenant's members get a turn in quarantine, though its refused edit is always due by then",
    { costs: { requestMs: 3000, syncLimitMs: 1000 }, appliances: 2, agents: 2, gate: false, seed: 1381619004 },
    [
      { type: 'trouble', on: 1, tenant: 't1', kind: 'failing', thenMs: 4000 },
      { type: 'prune', thenMs: 0 },
      { type: 'share', name: 'blue', withUsers: true, thenMs: 4300 },
      { type: 'unshare', thenMs: 94_000 },
      { type: 'byHand', on: 1, tenant: 't1', pool: 'web', kind: 'addMember', pick: 2, thenMs: 1100 },
      {
        type: 'edit',
        name: 'c',
        content: { tenants: ['t4', 't3', 't1', 't0'], version: 1, flaw: 'shape', uses: true },
        thenMs: 0,
      },
      { type: 'edit', name: 'b', content: { tenants: ['t2', 't4', 't3'], version: 0, uses: true }, thenMs: 300 },
    ],
  ],
])('%s', (_, setup, steps) =>
  withRun({ ...SETUP, ...setup }, async (run) => {
    for (const step of steps) await run.take(step);
    await expectConvergence(run);
  }),
);
