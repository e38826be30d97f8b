// Where hub ConfigMaps are read, where their tenants' Services are looked for, and which watches that takes.
import { describe, expect, it } from 'vitest';
import { declaration, hubConfigMap, namespace, service, tenant } from '../support/builders.ts';
import { settled, tenantsIn, warning } from '../support/reports.ts';
import { startShop } from '../support/scene.ts';
import { startStage } from '../support/stage.ts';
import { hubOf, poolOf, SHOP, sliceOf } from '../support/tenants.ts';

const TEMPLATE = declaration(tenant('shop'));
const claim = (place, address, name = 'shop') => [service(place, 'web', { tenant: name }), sliceOf(place, [address])];
const watched = (kube, resource) =>
  kube
    .openWatches()
    .filter((path) => path.endsWith(`/${resource}`))
    .map((path) => /namespaces\/([^/]+)/.exec(path)?.[1] ?? '*');

describe("a tenant's Services", () => {
  // Oldest first: the Service in `oldest` wins wherever it is seen.
  const ADDRESSES = { oldest: '10.1.0.1', named: '10.1.0.2', shop: '10.1.0.3', hub: '10.1.0.4' };
  const claims = Object.entries(ADDRESSES).map(([place, address], index) => {
    const [claimant, pods] = claim(place, address);
    claimant.metadata.creationTimestamp = `202${index}-01-01T00:00:00Z`;
    return [claimant, pods];
  });
  const labels = { isTenantNameServiceNamespace: 'true' };

  it.each([
    ['in the namespaces of the annotation', { namespaces: 'named, hub', labels }, true, 'named', ['hub', 'named']],
    ["in the tenant's entry of a map", { namespaces: 'shop: [named]', labels }, true, 'named', ['named']],
    ['in the namespace named like the tenant', { labels }, true, 'shop', ['shop']],
    ['anywhere in hub mode', {}, true, 'oldest', ['*']],
    ["in the ConfigMap's own namespace", {}, false, 'hub', ['hub']],
  ])('are looked for %s', async (_, options, hubmode, winner, watches) => {
    const stage = await startStage({ objects: [...claims, hubConfigMap('hub', 'shop', TEMPLATE, options)] });
    await stage.start([`--hubmode=${hubmode}`]);
    await stage.holds(poolOf('shop'), [ADDRESSES[winner]]);
    await expect.poll(() => watched(stage.kube, 'services'), { timeout: 30_000 }).toEqual(watches);
    expect(stage.postedSince(0)).toEqual([['shop']]);
  });

  it('fall through to the next rule for a tenant that the map omits', async () => {
    const template = declaration(tenant('shop'), tenant('blog'));
    const hub = hubConfigMap('hub', 'both', template, { namespaces: 'blog: [named]', labels });
    const stage = await startStage({ objects: [hub, claim('shop', '10.1.0.1'), claim('named', '10.2.0.1', 'blog')] });
    await stage.start();
    await stage.holds(poolOf('shop'), ['10.1.0.1']);
    await stage.holds(poolOf('blog'), ['10.2.0.1']);
  });

  it('move with the annotation, without an empty pool in between or a watch left behind', async () => {
    const { agent, kube, apply, holds, newPosts } = await startShop({ objects: [claim('next', '10.3.0.1')] });
    apply(hubOf('shop', TEMPLATE, { namespaces: 'next' }));
    await holds(poolOf('shop'), ['10.3.0.1']);
    expect(newPosts()).toEqual([['shop']]);
    for (const resource of ['services', 'endpointslices']) {
      await agent.until(() => watched(kube, resource).join() === 'blog,next');
    }
  });

  it('are watched across the cluster only while a ConfigMap needs it, and endpoints only beside a match', async () => {
    const objects = [claim('far', '10.3.0.1', 'wide'), service('unrelated', 'web')];
    const { agent, kube, apply, holds } = await startShop({ objects, flags: ['--hubmode', '--delete-delay=0'] });
    const watching = () => `${watched(kube, 'services')} ${watched(kube, 'endpointslices')}`;
    await agent.until(() => watching() === 'blog,shop blog,shop');
    apply(hubConfigMap('hub', 'wide', declaration(tenant('wide'))));
    await holds(poolOf('wide'), ['10.3.0.1']);
    await agent.until(() => watching() === 'blog,shop,* blog,far,shop');
    kube.remove('ConfigMap', 'hub', 'wide');
    await agent.until(() => watching() === 'blog,shop blog,shop');
  });

  it('hold back only their own tenant until they have synced', async () => {
    const { kube, appliance, start, holds, roundTrip, postedSince } = await startShop({ idle: true });
    kube.intercept = ({ path }) => (path.endsWith('/shop/endpointslices') ? { status: 500 } : undefined);
    await start();
    await roundTrip();
    await roundTrip();
    expect(postedSince(0).flat()).not.toContain('shop');
    const sizes = [];
    appliance.onApply(() => sizes.push(appliance.members(poolOf('shop')).length));
    kube.intercept = undefined;
    await holds(poolOf('shop'), SHOP);
    expect(sizes).toEqual([SHOP.length]);
  });
});

