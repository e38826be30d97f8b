// A running agent reports the settings that have no effect, for as long as they have none.
import { describe, expect, it } from 'vitest';
import { declaration, endpointSlice, node, pod, service, tenant } from '../support/builders.ts';
import { withMetadata } from '../support/view.ts';
import { hub, own, PODS, start, wait } from './scene.ts';

const said = (scene) => scene.status().problems.map(({ reason, message }) => `${reason}: ${message}`);
const only = (pattern) => [expect.stringMatching(pattern)];

it('reports a mistyped annotation until it is corrected, and posts nothing for it', async () => {
  const scene = await start();
  scene.put(hub('shop', declaration(tenant('shop')), { annotations: { 'hubsync.io/namespace': 'shop' } }));
  await wait(5000);
  expect(said(scene)).toEqual(only(/^IgnoredSetting: .*did you mean the annotation hubsync.io\/namespaces/));
  scene.put(own('shop'));
  await wait(5000);
  expect([said(scene), scene.posted()]).toEqual([[], []]);
});

it('reports a mistyped label on a Service, which goes on feeding its pool', async () => {
  const scene = await start();
  scene.put(service('shop', 'web', { tenant: 'shop', labels: { 'cis.f5.com/as3-pool-member-prioritygroup': '1' } }));
  await wait(5000);
  expect([said(scene), scene.members()]).toEqual([only(/^IgnoredSetting: on Service shop\/web/), PODS.shop]);
});

it('reports an override of a tenant that nobody declares', async () => {
  const override = hub('patch', { declaration: { shpo: {} } }, { labels: { overrideAS3: 'true' } });
  const scene = await start({ objects: [own('shop'), override] });
  expect(said(scene)).toEqual(only(/override of shpo is ignored.*did you mean shop\?/));
  scene.remove('patch');
  await wait(1000);
  expect(said(scene)).toEqual([]);
});

it('reports the override that --override-as3-declaration names, while it is missing or not labelled as one', async () => {
  const scene = await start({ options: { overrideId: 'hub/patch' } });
  const patch = (labels) => hub('patch', { declaration: { shop: { remark: 'patched' } } }, { labels });
  expect(said(scene)).toEqual(only(/^IgnoredSetting: --override-as3-declaration names this ConfigMap/));
  scene.put(patch({ overrideAS3: 'true' }));
  await wait(5000);
  expect(said(scene)).toEqual([]);
  scene.put(patch({ overrideAS3: 'true', f5type: 'virtual-servers' }));
  await wait(5000);
  expect(said(scene)).toEqual(only(/missing or lacks the labels/));
});

describe('disableMembers', () => {
  const naming = (names) =>
    hub('both', declaration(tenant('shop'), tenant('blog')), { annotations: { 'cis.f5.com/disableMembers': names } });
  const running = (name, deployments) => [
    ...deployments.map((deployment, at) =>
      withMetadata(pod(name, deployment, { address: PODS[name][at], labels: { 'pod-template-hash': 'x' } }), {
        ownerReferences: [{ kind: 'ReplicaSet', name: `${deployment}-x` }],
      }),
    ),
    endpointSlice(
      name,
      'web',
      deployments.map((deployment, at) => ({ address: PODS[name][at], pod: deployment })),
    ),
  ];
  const onNodes = (name) =>
    service(name, 'web', { tenant: name, ports: [{ name: 'http', port: 80, nodePort: 30000 }] });
  const startWith = (names, ...more) =>
    start({
      objects: [naming(names), ...running('shop', ['shop-v1', 'shop-v2']), ...running('blog', ['posts']), ...more],
      options: { memberType: 'auto' },
    });

  it.each([
    ['shop-v1, posts', [], []],
    ['psots', [], only(/^IgnoredSetting: .*names psots.*did you mean posts\?/)],
    ['billing', [], only(/^UnusedSetting: .*names billing.*scaled to zero/)],
    ['shop-v1, posts', [node('n'), onNodes('blog')], only(/no effect on posts behind Service blog\/web/)],
    ['posts', [node('n'), onNodes('blog'), onNodes('shop')], only(/no effect, as every pool holds nodes/)],
  ])('judges "%s" against all the tenants of its ConfigMap', async (names, more, expected) => {
    const scene = await startWith(names, ...more);
    expect(said(scene)).toEqual(expected);
    scene.put(naming(undefined));
    await wait(5000);
    expect(said(scene)).toEqual([]);
  });

  it('does not take a Deployment that is scaled to zero for a slip', async () => {
    const scene = await startWith('shop-v2');
    scene.api.store.remove('Pod', 'shop', 'shop-v2');
    scene.put(...running('shop', ['shop-v1']));
    await wait(5000);
    expect([said(scene), scene.members()]).toEqual([[], [PODS.shop[0]]]);
  });

  it('clears when the Deployment gets a pod', async () => {
    const scene = await startWith('billing');
    scene.put(...running('blog', ['posts', 'billing']));
    await wait(5000);
    expect(said(scene)).toEqual([]);
  });
});
