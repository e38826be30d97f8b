// Unknown is not empty: whatever the API server does, no member or tenant is removed, and recovery needs no restart.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { declaration, endpointSlice, hubConfigMap, tenant } from '../support/builders.ts';
import { it } from '../support/scene.ts';
import { backend, hubOf, pods, poolOf, tenantWith } from '../support/tenants.ts';

const answering = (reply, matches = () => true) => {
  return ({ kube }) => {
    kube.intercept = ({ path }) => (matches(path) ? reply : undefined);
    kube.cutWatches();
    return () => (kube.intercept = undefined);
  };
};
const crash = async ({ kube }) => {
  await kube.close();
  return () => kube.listen();
};
const CUT_LINE = '{"type":"DELETED","object":{"metadata":{"namespace":"hub","name":"shop"';

const OUTAGES = [
  ['a crash', crash, 'ApiServerUnavailable'],
  ['reset connections', answering('reset'), 'ApiServerUnavailable'],
  ['401', answering({ status: 401 }), 'ApiServerUnavailable'],
  ['403', answering({ status: 403 }), 'Forbidden'],
  ['404', answering({ status: 404 }), 'ApiServerUnavailable'],
  ['410', answering({ status: 410 }), 'ApiServerUnavailable'],
  ['429', answering({ status: 429, headers: { 'retry-after': '1' } }), 'ApiServerUnavailable'],
  ['500', answering({ status: 500 }), 'ApiServerUnavailable'],
  [
    "a proxy's page with status 200",
    answering({ status: 200, body: '<html>Sign in</html>\n' }),
    'ApiServerUnavailable',
  ],
  ['replies cut in the middle of a line', answering({ status: 200, body: CUT_LINE }), 'ApiServerUnavailable'],
];

it.for(OUTAGES)(
  'removes nothing during %s, even across a restart, and catches up',
  async ([, begin, reason], { play }) => {
    const scene = await play({ tenants: ['shop', 'blog'], flags: ['--owner-id=east', '--delete-delay=0'] });
    const posted = scene.record();
    const end = await begin(scene);
    await scene.problem(reason);
    await scene.restart();
    await scene.problem(reason);
    expect((await scene.agent.get('/readyz')).status).toBe(503);
    expect(posted()).toEqual([]);

    scene.scale('shop', 2);
    await end();
    await scene.has('shop', 2);
    await scene.untroubled();
    await scene.settle();
    expect(posted()).toEqual([['shop']]);
  },
);

it('learns what it missed from a new list when the server has forgotten it', async ({ play }) => {
  const scene = await play({ tenants: ['shop', 'blog', 'wiki'] });
  const posted = scene.record();
  const end = await crash(scene);
  scene.scale('shop', 2);
  scene.removeConfigMap('wiki');
  scene.kube.compact();
  await end();
  await scene.has('shop', 2);
  await scene.gone('wiki');
  expect(posted().flat().sort()).toEqual(['shop', 'wiki']);
});

it('picks up a rotated token', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  const config = JSON.parse(readFileSync(scene.kubeconfig, 'utf8'));
  for (const [index, token] of ['first', 'second'].entries()) {
    config.users[0].user.token = scene.kube.token = token;
    writeFileSync(scene.kubeconfig, JSON.stringify(config));
    scene.kube.cutWatches();
    await scene.follows('shop', 2 + index);
  }
});

it.for([
  ['is forbidden', { status: 403 }, ''],
  ['has forbidden endpoints', { status: 403 }, 'endpointslices'],
  ['never answers', 'hang', ''],
])('holds only the tenants that refer to a namespace that %s', async ([, reply, resource], { play }) => {
  const template = (remark) => hubOf('shop', declaration(tenantWith('shop', {}, { remark })), { namespaces: 'sales' });
  const scene = await play({ tenants: ['blog'], objects: [template('first'), backend('shop', pods('shop'), 'sales')] });
  await scene.has('shop');
  const posted = scene.record();
  const end = answering(reply, (path) => path.includes(`/sales/${resource}`))(scene);
  await scene.restart(() => scene.apply(template('second')));
  if (reply !== 'hang') expect((await scene.problem('Forbidden', 'shop')).message).toContain('namespace sales');
  await scene.follows('blog', 2);
  await scene.agent.ready();
  await scene.settle();
  expect(posted()).toEqual([['blog']]);

  end();
  // A request that hangs would be given over a minute.
  await scene.kube.close();
  await scene.kube.listen();
  await scene.until(() => scene.appliance.stored('shop').remark === 'second', { timeoutMs: 60_000 });
  expect(scene.addresses(poolOf('shop'))).toEqual(pods('shop'));
});

it('keeps following pods in the old namespace when an edit names a forbidden one', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  answering({ status: 403 }, (path) => path.includes('/sales/'))(scene);
  scene.apply(hubOf('shop', undefined, { namespaces: 'sales' }));
  await scene.problem('Forbidden', 'shop');
  await scene.follows('shop', 2);
});

it('keeps the tenants of a hub namespace that it may not read, and their members follow pods', async ({ play }) => {
  const objects = [hubConfigMap('annex', 'blog', declaration(tenant('blog'))), backend('blog', pods('blog'), 'annex')];
  const scene = await play({ tenants: ['shop'], objects, flags: ['--namespace=hub,annex', '--delete-delay=0'] });
  await scene.has('blog');
  await scene.restart(() => answering({ status: 403 }, (path) => path.endsWith('/annex/configmaps'))(scene));
  await scene.problem('Forbidden');
  await scene.follows('shop', 2);
  scene.apply(endpointSlice('annex', 'blog', pods('blog', 2)));
  await scene.has('blog', 2);
});

it('posts nothing until it knows the id of the cluster', async ({ play }) => {
  const scene = await play({ tenants: ['shop'], idle: true });
  const end = answering({ status: 403 }, (path) => path.endsWith('/kube-system'))(scene);
  await scene.run();
  expect((await scene.problem('Forbidden')).message).toContain('--owner-id');
  await scene.until(() => scene.kube.requests.filter(({ path }) => path.endsWith('/kube-system')).length > 2);
  expect(scene.appliance.posts).toEqual([]);
  end();
  await scene.has('shop');
});
