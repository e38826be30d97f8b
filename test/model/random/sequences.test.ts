// Random edits, pod changes, leader changes and faults on both sides.
// The model in this folder shares no code with the agent: it writes manifests, and looks at the simulated devices.
import fc from 'fast-check';
import { it } from 'vitest';
import { expectConvergence } from './convergence.ts';
import { RUNS, TIME_LIMIT } from './length.ts';
import { withRun } from './run.ts';
import { anySteps, setups } from './steps.ts';

it('breaks no safety rule, and converges', TIME_LIMIT, async () => {
  const property = fc.asyncProperty(setups, anySteps, (setup, steps) =>
    withRun(setup, async (run) => {
      for (const step of steps) await run.take(step);
      await expectConvergence(run);
    }),
  );
  await fc.assert(property, RUNS);
});