describe('hub ConfigMaps', () => {
  const labelled = (name) => namespace(name, { labels: { role: 'hub' } });
  const hubIn = (place) => hubConfigMap(place, 'as3', declaration(tenant(place)), { namespaces: 'apps' });
  const objects = [labelled('one'), labelled('two'), namespace('apps'), ['one', 'two', 'apps'].map(hubIn)];

  it.each([
    [['--namespace=one'], ['one']],
    [['--namespace=one,two'], ['one', 'two']],
    [
      ['--namespace=one', '--namespace', 'two'],
      ['one', 'two'],
    ],
    [['--namespace-label=role=hub'], ['one', 'two']],
    [['--all-namespaces'], ['apps', 'one', 'two']],
  ])('are read only within %j, not wherever Services are watched', async (args, tenants) => {
    const { appliance, start } = await startStage({ objects });
    await settled(await start(args));
    expect(appliance.tenants()).toEqual(tenants);
  });

  it('are read once their namespace gains the label', async () => {
    const { appliance, apply, start, postedSince } = await startStage({ objects });
    const agent = await start(['--namespace-label=role=hub']);
    await settled(agent);
    const before = appliance.posts.length;
    apply(labelled('apps'));
    await agent.until(() => appliance.posts.length > before);
    expect(postedSince(before)).toEqual([['apps']]);
  });

  it('leave their tenants alone while their namespace lacks the label', async () => {
    const { appliance, kube, apply, start, holds, postedSince } = await startStage({ objects });
    const agent = await start(['--namespace-label=role=hub', '--delete-delay=0']);
    await settled(agent);
    const before = appliance.posts.length;
    apply(namespace('two'));
    await warning(agent, 'OutOfScope');
    await agent.until(() => watched(kube, 'configmaps').join() === 'one');
    expect(await tenantsIn(agent)).toMatchObject([{ tenant: 'one' }, { tenant: 'two', state: 'held' }]);
    apply(claim('apps', '10.1.0.1', 'one'));
    await holds(poolOf('one'), ['10.1.0.1']);
    expect(postedSince(before)).toEqual([['one']]);

    apply(labelled('two'), claim('apps', '10.1.0.1', 'two'));
    await holds(poolOf('two'), ['10.1.0.1']);
  });

  it('lose their tenants when their namespace is deleted, though it goes before the delay is over', async () => {
    const { appliance, kube, start } = await startStage({ objects });
    const agent = await start(['--namespace-label=role=hub', '--delete-delay=2']);
    await settled(agent);
    for (const { metadata } of kube.list('ConfigMap', 'two')) kube.remove('ConfigMap', 'two', metadata.name);
    await agent.until(async () => (await agent.get('/status')).text.includes('"deleting"'));
    kube.remove('Namespace', undefined, 'two');
    await agent.until(() => appliance.tenants().length === 1);
    expect(appliance.tenants()).toEqual(['one']);
  });

  it('keep following pods when a labelled namespace is merely edited', async () => {
    const { agent, kube, apply, roundTrip, newPosts } = await startShop({
      objects: [labelled('hub')],
      flags: ['--namespace-label=role=hub', '--delete-delay=0'],
    });
    apply(namespace('hub', { labels: { role: 'hub', more: 'yes' } }));
    await roundTrip();
    await roundTrip();
    expect(newPosts()).toEqual([['blog'], ['blog']]);
    await agent.until(() => watched(kube, 'configmaps').join() === 'hub');
  });
});
