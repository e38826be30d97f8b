// The less usual ways to start the agent: with its output as text, with a mounted Secret, and as two replicas.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startChild } from './child.ts';
import { statusOf } from './reports.ts';
import { ADMIN, scratchFolder } from './stage.ts';

/** Starts the built bin for a test that reads its output as text, with nothing but credentials in its environment. */
export function startPlain(args, nodeArgs = []) {
  const bin = fileURLToPath(new URL('../../dist/hubsync.js', import.meta.url));
  return startChild(process.execPath, [...nodeArgs, bin, ...args], { env: ADMIN });
}

/** A folder with these files, as a mounted Secret has them. */
export function mountSecret(files = { username: 'admin', password: 'admin' }) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/** Starts a leader and then a standby that is ready. `start` takes an agent's flags. */
export async function startReplicas(start, flags = [], leaseNamespace = 'hub') {
  const args = ['--leader-elect', `--leader-elect-namespace=${leaseNamespace}`, ...flags];
  const leader = await start(args);
  await leader.until(async () => (await statusOf(leader)).leader);
  const standby = await start(args);
  await standby.ready();
  return { leader, standby };
}
