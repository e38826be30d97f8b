// One tenant's trouble is its own: random pod changes, while some tenants fail, hang or are slow and all else works.
import fc from 'fast-check';
import { it } from 'vitest';
import { RUNS, TIME_LIMIT } from './length.ts';
import { withRun } from './run.ts';
import { HEALTHY, setups, tenantTroubleSteps } from './steps.ts';
import { Waits } from './waits.ts';

async function play(run, { costs }, steps) {
  const waits = run.devices.map((device) => new Waits(device, costs, run.violate));
  const troubled = new Set();
  const pass = async (ms) => {
    await run.advance(ms);
    for (const each of waits) each.check();
    await run.advance(0);
  };
  for (const step of steps) {
    if (step.type === 'trouble') {
      // A tenant keeps its first trouble, so that what an agent has learnt of it stays true.
      if (troubled.has(step.tenant)) continue;
      troubled.add(step.tenant);
      waits[step.on % waits.length].troubled(step);
      await run.take({ ...step, thenMs: 0 });
    } else {
      const { tenant, pool, host, state } = step;
      // No address moves between pools, since a tenant in trouble could rightly keep its node from another.
      const address = `10.${pool === 'web' ? 4 : 5}.${tenant.slice(1)}.${host}`;
      await run.take({ type: 'place', address, pod: state && { tenant, pool, state }, thenMs: 0 });
      if (HEALTHY.includes(tenant)) for (const each of waits) each.changed({ address, tenant, pool, state });
    }
    await pass(step.thenMs);
  }
  while (!waits.every(({ settled }) => settled)) await pass(10_000);
}

it('keeps no healthy tenant waiting for long', TIME_LIMIT, async () => {
  const property = fc.asyncProperty(setups, tenantTroubleSteps, (setup, steps) =>
    withRun({ ...setup, established: true }, (run) => play(run, setup, steps)),
  );
  await fc.assert(property, RUNS);
});
