// Runs the chosen scenarios in the order that needs the least seeding: one cluster grows through all the sizes.
import { startFleet } from './fleet.ts';
import { withRun } from './run.ts';
import { timed } from './sampling.ts';
import { measureUpdates } from './updates/field.ts';
import { ROUNDS } from './updates/scenarios.ts';

/** Beyond this CIS would take most of an hour. */
const PEER_MAX_POOLS = 2000;

/** A step that fails is reported, and the others still run. Progress goes to standard error. */
async function step(bench, scenario, detail, work) {
  const label = `${scenario}, ${detail}`;
  const ms = await timed(() =>
    work().catch((error) => {
      console.error(error);
      bench.results.failures.push([label, error.message.split('\n')[0]]);
    }),
  );
  bench.results.noteProbe(scenario, bench.prober.takeSlowestMs());
  console.error(`${label}: ${(ms / 1000).toFixed(1)} s`);
}

async function inNewCluster(work) {
  const fleet = await startFleet();
  try {
    return await work(fleet);
  } finally {
    await fleet.cluster.stop();
  }
}

function compare(bench, fleet, contender, scenarios) {
  const detail = `${fleet.pools} pools, ${contender.name}`;
  return withRun(bench, fleet, { contender }, async (run) => {
    let firstStartMs;
    await step(bench, 'start', detail, async () => (firstStartMs = await run.filled()));
    for (const { name, measure } of firstStartMs === undefined ? [] : scenarios) {
      await step(bench, name, detail, async () => {
        await run.settle();
        const figures = await measure(run, { firstStartMs, prober: bench.prober });
        bench.results.comparisons.set(`${name} ${fleet.pools} ${contender.name}`, figures);
      });
    }
  });
}

function measureShape(bench, { shape, size }, inFleet) {
  const { shapes } = bench.results;
  return step(bench, shape.name, `${size} ${shape.unit}`, async () => {
    const figures = await inFleet((fleet) => shape.measure(bench, fleet, size));
    shapes.set(shape, (shapes.get(shape) ?? new Map()).set(size, figures));
  });
}

/** The scenarios of a round overlap, each in a cluster of its own. None is measured while another is being set up. */
async function runRound(bench, scenarios) {
  const arrivals = [];
  const allReady = Promise.all(scenarios.map(() => new Promise((resolve) => arrivals.push(resolve))));
  const runs = scenarios.map(async (scenario, at) => {
    const ready = () => (arrivals[at](), allReady);
    await step(bench, scenario.name, `${scenario.sizes[0]} ${scenario.unit ?? 'pools'}`, () =>
      inNewCluster((fleet) => measureUpdates(bench, fleet, scenario, ready)),
    );
    // One that has failed must not hold up the others.
    arrivals[at]();
  });
  await Promise.all(runs);
}

/** A shape with `pools` runs in the shared cluster when that has grown to `pools(size)`; any other in an empty one. */
export async function runScenarios(bench, { comparisons, updates, shapes, soak }) {
  const wanted = (size) => bench.options.sizes.length === 0 || bench.options.sizes.includes(size);
  const jobs = shapes.flatMap((shape) =>
    shape.sizes.filter(wanted).map((size) => ({ shape, size, pools: shape.pools?.(size) })),
  );
  const compared = comparisons.flatMap(({ sizes }) => sizes.filter(wanted));
  const sizes = [...new Set([...compared, ...jobs.flatMap(({ pools }) => pools ?? [])])].sort((a, b) => a - b);

  const shared = async (fleet) => {
    for (const pools of sizes) {
      const contenders = [bench.hubsync, ...(bench.peer && pools <= PEER_MAX_POOLS ? [bench.peer] : [])];
      const kinds = contenders.map(({ kind }) => kind);
      await step(bench, 'seed', `${pools} pools`, () => fleet.growTo(pools, kinds));
      const due = comparisons.filter((scenario) => scenario.sizes.includes(pools) && wanted(pools));
      for (const contender of due.length > 0 ? contenders : []) await compare(bench, fleet, contender, due);
      for (const job of jobs) if (job.pools === pools) await measureShape(bench, job, (work) => work(fleet));
    }
  };

  if (sizes.length > 0) await inNewCluster(shared);
  const isDue = (scenario) => updates.includes(scenario) && wanted(scenario.sizes[0]);
  for (const round of ROUNDS) await runRound(bench, round.filter(isDue));
  for (const job of jobs) if (!job.pools) await measureShape(bench, job, inNewCluster);
  if (soak)
    await step(bench, soak.name, `${bench.options.minutes} minutes`, () =>
      inNewCluster((fleet) => soak.measure(bench, fleet)),
    );
}
