// `hubsync simulate` serves an appliance that the agent can use with the flags it prints.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from 'undici';
import { expect, it, onTestFinished } from 'vitest';
import { runCli, startAgent } from '../support/agent.ts';
import { startPlain } from '../support/launch.ts';
import { linesOf, settled } from '../support/reports.ts';
import { startShop } from '../support/scene.ts';
import { scratchFolder, startAppliance } from '../support/stage.ts';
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

it('starts with the partitions, tunnels and subnets that it is given, and shows its entries', async () => {
  const certFile = join(scratchFolder(), 'simulator.pem');
  const network = ['--partition=k8s', '--tunnel=/net/vxlan', '--subnet=192.0.2.0/24'];
  const simulator = startPlain(['simulate', LISTEN, ...network, `--cert-file=${certFile}`]);
  onTestFinished(() => simulator.signal('SIGKILL'));
  const [, url] = await until(() => /--bigip-url=(\S+) /.exec(simulator.tail()));
  const client = new Client(url, { connect: { ca: readFileSync(certFile) } });
  onTestFinished(() => client.destroy());
  const headers = { authorization: `Basic ${btoa('admin:admin')}` };
  const send = async (method, path, body) =>
    (await client.request({ method, path, headers, body: JSON.stringify(body) })).body.json();

  const route = { name: 'a', partition: 'k8s', network: '10.244.1.0/24' };
  expect((await send('POST', '/mgmt/tm/net/route', { ...route, gw: '203.0.113.1' })).message).toContain('not directly');
  await send('POST', '/mgmt/tm/net/route', { ...route, gw: '192.0.2.1' });
  await send('POST', '/mgmt/tm/net/fdb/tunnel/~net~vxlan/records', {
    name: '0a:0a:c0:00:02:01',
    endpoint: '192.0.2.1',
  });
  expect(await send('GET', '/sim/net')).toEqual({
    routes: { '/k8s/a': { network: '10.244.1.0/24', gw: '192.0.2.1' } },
    records: { '/net/vxlan/0a:0a:c0:00:02:01': { endpoint: '192.0.2.1' } },
    arp: {},
  });
});

it.each(['--subnet=192.0.2.1', '--tenant-ms=slow', '--as3-version=4', '--listen=8443'])(
  'refuses %s in one line',
  async (flag) => {
    const { code, stderr } = await runCli(['simulate', LISTEN, flag]);
    expect(stderr).toMatch(new RegExp(`^hubsync: ${flag.split('=')[0]} must be .+\n$`));
    expect(code).toBe(2);
  },
);

it('names the flag to change when its port is taken', async () => {
  const { server } = await startAppliance();
  const { code, stderr } = await runCli(['simulate', `--listen=${new URL(server.url).host}`]);
  expect(stderr).toMatch(/^hubsync: --listen .*in use.*\n$/);
  expect(code).toBe(2);
});
