// Accidents to Services, endpoints and nodes that must cost a pool none of its live members.
import { describe, expect, it } from 'vitest';
import { sleep } from '../../src/util/time.ts';
import { condition, declaration, endpointSlice, node, pod, service, tenant } from '../support/builders.ts';
import { createdIn } from '../support/view.ts';
import { hub, MINUTE, own, PODS, start, wait } from './scene.ts';

const [A, B] = PODS.shop;
const OTHERS = ['10.1.9.1'];
const web = (options = {}) => service('shop', 'web', { tenant: 'shop', ...options });
const named = (addresses, more = {}) => addresses.map((address) => ({ address, pod: `pod-${address}`, ...more }));
const podAt = (address, options = {}) => pod('shop', `pod-${address}`, { app: 'web', address, ...options });
const WITH_PODS = [own('shop'), own('blog'), podAt(A), podAt(B), endpointSlice('shop', 'web', named([A, B]))];
const deleteService = ({ api }) => api.store.remove('Service', 'shop', 'web');
const deleteSlice = ({ api }) => api.store.remove('EndpointSlice', 'shop', 'web-0');
const deleteBoth = (scene) => [deleteService, deleteSlice].forEach((each) => each(scene));

describe.each([
  ['its Service', deleteService],
  ['its endpoints', deleteSlice],
  ['both', deleteBoth],
  ["its Service's labels", (scene) => scene.put(service('shop', 'web'))],
])('a pool that loses %s', (_, lose) => {
  it.each([
    ['in its own namespace', {}],
    [
      'anywhere',
      {
        objects: [hub('shop', declaration(tenant('shop')), { labels: {} }), ...WITH_PODS.slice(2)],
        options: { hubMode: true },
      },
    ],
  ])('is not posted if that is back within the delay, looked for %s', async (_, settings) => {
    const scene = await start({ objects: WITH_PODS, ...settings });
    lose(scene);
    await wait(9000);
    expect(scene.reasons()).toEqual(['MembersKept']);
    scene.put(web());
    await wait(500);
    scene.put(endpointSlice('shop', 'web', named([A, B]), { name: 'web-1' }));
    await wait(MINUTE);
    expect([scene.posted(), scene.reasons()]).toEqual([[], []]);
  });

  it('is emptied after the delay', async () => {
    const scene = await start({ objects: WITH_PODS });
    lose(scene);
    await wait(12_500);
    expect(scene.members()).toEqual([]);
  });

  it.each([
    ['is deleted', (scene) => scene.api.store.remove('Pod', 'shop', `pod-${A}`)],
    ['turns unready', (scene) => scene.put(podAt(A, { ready: false }))],
    ['has its address taken', (scene) => scene.put(endpointSlice('blog', 'web', [{ address: A, pod: 'new' }]))],
  ])('still lets go at once of a pod that %s', async (_, kill) => {
    const scene = await start({ objects: WITH_PODS });
    lose(scene);
    await wait(500);
    kill(scene);
    await wait(3500);
    expect(scene.members()).toEqual([B]);
  });
});

describe('a gap', () => {
  it('is bridged across a restart', async () => {
    const scene = await start();
    deleteBoth(scene);
    scene.restart();
    await wait(5000);
    scene.put(web(), endpointSlice('shop', 'web', PODS.shop));
    await wait(MINUTE);
    expect(scene.posted()).toEqual([]);
  });

  it('in one slice of two is bridged, while the other is followed', async () => {
    const scene = await start({ objects: [own('shop'), endpointSlice('shop', 'web', OTHERS, { name: 'more' })] });
    deleteSlice(scene);
    scene.put(endpointSlice('shop', 'web', ['10.1.9.2'], { name: 'more' }));
    await wait(5000);
    expect(scene.members()).toEqual([A, B, '10.1.9.2']);
  });

  it('is bridged without the right to read pods', async () => {
    const scene = await start({ objects: WITH_PODS });
    scene.api.fault = (_, { kind }) => (kind === 'Pod' ? 403 : undefined);
    deleteBoth(scene);
    await wait(9000);
    expect([scene.members(), scene.reasons()]).toEqual([[A, B], ['MembersKept']]);
  });

  it.each([
    ['emptying the slice', (scene) => scene.put(endpointSlice('shop', 'web', []))],
    [
      'a placeholder',
      (scene) => (scene.put(endpointSlice('shop', 'web', [], { name: 'placeholder' })), deleteSlice(scene)),
    ],
  ])('is not a scale to zero by %s', async (_, scaleToZero) => {
    const scene = await start();
    scaleToZero(scene);
    await wait(2500);
    expect(scene.members()).toEqual([]);
  });
});

