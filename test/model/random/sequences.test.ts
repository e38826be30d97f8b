// Random edits, pod changes, leader changes and faults on both sides. SEQUENCES and SEED choose a longer or another run.
// The model in this folder shares no code with the agent: it writes manifests, and looks at the simulated devices.
import fc from 'fast-check';
import { it } from 'vitest';
import { expectConvergence } from './convergence.ts';
import { withRun } from './run.ts';
import { anySteps, setups } from './steps.ts';

const SEQUENCES = Number(process.env.SEQUENCES ?? 150);
const SEED = Number(process.env.SEED ?? 1);
const TIME_LIMIT = { timeout: 120_000 + SEQUENCES * 2000 };

it('breaks no safety rule, and converges', TIME_LIMIT, async () => {
  const property = fc.asyncProperty(setups, anySteps, (setup, steps) =>
    withRun(setup, async (run) => {
      for (const step of steps) await run.take(step);
      await expectConvergence(run);
    }),
  );
  await fc.assert(property, { seed: SEED, numRuns: SEQUENCES });
});
