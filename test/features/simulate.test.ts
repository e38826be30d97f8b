// `hubsync simulate` serves an appliance that the agent can use with the flags it prints.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from 'undici';
import { expect, it, onTestFinished } from 'vitest';
import { runCli, startAgent } from '../support/agent.ts';
import { startPlain } from '../support/launch.ts';
import { linesOf, settled } from '../support/reports.ts';
import { startShop } from '../support/scene.ts';
import { startAppliance } from '../support/stage.ts';
import { poolOf, SHOP } from '../support/tenants.ts';
import { until } from '../support/wait.ts';

const LISTEN = '--listen=127.0.0.1:0';

it('takes posts from an agent started with the printed flags, shows its pools, and stops on SIGTERM', async () => {
  const { kubeconfig, folder } = await startShop({ idle: true });
  const certFile = join(folder, 'simulator.pem');
  const login = ['--username=me', '--password=mine'];
  const simulator = startPlain(['simulate', LISTEN, ...login, '--request-ms=200', `--cert-file=${certFile}`]);
  onTestFinished(() => simulator.signal('SIGKILL'));
  const [flags, url] = await until(() => /--bigip-url=(\S+) --bigip-cert-sha256=\w{64}/.exec(simulator.tail()));

  const env = { BIGIP_USERNAME: 'me', BIGIP_PASSWORD: 'mine' };
  const agent = await startAgent([`--kubeconfig=${kubeconfig}`, '--namespace=hub', ...flags.split(' ')], { env });
  onTestFinished(() => agent.kill());
  await settled(agent);
  expect((await until(() => linesOf(agent, 'posted')[0])).ms).toBeGreaterThan(190);
  await until(() => simulator.tail().includes('tenant shop changed'));

  const client = new Client(url, { connect: { ca: readFileSync(certFile) } });
  onTestFinished(() => client.destroy());
  const headers = { authorization: `Basic ${btoa('me:mine')}` };
  const pools = await (await client.request({ method: 'GET', path: '/sim/pools', headers })).body.json();
  expect(pools[poolOf('shop')].map(({ address }) => address)).toEqual(SHOP);
  expect(await simulator.signal('SIGTERM')).toBe(0);
});

it.each(['--tenant-ms=slow', '--as3-version=4', '--listen=8443'])('refuses %s in one line', async (flag) => {
  const { code, stderr } = await runCli(['simulate', LISTEN, flag]);
  expect(stderr).toMatch(new RegExp(`^hubsync: ${flag.split('=')[0]} must be .+\n$`));
  expect(code).toBe(2);
});

it('names the flag to change when its port is taken', async () => {
  const { server } = await startAppliance();
  const { code, stderr } = await runCli(['simulate', `--listen=${new URL(server.url).host}`]);
  expect(stderr).toMatch(/^hubsync: --listen .*in use.*\n$/);
  expect(code).toBe(2);
});