describe('a relabelled Service', () => {
  it.each([
    ['a pool that is about to be declared', { pool: 'next' }],
    ['a mistyped application', { app: 'ap' }],
    ['a mistyped tenant', { tenant: 'shpo' }],
    ['a priority group that has no slot', { labels: { 'cis.f5.com/as3-pool-member-priorityGroup': '5' } }],
  ])('for %s feeds its old pool, across a restart too', async (_, labels) => {
    const scene = await start();
    scene.put(web(labels));
    await wait(MINUTE);
    scene.restart();
    await wait(MINUTE);
    scene.put(endpointSlice('shop', 'web', [B]));
    await wait(3000);
    expect([scene.members(), scene.posted()]).toEqual([[B], [['shop']]]);
    expect(scene.status().problems).toContainEqual(
      expect.objectContaining({ reason: 'ServiceRelabelled', cause: expect.objectContaining({ name: 'web' }) }),
    );
  });

  it('moves when its new pool is declared', async () => {
    const scene = await start();
    scene.put(web({ pool: 'next' }));
    await wait(MINUTE);
    scene.put(own('shop', { pools: ['pool0', 'next'] }));
    await wait(5000);
    expect([scene.members(), scene.appliance.members('/shop/app/next').length]).toEqual([[], 2]);
  });

  it.each([false, true])('moves when its new tenant exists, with shareNodes %s', async (shareNodes) => {
    const scene = await start({ options: { shareNodes } });
    scene.put(web({ tenant: 'news' }));
    await wait(MINUTE);
    scene.put(hub('news', declaration(tenant('news')), { namespaces: 'shop' }));
    await wait(10_000);
    expect([scene.members(), scene.members('news')]).toEqual([[], [A, B]]);
  });

  it('makes way for a Service that claims the old pool, once that has pods', async () => {
    const scene = await start();
    scene.put(web({ pool: 'next' }), service('shop', 'green', { tenant: 'shop' }));
    await wait(MINUTE);
    expect(scene.members()).toEqual([A, B]);
    scene.put(endpointSlice('shop', 'green', OTHERS));
    await wait(3000);
    expect(scene.members()).toEqual(OTHERS);
  });
});

describe('the Service that feeds a pool', () => {
  const older = createdIn(1960, service('shop', 'older', { tenant: 'shop' }));
  const rivalPods = endpointSlice('shop', 'older', OTHERS);

  it('keeps it from an older one, across a restart too, and both are told', async () => {
    const scene = await start();
    scene.put(older, rivalPods);
    await wait(MINUTE);
    scene.restart();
    await wait(MINUTE);
    expect(scene.posted()).toEqual([]);
    const told = scene.status().problems.map(({ reason, cause }) => `${reason} ${cause.name}`);
    expect(told.sort()).toEqual(['ServiceClash older', 'ServiceClash web']);
  });

  it.each([
    ['without pods', []],
    ['with pods', [rivalPods]],
  ])('keeps it when it is re-created beside a copy %s', async (_, pods) => {
    const scene = await start();
    scene.put(older, ...pods);
    deleteBoth(scene);
    await wait(500);
    scene.put(web(), endpointSlice('shop', 'web', PODS.shop));
    await wait(MINUTE);
    expect(scene.posted()).toEqual([]);
  });

  it('has it back at once after a long absence, if the copy has no pods', async () => {
    const scene = await start();
    scene.put(older);
    deleteBoth(scene);
    await wait(MINUTE);
    scene.put(web(), endpointSlice('shop', 'web', PODS.shop));
    await wait(2500);
    expect(scene.members()).toEqual([A, B]);
  });

  it('loses it for good once it has had no ready pod for the delay while a rival has', async () => {
    const scene = await start();
    scene.put(older, rivalPods, endpointSlice('shop', 'web', []));
    await wait(9000);
    expect(scene.members()).toEqual([]);
    await wait(4000);
    scene.put(endpointSlice('shop', 'web', PODS.shop));
    await wait(MINUTE);
    expect(scene.members()).toEqual(OTHERS);
  });

  describe('while the watch of endpoints takes 20 s to reconnect', () => {
    const loseLabels = (scene) => scene.put(service('shop', 'web'));
    const mislabel = (scene) => scene.put(web({ app: 'ap' }));
    async function interrupted() {
      const scene = await start();
      scene.put(older, rivalPods);
      await wait(1000);
      const stream = scene.api.stream.bind(scene.api);
      scene.api.stream = async (request) => {
        if (request.verb === 'list' && request.path.includes('endpointslices')) await sleep(20_000);
        return stream(request);
      };
      scene.api.cutWatches();
      return scene;
    }

    it.each([
      ['a mistyped label', mislabel],
      ['the loss of its labels', loseLabels],
    ])('keeps it after %s from a rival whose last pod has gone meanwhile', async (_, slip) => {
      const scene = await interrupted();
      scene.put(endpointSlice('shop', 'older', []));
      slip(scene);
      await wait(15_000);
      scene.put(web());
      await wait(MINUTE);
      expect([scene.members(), scene.posted()]).toEqual([[A, B], []]);
    });

    it('loses it as soon as that watch shows that the rival still has pods', async () => {
      const scene = await interrupted();
      mislabel(scene);
      await wait(19_000);
      expect(scene.members()).toEqual([A, B]);
      await wait(5000);
      expect(scene.members()).toEqual(OTHERS);
    });
  });
});

