// The agent when nobody takes its log.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { declaration, endpointSlice, hubConfigMap, podAddresses, service, tenant } from '../support/builders.ts';
import { ADMIN, startStage } from '../support/stage.ts';

const BIN = fileURLToPath(new URL('../../dist/hubsync.js', import.meta.url));
// Long names make long lines, so that few changes fill the pipe and its reader's buffer.
const [TENANT, APP, POOL] = ['t', 'a', 'p'].map((letter) => letter.repeat(60));
const CHANGES = 200;

it.for([
  ['is not read', (stdout) => stdout.pause(), false],
  ['is closed', (stdout) => stdout.destroy(), true],
])('syncs, answers probes and stops while standard output %s', async ([, neglect, drops]) => {
  const { argsWith, apply, appliance, holds } = await startStage({
    objects: [
      hubConfigMap('hub', 'shop', declaration(tenant(TENANT, { app: APP, pools: [POOL] }))),
      service('hub', 'web', { tenant: TENANT, app: APP, pool: POOL }),
    ],
  });
  const agent = spawn(process.execPath, [BIN, ...argsWith(['--http-listen-address=127.0.0.1:0'])], { env: ADMIN });
  onTestFinished(() => agent.kill('SIGKILL'));
  let output = '';
  agent.stdout.on('data', (chunk) => (output += chunk));
  await expect.poll(() => output, { timeout: 30_000 }).toContain('"listening"');
  const get = async (path) => (await fetch(`http://127.0.0.1:${/"port":(\d+)/.exec(output)[1]}${path}`)).text();
  neglect(agent.stdout);

  for (let change = 0; change < (drops ? 3 : CHANGES); change++) {
    const addresses = podAddresses(10, 10 * change);
    const applied = new Promise((resolve) => onTestFinished(appliance.onApply(resolve)));
    apply(endpointSlice('hub', 'web', addresses));
    await applied;
    await holds(`/${TENANT}/${APP}/${POOL}`, addresses);
  }
  expect(await get('/healthz')).toBe('ok\n');
  expect(/^hubsync_log_lines_dropped_total [1-9]/m.test(await get('/metrics'))).toBe(drops);
  agent.kill('SIGTERM');
  expect(await once(agent, 'exit')).toEqual([0, null]);
});
