// Member changes on the modelled appliance. `appliances` are the values of the simulator's `restBusy` to run with.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { range } from '../../support/builders.ts';
import { configMapOf, POOLS_PER_TENANT, tenantTemplate } from '../fleet.ts';
import { scattered } from '../sampling.ts';
import { countCalls, delivered, figuresOf, replacePod } from './changes.ts';
import { LARGE_SERVICE } from './large-service.ts';
import { NODE_FAILURE } from './node-failure.ts';

const SAMPLES = 5;
/** Every such period, each of these tenants replaces one pod. */
const CHURN = { tenants: 30, periodMs: 5000, periods: 22 };
/** How long the last changes of a churn are waited for. */
const DRAIN_MS = 60_000;
/** It is asked for when catch-up posts have begun. */
const SLOW_POST = { afterMs: 65_000, ms: 40_000 };

const standard = (pools) => ({
  sizes: [pools],
  appliances: ['script', 'post'],
  seed: (fleet, kinds) => fleet.growTo(pools, kinds),
  filled: (run) => run.filled(),
  warmUp: async (runs) => delivered(await replacePod(runs, 0)),
});

/** At 100 tenants the sweep never pauses. */
const churning = { ...standard(1000), duringSweep: true };

async function replace(runs) {
  const counters = runs.map(countCalls);
  const waits = [];
  for (const number of range(SAMPLES)) {
    waits.push(...(await replacePod(runs, scattered(number + 1, runs[0].fleet.pools))));
    await delivered(waits);
    await atRest(runs);
  }
  return runs.map((run, at) => ({ ...figuresOf(run, waits), calls: counters[at](SAMPLES) }));
}

/** CIS saves with each post, after the change is on the device. */
const atRest = (runs) => sleep(runs[0].appliance.options.saveMs + 200);

async function manyAtOnce(runs) {
  await atRest(runs);
  const changes = runs[0].fleet.tenants.map((_, tenant) => replacePod(runs, tenant * POOLS_PER_TENANT));
  const waits = (await Promise.all(changes)).flat();
  await delivered(waits);
  return runs.map((run) => figuresOf(run, waits));
}

/** A number from 0 to 1 that looks random, and is the same in every run. */
const arbitrary = (seed) => createHash('sha256').update(seed).digest().readUInt32BE() / 2 ** 32;

/** Changes come at random moments, whether or not earlier ones have arrived. Resolves to their waits. */
async function churn(runs) {
  const changes = range(CHURN.periods).flatMap((period) =>
    range(CHURN.tenants).map(async (tenant) => {
      await sleep((period + arbitrary(`${period} ${tenant}`)) * CHURN.periodMs);
      return replacePod(runs, tenant * POOLS_PER_TENANT + (period % POOLS_PER_TENANT));
    }),
  );
  return (await Promise.all(changes)).flat();
}

async function steady(runs) {
  const counters = runs.map(countCalls);
  const waits = await churn(runs);
  const calls = counters.map((perChange) => perChange(CHURN.tenants * CHURN.periods));
  await delivered(waits, DRAIN_MS);
  return runs.map((run, at) => ({ ...figuresOf(run, waits), calls: calls[at] }));
}

/** Edits the template of the last tenant, whose post is slow. Resolves to the moment of the edit. */
async function editSlowTenant(runs) {
  const [{ fleet }] = runs;
  const tenant = fleet.tenants.at(-1);
  await sleep(SLOW_POST.afterMs);
  for (const { appliance } of runs) appliance.inject({ name: 'tenant-slow', tenant, ms: SLOW_POST.ms });
  const edited = tenantTemplate(tenant);
  edited[tenant].app.pool0_vs.virtualPort = 9000;
  await fleet.put(configMapOf([tenant], { template: () => edited }));
  return performance.now();
}

async function blocked(runs) {
  const [all, editedAt] = await Promise.all([churn(runs), editSlowTenant(runs)]);
  const waits = all.filter(({ startedAt }) => startedAt >= editedAt && startedAt < editedAt + SLOW_POST.ms);
  await delivered(waits, DRAIN_MS);
  // CIS may still be working through earlier changes.
  if (runs.some(({ contender, appliance }) => contender.name === 'hubsync' && appliance.pendingFaults().length > 0)) {
    throw new Error('hubsync has not posted the slow tenant');
  }
  return runs.map((run) => figuresOf(run, waits));
}

/** The scenarios of one round run at the same time, as they mostly wait. */
export const ROUNDS = [
  [{ name: 'replace', about: 'one pod is replaced', ...standard(200), measure: replace }],
  [{ name: 'at-once', about: '20 tenants replace a pod at once', ...standard(200), measure: manyAtOnce }, NODE_FAILURE],
  [
    { name: 'steady', about: '30 of 100 tenants keep replacing pods', ...churning, measure: steady },
    {
      name: 'blocked',
      about: "the same, while another tenant's post takes 40 s",
      ...churning,
      appliances: ['never', 'post'],
      measure: blocked,
    },
  ],
  [LARGE_SERVICE],
];

export const UPDATES = ROUNDS.flat();
