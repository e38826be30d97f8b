// Taking over a device as CIS 2.20.2 leaves it in each mode, and writing to an empty one what CIS would.
import { describe, expect, it } from 'vitest';
import { blockAffinity, node } from '../../support/builders.ts';
import { leftByCis } from '../../support/tenants.ts';
import { call } from '../../unit/sim/support.ts';
import { MINUTE, wait } from '../scene.ts';
import {
  addRoute,
  cisRoute,
  FLANNEL,
  macOf,
  podsOf,
  RECORDS,
  ROUTES,
  SHOP,
  startNetwork,
  worker,
  workers,
} from './world.ts';

const both = (entry) => [1, 2].map(entry);
const cni = (name, more = {}) => ({ ...ROUTES, 'orchestration-cni': name, ...more });
const ovn = (n) => ({
  podCIDR: undefined,
  annotations: {
    'k8s.ovn.org/node-subnets': `{"default":["fd01:${n}::/64","10.244.${n}.0/24"]}`,
    'k8s.ovn.org/node-primary-ifaddr': `{"ipv4":"198.51.100.${n}/24"}`,
    'k8s.ovn.org/host-cidrs': `["198.51.100.${n}/24","203.0.113.${n}/24"]`,
  },
});
const via = (prefix) => both((n) => cisRoute(n, { name: `k8s-node${n}-${prefix}.${n}`, gw: `${prefix}.${n}` }));
const madeUpRecords = both((n) => ({ name: `0a:0a:c0:00:02:0${n}`, endpoint: `192.0.2.${n}%0` }));
const bare = () => ({ annotations: {} });

const MODES = {
  flannel: { flags: ROUTES, routes: both(cisRoute) },
  antrea: { flags: cni('antrea'), routes: both(cisRoute) },
  'shared routes': {
    flags: { ...ROUTES, 'shared-static-routes': 'true' },
    routes: both((n) => cisRoute(n, { partition: 'Common' })),
  },
  'external addresses': {
    flags: { ...ROUTES, 'use-node-internal': 'false' },
    node: (n) => ({ externalAddress: `203.0.113.${n}` }),
    routes: via('203.0.113'),
  },
  cilium: {
    flags: cni('cilium-k8s'),
    node: (n) => ({
      podCIDR: `10.9.${n}.0/24`,
      annotations: { 'io.cilium.network.ipv4-pod-cidr': `10.244.${n}.0/24` },
    }),
    routes: both(cisRoute),
  },
  ovn: { flags: cni('ovn-k8s'), node: ovn, routes: via('198.51.100') },
  'ovn with a node network': {
    flags: cni('ovn-k8s', { 'static-route-node-cidr': '203.0.113.0/24' }),
    node: ovn,
    routes: via('203.0.113'),
  },
  'calico on podCIDR': { flags: cni('calico-k8s'), routes: both(cisRoute) },
  'a flannel tunnel': {
    flags: FLANNEL,
    records: both((n) => ({ name: macOf(n), endpoint: `192.0.2.${n}%0` })),
    arp: both((n) => ({ name: `k8s-10.244.${n}.5`, ipAddress: `10.244.${n}.5`, macAddress: macOf(n) })),
  },
  'a Cilium tunnel': { flags: { 'cilium-name': '/Common/vxlan' }, node: bare, records: madeUpRecords },
  'an OpenShift SDN tunnel': { flags: { 'openshift-sdn-name': 'vxlan' }, node: bare, records: madeUpRecords },
};

function asCisLeavesIt({ routes = [], records = [], arp = [] }) {
  return (appliance) => {
    appliance.declare(leftByCis('shop', SHOP));
    for (const route of routes) addRoute(appliance, route);
    for (const record of records) call(appliance, `POST ${RECORDS}`, record);
    for (const entry of arp) call(appliance, 'POST /mgmt/tm/net/arp', entry);
  };
}

