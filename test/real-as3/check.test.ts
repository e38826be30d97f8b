// `hubsync check` against real AS3.
import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { runCli } from '../support/agent.ts';
import { startPlain } from '../support/launch.ts';
import { ADMIN } from '../support/stage.ts';
import { until } from '../support/wait.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { startRealAs3 } from './bigip.ts';
import { as3Missing } from './checkout.ts';
import { post, tenant } from './sequences/steps.ts';

describe.skipIf(as3Missing)('hubsync check on real AS3', () => {
  let bigip, args, before;
  const state = async () => ({
    objects: ['auth partition', 'ltm pool', 'ltm node'].map((kind) => [...bigip.device.config.all(kind)]),
    stored: Object.entries((await bigip.call(`GET ${DECLARE}`)).json).filter(([, value]) => value.class === 'Tenant'),
    tokens: bigip.activeTokens(),
  });
  beforeAll(async () => {
    bigip = await startRealAs3();
    args = [
      'check',
      `--bigip-url=${bigip.url}`,
      `--bigip-cert-sha256=${new X509Certificate(bigip.cert).fingerprint256}`,
    ];
    const { line, body } = post({ other: tenant('10.0.0.1') });
    await bigip.call(line, body);
    before = await state();
  });
  afterAll(() => bigip?.stop());

  it('passes, and leaves nothing', async () => {
    const { code, stdout } = await runCli(args, { env: ADMIN });
    expect([code, stdout.match(/^ {2}ok /gm).length], stdout).toEqual([0, 9]);
    expect(await state()).toEqual(before);
  });

  it('leaves nothing after Ctrl-C while its script runs', async ({ onTestFinished }) => {
    const apply = bigip.device.holdScript();
    const child = startPlain(args);
    onTestFinished(() => child.signal('SIGKILL'));
    await until(() => bigip.device.holdsScript);
    const exited = child.signal('SIGINT');
    await until(() => child.tail().includes('Interrupted.'));
    apply();
    expect([await exited, await state()]).toEqual([1, before]);
    expect(child.tail()).toMatch(/ok +clean-up/);
  });
});