describe('when nodes stop reporting', () => {
  const NODES = ['192.0.2.1', '192.0.2.2', '192.0.2.3', '192.0.2.4'];
  const NEVER_READY = '10.1.0.9';
  const nodeAt = (index, status = 'True') => {
    const manifest = node(`n${index}`, { address: NODES[index] });
    manifest.status.conditions[0].status = status;
    return manifest;
  };
  /** As the node controller leaves a pod: not Ready, whatever its containers were. */
  const overruled = (address) => {
    const manifest = podAt(address);
    manifest.status.conditions = [condition('ContainersReady', true), condition('Ready', false)];
    return manifest;
  };
  /** A runs on n0, B on n1, and a pod that has never been ready on n2. */
  const slice = (unready = []) =>
    endpointSlice(
      'shop',
      'web',
      [A, B, NEVER_READY].map((address, index) => ({
        ...named([address])[0],
        nodeName: `n${index}`,
        ready: address !== NEVER_READY && !unready.includes(address),
      })),
    );
  const viaNodes = service('blog', 'web', { tenant: 'blog', ports: [{ name: 'http', port: 80, nodePort: 30080 }] });

  async function startCluster(settings = {}) {
    const objects = [
      ...WITH_PODS,
      podAt(NEVER_READY, { ready: false }),
      slice(),
      viaNodes,
      ...NODES.map((_, at) => nodeAt(at)),
    ];
    const scene = await start({ objects, ...settings });
    return {
      ...scene,
      both: () => [scene.members('shop'), scene.members('blog')],
      async silence(...indexes) {
        const pods = [A, B].filter((_, index) => indexes.includes(index));
        scene.put(...indexes.map((index) => nodeAt(index, 'Unknown')), ...pods.map(overruled), slice(pods));
        await wait(5000);
      },
    };
  }

  it('all at once, they and their pods stay, across a restart and through the recovery', async () => {
    const scene = await startCluster();
    await scene.silence(0, 1, 2, 3);
    scene.restart();
    await wait(10 * MINUTE);
    expect(scene.reasons()).toEqual(['NodesUnknown', 'NodesUnknown']);
    // Kubelets report on their nodes first, and on their pods a little later.
    scene.put(...NODES.map((_, index) => nodeAt(index)));
    await wait(15_000);
    scene.put(podAt(A), podAt(B), slice());
    await wait(5 * MINUTE);
    expect([scene.posted(), scene.reasons()]).toEqual([[], []]);
  });

  it('half of them leave, and come back when more follow', async () => {
    const scene = await startCluster();
    await scene.silence(0, 1);
    expect(scene.both()).toEqual([[], NODES.slice(2)]);
    await scene.silence(0, 1, 2);
    expect(scene.both()).toEqual([[A, B], NODES]);
  });

  it.each([
    ['its node is deleted', (scene) => scene.api.store.remove('Node', '', 'n0'), NODES.slice(1)],
    ['its node reports a fault', (scene) => scene.put(nodeAt(0, 'False')), NODES.slice(1)],
    [
      'its address is reused',
      (scene) => scene.put(endpointSlice('shop', 'other', [{ address: A, pod: 'new' }])),
      NODES,
    ],
  ])('a pod still leaves when %s', async (_, evidence, nodes) => {
    const scene = await startCluster();
    await scene.silence(0, 1, 2, 3);
    evidence(scene);
    await wait(5000);
    expect(scene.both()).toEqual([[B], nodes]);
  });

  it('the count is of all nodes, whichever are selected', async () => {
    const scene = await startCluster({ options: { nodeSelector: 'role=edge' } });
    await scene.silence(0, 1, 2);
    expect(scene.members()).toEqual([A, B]);
  });

  it('pods leave as ever without the right to read nodes, and that is no problem', async () => {
    const scene = await startCluster({ options: { memberType: 'cluster' } });
    scene.api.fault = (_, { kind }) => (kind === 'Node' ? 403 : undefined);
    scene.restart();
    await wait(1000);
    await scene.silence(0, 2, 3);
    expect([scene.members(), scene.reasons(), scene.status().watches.nodes]).toEqual([[B], [], undefined]);
  });
});