describe.each(Object.entries(MODES))('with %s', (_, mode) => {
  const nodes = workers(2, mode.node);

  it('nothing that CIS left is written to, and a hand-made route survives', async () => {
    const scene = await startNetwork(mode.flags, {
      nodes,
      device: (appliance) => {
        asCisLeavesIt(mode)(appliance);
        const partition = mode.routes?.[0].partition ?? 'k8s';
        addRoute(appliance, { name: 'office', partition, network: '172.16.0.0/16', gw: '192.0.2.1' });
      },
    });
    await wait(30 * MINUTE);
    expect(scene.writes()).toEqual([]);
    expect(scene.routes()).toContain('172.16.0.0/16 192.0.2.1');
    expect([scene.members(), scene.stateOf(), scene.reasons()]).toEqual([SHOP, 'synced', []]);
  });

  it('an empty device gets what CIS would have written, so that rolling back changes nothing', async () => {
    const { appliance, members } = await startNetwork(mode.flags, { nodes });
    const { routes = [], records = [], arp = [] } = mode;
    const under = (home, entries) =>
      Object.fromEntries(entries.map(({ name, partition = home, ...rest }) => [`/${partition}/${name}`, rest]));
    expect(appliance.net.entries()).toEqual({
      routes: under('k8s', routes),
      records: under('Common/vxlan', records),
      arp: under('Common', arp),
    });
    expect(members()).toEqual(SHOP);
    expect(appliance.posts).toHaveLength(1);
  });
});

it('adds the route of an unready node that CIS left out, and takes older routes as they are', async () => {
  const routes = [cisRoute(1, { description: undefined }), cisRoute(2, { description: 'k8s_10.0.0.1:443' })];
  const scene = await startNetwork(ROUTES, {
    nodes: [...workers(2), worker(3, { ready: false })],
    device: asCisLeavesIt({ routes }),
  });
  await wait(30 * MINUTE);
  expect(scene.writes()).toEqual(['POST route']);
  expect(Object.keys(scene.appliance.net.entries().routes)).toContain('/k8s/k8s-node3-192.0.2.3');
});

it("routes each of Calico's blocks, and leaves the routes of podCIDR that CIS wrote", async () => {
  const calico = (n) => ({ annotations: { 'projectcalico.org/IPv4Address': `198.51.100.${n}/24` } });
  const scene = await startNetwork(cni('calico-k8s'), {
    nodes: workers(3, calico),
    objects: [
      blockAffinity('node1', '172.20.0.0/26'),
      blockAffinity('node2', '172.20.0.0/26', { state: 'pending' }),
      blockAffinity('node3', '172.20.0.64/26'),
      podsOf('shop', [{ address: '172.20.0.1', nodeName: 'node1' }]),
    ],
    device: (appliance) => both((n) => addRoute(appliance, cisRoute(n))),
  });
  const second = blockAffinity('node1', '172.20.0.128/26');
  // The second pod has borrowed an address from the block of another node.
  const pods = ['172.20.0.129', '172.20.0.65'];
  scene.put(
    podsOf(
      'shop',
      pods.map((address) => ({ address, nodeName: 'node1' })),
    ),
  );
  await wait(3000);
  expect(scene.members()).toEqual(['172.20.0.65']);
  scene.put(second);
  await wait(3000);
  expect(scene.members()).toEqual(pods);

  scene.api.store.remove('BlockAffinity', undefined, 'node1-172-20-0-0-26');
  await wait(30 * MINUTE);
  expect(Object.keys(scene.appliance.net.entries().routes).sort()).toEqual([
    '/k8s/k8s-node1-172-20-0-128-26',
    '/k8s/k8s-node1-192.0.2.1',
    '/k8s/k8s-node2-192.0.2.2',
    '/k8s/k8s-node3-172-20-0-64-26',
  ]);
  expect(scene.reasons()).toEqual([]);
});

it("keeps the record of the device's own dummy node, which has no address and is never Ready", async () => {
  const dummy = { ...node('bigip', { annotations: worker(9).metadata.annotations }), status: {} };
  const scene = await startNetwork(FLANNEL, { nodes: [...workers(2), dummy] });
  expect(scene.records()).toContain(`${macOf(9)} 192.0.2.9%0`);
  expect(scene.reasons()).toEqual([]);
});

it("works in the default route domain of the entries' partition", async () => {
  const scene = await startNetwork(
    { 'flannel-name': '/net/vxlan', 'default-route-domain': '5' },
    {
      device: (appliance) => {
        appliance.declare({ net: { class: 'Tenant', defaultRouteDomain: 5, app: { class: 'Application' } } });
        appliance.net.addTunnel('/net/vxlan');
      },
    },
  );
  await wait(30 * MINUTE);
  expect(scene.records()).toEqual([1, 2, 3].map((n) => `${macOf(n)} 192.0.2.${n}%5`));
  expect(Object.keys(scene.appliance.net.entries().arp)).toEqual(SHOP.map((pod) => `/net/k8s-${pod}`));
  expect([scene.members(), scene.writes().length]).toEqual([SHOP.map((pod) => `${pod}%5`), 5]);
});
