// The entrants of a scenario on the modelled appliance: hubsync in both modes and CIS, each with a simulator of its own.
import { setTimeout as sleep } from 'node:timers/promises';
import { watchProcessors } from '../proc.ts';
import { withRun } from '../run.ts';

const COSTS = { requestMs: 1000, tenantMs: 1000, saveMs: 2000, restMs: 20 };
const MODES = ['direct', 'as3'];
/** The sweep that follows a start reads one tenant a second. */
const QUIET = { forMs: 1200, withinMs: 30_000 };
/** The prober follows one process, and here there are several. */
const NO_PROBER = { follow() {} };

/** CIS makes no plain calls once it has started, so it runs on the first kind of appliance only. */
function entrantsOf({ hubsync, peer }, { appliances, args = [], peerArgs = [], withoutPeer }) {
  const ours = appliances.flatMap((restBusy) =>
    MODES.map((name) => ({ name, restBusy, contender: hubsync, args: [`--member-updates=${name}`, ...args] })),
  );
  if (!peer || withoutPeer) return ours;
  return [...ours, { name: 'CIS', restBusy: appliances[0], contender: peer, args: [...args, ...peerArgs] }];
}

/** Starts them all, and gives their runs to `work`. */
function withRuns(bench, fleet, [first, ...others], work) {
  if (!first) return work([]);
  return withRun(bench, fleet, first, (run) => withRuns(bench, fleet, others, (runs) => work([run, ...runs])));
}

/** hubsync sizes its posts by what earlier ones took, so it is restarted to forget that they were free. */
async function beginCosts(run, restBusy) {
  const restarts = run.contender.name === 'hubsync';
  await run.settle();
  if (restarts) await run.stop();
  Object.assign(run.appliance.options, COSTS, { restBusy });
  if (restarts) run.start();
  await run.settle();
}

async function untilQuiet(run) {
  const deadline = performance.now() + QUIET.withinMs;
  let lastAt = performance.now();
  const stop = run.onRequest(({ arrivedAt }) => (lastAt = arrivedAt));
  while (performance.now() < Math.min(lastAt + QUIET.forMs, deadline)) await sleep(100);
  stop();
  await run.settle();
}

/**
 * A scenario has these steps:
 * - `seed(fleet, kinds)` fills the cluster.
 * - `filled(run)` waits for the first deployment, which costs nothing.
 * - `warmUp(runs)` makes a change, as a program that has been running knows how slow its appliance is.
 * - `measure(runs)` resolves to the figures of each run.
 *
 * Measuring waits for the end of hubsync's first sweep, unless it may begin `duringSweep`.
 * The entrants run side by side, unless the scenario keeps them `apart`. `ready` resolves when measuring may begin.
 */
export async function measureUpdates(bench, fleet, scenario, ready) {
  const entrants = entrantsOf(bench, scenario);
  await scenario.seed(fleet, [...new Set(entrants.map(({ contender }) => contender.kind))]);
  for (const heat of scenario.apart ? entrants.map((entrant) => [entrant]) : [entrants]) {
    await withRuns({ ...bench, prober: NO_PROBER }, fleet, heat, async (runs) => {
      await Promise.all(runs.map(scenario.filled));
      await Promise.all(runs.map((run, at) => beginCosts(run, heat[at].restBusy)));
      await scenario.warmUp(runs);
      await Promise.all(runs.map((run) => (scenario.duringSweep ? run.settle() : untilQuiet(run))));
      await ready();
      const busyShare = watchProcessors();
      const figures = await scenario.measure(runs);
      bench.results.processorUse.push([scenario.name, busyShare()]);
      for (const [at, { name, restBusy }] of heat.entries()) {
        bench.results.updates.set(`${scenario.name} ${restBusy} ${name}`, figures[at]);
      }
    });
  }
}
