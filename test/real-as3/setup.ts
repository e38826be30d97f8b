// This suite's global set-up: says so if real AS3 is left out, and otherwise checks the checkout once for all files.
import { ensurePrograms } from '../support/programs.ts';
import { as3Missing, checkout } from './checkout.ts';

export function setup(project) {
  if (as3Missing) {
    console.warn(
      'Skipping the tests on real AS3. To run them, set AS3_DIR to a checkout of AS3: see docs/real-as3.md.',
    );
    return;
  }
  checkout();
  if (!project.vitest.state.getPaths().some((path) => path.endsWith('/test/real-as3/agent.test.ts'))) return;
  try {
    ensurePrograms();
  } catch (error) {
    if (process.env.CI === 'true') throw error;
    console.warn(`Skipping the agent's tests on real AS3. ${error.message}`);
  }
}
