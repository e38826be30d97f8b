// Routes and tunnels through the built program: CIS's example deployments, and what each command shows.
import { describe, expect } from 'vitest';
import { runCli } from '../support/agent.ts';
import { blockAffinity, declaration, endpoints, node, tenant } from '../support/builders.ts';
import { linesOf, metric, settled, statusOf } from '../support/reports.ts';
import { it } from '../support/scene.ts';
import { ADMIN } from '../support/stage.ts';
import { hubOf, poolOf, serviceOf, team } from '../support/tenants.ts';
import { call } from '../unit/sim/support.ts';

const MAC = 'aa:bb:cc:00:00:01';
const POD = { address: '10.244.1.5', nodeName: 'node1' };
const worker = (n, annotations) =>
  node(`node${n}`, { address: `192.0.2.${n}`, podCIDR: `10.244.${n}.0/24`, annotations });
const FLANNEL_NODE = worker(1, {
  'flannel.alpha.coreos.com/backend-data': `{"VtepMAC":"${MAC}"}`,
  'flannel.alpha.coreos.com/public-ip': '192.0.2.1',
});
const ROUTES = ['--static-routing-mode', '--bigip-partition=k8s'];

// The arguments in CIS's guides to user-defined and override ConfigMaps. The stage adds --bigip-url and a kubeconfig.
const EXAMPLE = `--bigip-username=admin --bigip-password=admin --bigip-partition=AS3 --namespace=default
  --pool-member-type=cluster --flannel-name=fl-vxlan --log-level=INFO --insecure=true`.split(/\s+/);

it.for([
  ['user-defined', EXAMPLE],
  ['override', [...EXAMPLE, '--override-as3-declaration=default/override']],
])("CIS's example deployment for %s ConfigMaps starts and serves", async ([, args], { play }) => {
  const objects = [
    hubOf('k8s', declaration(tenant('k8s')), { hub: 'default', namespaces: undefined }),
    serviceOf('k8s', { namespace: 'default' }),
    endpoints('default', 'k8s', [POD]),
    hubOf(
      'override',
      { declaration: { k8s: { remark: 'overridden' } } },
      { hub: 'default', namespaces: undefined, labels: { as3: undefined, overrideAS3: 'true' } },
    ),
    FLANNEL_NODE,
  ];
  const { appliance, start, holds } = await play({ objects, idle: true });
  appliance.net.addTunnel('/Common/fl-vxlan');
  const agent = await start([...args, '--endpoint-source=endpoints'], {});
  await holds(poolOf('k8s'), [POD.address]);
  expect(appliance.net.entries()).toEqual({
    routes: {},
    records: { [`/Common/fl-vxlan/${MAC}`]: { endpoint: '192.0.2.1%0' } },
    arp: { '/Common/k8s-10.244.1.5': { ipAddress: POD.address, macAddress: MAC } },
  });
  await settled(agent);
  expect((await statusOf(agent)).problems).toEqual([]);
});

it('diff shows the routes that the agent then writes, counts, logs and saves', async ({ play }) => {
  const scene = await play({ objects: [team('shop', [POD]), worker(1), worker(2)], idle: true });
  const { appliance, server, argsWith } = scene;
  const host = new URL(server.url).host;
  const diff = (...flags) => runCli(['diff', ...argsWith([...ROUTES, ...flags])], { env: ADMIN });
  expect((await diff()).stderr).toContain('the device has no partition k8s');
  expect((await diff()).code).toBe(2);

  appliance.addHandMade('k8s', {});
  for (const [name, network] of Object.entries({ 'k8s-a': '10.244.2.0/24', 'k8s-b': '10.9.0.0/24' })) {
    await call(appliance, 'POST /mgmt/tm/net/route', { name, partition: 'k8s', network, gw: '192.0.2.1' });
  }
  const before = appliance.snapshot();
  const { stdout, code } = await diff();
  expect(stdout).toContain(`network partition k8s on ${host}
+ route 10.244.1.0/24 via 192.0.2.1
~ route 10.244.2.0/24 via 192.0.2.2, from 192.0.2.1
- route 10.9.0.0/24 via 192.0.2.1
`);
  expect(stdout).toContain('10.244.1.5');
  expect([code, appliance.snapshot()]).toEqual([1, before]);
  expect(JSON.parse((await diff('--output=json')).stdout).networks[0].changes).toHaveLength(3);

  await call(appliance, 'DELETE /mgmt/tm/net/route/~k8s~k8s-b');
  const agent = await scene.run([...ROUTES, '--static-route-node-cidr=192.0.2.0/24']);
  await settled(agent);
  expect(appliance.net.entries().routes['/k8s/k8s-node1-192.0.2.1'].description).toBe(`k8s_${host}`);
  expect(linesOf(agent, 'these flags of CIS have no effect')[0].flags).toEqual(['--static-route-node-cidr']);
  expect(await metric(agent, 'network_entries', { kind: 'route', state: 'synced' })).toBe(2);
  expect(await metric(agent, 'network_writes_total', { kind: 'route', outcome: 'done' })).toBe(2);
  expect(linesOf(agent, 'network entry written')).toHaveLength(2);
  const status = await runCli(['status', `--url=${agent.url}`]);
  expect(status.stdout).toMatch(/partition k8s +route +2 +0/);
  expect(await diff()).toMatchObject({ code: 0, stdout: '' });

  scene.apply(worker(3));
  await agent.until(() => linesOf(agent, 'network entry written').length === 3);
  await agent.stop();
  appliance.reboot();
  expect(Object.keys(appliance.net.entries().routes)).toHaveLength(3);
});

describe('render', () => {
  const render = async (flags, ...manifests) => {
    const input = JSON.stringify({ kind: 'List', items: [...team('shop', [POD]), ...manifests] });
    const { stdout, ...rest } = await runCli(['render', '-', ...flags], { input });
    const [request, { network }] = JSON.parse(`[${stdout.replace(/^\}\n\{/gm, '},{')}]`);
    return { ...rest, network, members: request.declaration.shop.app.pool0.members[0].serverAddresses };
  };

  it("prints the entries for the files' nodes, blocks and pods", async () => {
    expect(await render(['--flannel-name=vxlan'], FLANNEL_NODE)).toEqual({
      code: 0,
      stderr: '',
      members: [POD.address],
      network: [
        { kind: 'arp', name: 'k8s-10.244.1.5', key: POD.address, value: MAC },
        { kind: 'fdb', name: MAC, key: MAC, value: '192.0.2.1' },
      ],
    });
    const calico = [
      worker(1, { 'projectcalico.org/IPv4Address': '192.0.2.9/24' }),
      blockAffinity('node1', '10.244.1.0/26'),
    ];
    expect((await render([...ROUTES, '--orchestration-cni=calico-k8s'], ...calico)).network).toEqual([
      { kind: 'route', name: 'k8s-node1-10-244-1-0-26', key: '10.244.1.0/26', value: '192.0.2.9' },
    ]);
  });

  it('passes files without nodes, and fails a node that cannot be resolved', async () => {
    expect(await render(ROUTES)).toEqual({ code: 0, stderr: '', network: [], members: [POD.address] });
    const { code, stderr } = await render(['--flannel-name=vxlan'], worker(1));
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^NetworkSkipped: node node1 is skipped/)]);
  });
});
