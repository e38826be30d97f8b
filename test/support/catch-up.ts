// Brings on an agent's catch-up posts, which are due a minute after a direct update, without waiting for that.
import { linesOf, tenantsIn } from './reports.ts';
import { ADMIN } from './stage.ts';

/** The verifying reads wake the agent, so that it sees a skip soon. */
export const WAKE_OFTEN = '--verify-interval=0.25';
export const DIRECT = ['--member-updates=direct', WAKE_OFTEN];

/** The environment of an agent whose clock can skip, by a little more than half the time until a catch-up. */
export const SKIPPING = {
  ...ADMIN,
  CLOCK_SKIP_MS: '35000',
  NODE_OPTIONS: `--import=${new URL('./clock-skip.js', import.meta.url)}`,
};

export async function skipClock(agent) {
  const skips = () => linesOf(agent, 'clock skipped').length;
  const before = skips();
  process.kill(agent.pid, 'SIGUSR2');
  await agent.until(() => skips() > before);
}

const behindIn = async (agent) => (await tenantsIn(agent)).flatMap((each) => (each.awaitsCatchUp ? each.tenant : []));

/** Waits until exactly these tenants await a catch-up, and the device has all that is wanted. */
export function awaitCatchUp(agent, ...names) {
  const holds = async () =>
    String((await behindIn(agent)).sort()) === String([...names].sort()) &&
    (await tenantsIn(agent)).every(({ delivered }) => delivered);
  return agent.until(holds, { label: `[${names.join(', ')}] to await a catch-up` });
}

/** Waits until these tenants, and no others, await a catch-up, and then until it has been made. */
export async function catchUp(agent, ...names) {
  await awaitCatchUp(agent, ...names);
  await skipClock(agent);
  await skipClock(agent);
  await awaitCatchUp(agent);
}
