// Nodes as members: which ones, and that several tenants can have the same without AS3's node conflict.
import { describe, expect, it } from 'vitest';
import { node } from '../support/builders.ts';
import { settled } from '../support/reports.ts';
import { startShop } from '../support/scene.ts';
import { startStage } from '../support/stage.ts';
import { hubOf, leftByCis, onNodePort, poolOf, serviceOf, SHOP, sliceOf } from '../support/tenants.ts';

const ADDRESSES = ['192.0.2.1', '192.0.2.2'];
const NODES = [
  node('one', { address: ADDRESSES[0], externalAddress: '203.0.113.1', labels: { edge: 'yes' } }),
  node('two', { address: ADDRESSES[1], taints: [{ key: 'busy', effect: 'NoSchedule' }], unschedulable: true }),
  node('down', { address: '192.0.2.3', ready: false }),
];
const PORTS = { shop: 30080, blog: 30081, wiki: 30082 };
const onNodes = (name) => [hubOf(name), serviceOf(name, onNodePort(PORTS[name]))];
const refused = (appliance) => appliance.posts.filter(({ status }) => status !== 200);

it.each([
  [[], ADDRESSES, 30080],
  [['--pool-member-type=nodeport'], ADDRESSES, 30080],
  [['--pool-member-type=cluster'], SHOP, 8080],
  [['--node-label-selector=edge=yes'], [ADDRESSES[0]], 30080],
  [['--use-node-internal=false'], ['203.0.113.1'], 30080],
])('with %j a NodePort Service gives %j', async (args, addresses, port) => {
  const { appliance } = await startShop({ objects: [NODES, onNodes('shop')], flags: args });
  expect(appliance.members(poolOf('shop'))).toMatchObject(addresses.map((address) => ({ address, port })));
});

it('follows pods from node to node under externalTrafficPolicy: Local', async () => {
  const local = serviceOf('shop', { ...onNodePort(30080), type: 'LoadBalancer', externalTrafficPolicy: 'Local' });
  const podOn = (nodeName) => sliceOf('shop', [{ address: SHOP[0], nodeName }]);
  const { apply, addresses, holds } = await startShop({ objects: [NODES, local, podOn('one')] });
  expect(addresses(poolOf('shop'))).toEqual([ADDRESSES[0]]);
  apply(podOn('two'));
  await holds(poolOf('shop'), [ADDRESSES[1]]);
});

it('has one watch of nodes, whether pools hold nodes or pods', async () => {
  const { agent, kube, apply, holds } = await startShop({ objects: [NODES] });
  await agent.until(() => kube.openWatches().includes('/api/v1/nodes'));
  apply(onNodes('shop'));
  await holds(poolOf('shop'), ADDRESSES);
  apply(serviceOf('shop'));
  await holds(poolOf('shop'), SHOP);
  expect(kube.requests.filter(({ path }) => path === '/api/v1/nodes')).toHaveLength(2);
});

describe('under default settings', () => {
  it('several tenants share the nodes, as they come and go', async () => {
    const names = Object.keys(PORTS);
    const { appliance, apply, start, holds } = await startStage({ objects: [NODES, ...names.map(onNodes)] });
    await start();
    for (const name of names) await holds(poolOf(name), ADDRESSES);
    apply(node('down', { address: '192.0.2.3' }), node('one', { address: ADDRESSES[0], ready: false }));
    for (const name of names) await holds(poolOf(name), [ADDRESSES[1], '192.0.2.3']);
    expect(refused(appliance)).toEqual([]);
  });

  async function leftWithPrivateNodes(objects) {
    const stage = await startStage({ objects: [NODES, ...objects] });
    stage.appliance.declare(leftByCis('shop', ADDRESSES, { port: PORTS.shop }));
    const sizes = new Set();
    stage.appliance.onApply(() => sizes.add(stage.addresses(poolOf('shop')).length));
    const before = stage.appliance.members(poolOf('shop'));
    const agent = await stage.start();
    await agent.until(() => stage.appliance.stored('shop').constants?.hubsync);
    return { ...stage, agent, before, sizes };
  }

  it('an adopted tenant keeps its private nodes until a second tenant needs them', async () => {
    const { agent, appliance, apply, holds, before, sizes } = await leftWithPrivateNodes([onNodes('shop')]);
    await settled(agent);
    expect(appliance.members(poolOf('shop'))).toEqual(before);
    apply(onNodes('blog'));
    for (const name of ['blog', 'shop']) await holds(poolOf(name), ADDRESSES);
    expect(sizes).not.toContain(0);
    expect(refused(appliance)).toEqual([]);
  });

  it('a tenant with private nodes is adopted even if a second needs them from the start', async () => {
    const { holds, sizes } = await leftWithPrivateNodes([onNodes('shop'), onNodes('blog')]);
    for (const name of ['blog', 'shop']) await holds(poolOf(name), ADDRESSES);
    expect(sizes).not.toContain(0);
  });
});
