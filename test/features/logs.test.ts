// What the log says: one line per post, a problem when it appears and clears, progress, and a clean stop.
import { describe, expect, it, onTestFinished } from 'vitest';
import { startPlain } from '../support/launch.ts';
import { linesOf, warning } from '../support/reports.ts';
import { startShop } from '../support/scene.ts';
import { startStage } from '../support/stage.ts';
import { hubOf, poolOf, SHOP, sliceOf, withPool } from '../support/tenants.ts';
import { until } from '../support/wait.ts';

const levelsOf = (agent, reason) => agent.logs.filter((line) => line.reason === reason).map(({ level }) => level);
const cleared = (agent, reason) => agent.until(() => levelsOf(agent, reason).includes('info'));

it('has one JSON line per post, with its tenants, members, time and outcome', async () => {
  const { agent, appliance, apply, holds } = await startShop();
  const addresses = [SHOP[0], '10.1.0.3', '10.1.0.4'];
  apply(sliceOf('shop', addresses));
  await holds(poolOf('shop'), addresses);
  await agent.stop();
  expect(linesOf(agent, 'posted').map(({ tenants }) => tenants)).toEqual(appliance.posts.map(({ tenants }) => tenants));
  expect(linesOf(agent, 'posted').at(-1)).toMatchObject({
    level: 'info',
    tenants: ['shop'],
    added: 2,
    removed: 1,
    members: ['-/shop/app/pool0 10.1.0.2:8080', '+/shop/app/pool0 10.1.0.3:8080', '+/shop/app/pool0 10.1.0.4:8080'],
    ms: expect.any(Number),
    outcome: 'applied',
  });
  expect(agent.output().trim().split('\n')).toHaveLength(agent.logs.length);
  expect(agent.logs.filter(({ level }) => level !== 'info')).toEqual([]);
});

describe('a problem is logged when it appears and when it clears', () => {
  it('not on each render', async () => {
    const { agent, appliance, apply } = await startShop({ objects: [sliceOf('shop', [])] });
    const line = await warning(agent, 'NoReadyPods');
    expect(line).toMatchObject({ configMap: 'hub/shop', tenant: 'shop', pool: 'app/pool0' });
    apply(hubOf('shop', withPool('shop', { minimumMembersActive: 2 })));
    await agent.until(() => appliance.stored('shop').app.pool0.minimumMembersActive);
    apply(sliceOf('shop', SHOP));
    await cleared(agent, 'NoReadyPods');
    expect(levelsOf(agent, 'NoReadyPods')).toEqual(['warn', 'info']);
  });

  it('not on each retry of the appliance', async () => {
    const { appliance, start } = await startShop({ idle: true });
    appliance.inject('html-503', { times: 4 });
    const agent = await start();
    await cleared(agent, 'ApplianceUnavailable');
    expect(levelsOf(agent, 'ApplianceUnavailable')).toEqual(['warn', 'info']);
  });

  it('not on each retry of a post', async () => {
    const { agent, appliance, roundTrip } = await startShop();
    appliance.inject({ name: 'html-503', on: 'write' }, { times: 3 });
    await roundTrip();
    await agent.stop();
    expect(levelsOf(agent, 'ApplianceUnavailable')).toEqual(['warn', 'info']);
  });

  it('not for each watch of an API server that is down', async () => {
    const { agent, kube } = await startShop();
    await kube.close();
    await warning(agent, 'ApiServerUnavailable');
    await kube.listen();
    await cleared(agent, 'ApiServerUnavailable');
    expect(levelsOf(agent, 'ApiServerUnavailable')).toEqual(['warn', 'info']);
  });

  it('also when no ConfigMap has the hub labels', async () => {
    const mistyped = hubOf('shop', undefined, { labels: { f5type: 'virtualserver' } });
    const { apply, start } = await startStage({ objects: [mistyped] });
    const agent = await start();
    expect((await warning(agent, 'NoHubConfigMaps')).msg).toContain('f5type=virtual-server');
    apply(hubOf('shop'));
    await cleared(agent, 'NoHubConfigMaps');
  });
});

it('tells the end of the first sync', async () => {
  const { agent } = await startShop();
  expect(await agent.until(() => linesOf(agent, 'first sync complete')[0])).toMatchObject({ tenants: 2 });
});

it.each([
  ['INFO', ['info', 'warn']],
  ['AS3DEBUG', ['info', 'warn']],
  ['Warning', ['warn']],
  ['error', []],
  ['CRITICAL', []],
])('at --log-level=%s has the levels %j', async (level, levels) => {
  const { argsWith, roundTrip } = await startShop({ objects: [sliceOf('shop', [])], idle: true });
  const child = startPlain(argsWith(['--http-listen-address=127.0.0.1:0', `--log-level=${level}`, '--insecure']));
  onTestFinished(() => child.signal('SIGKILL'));
  await roundTrip();
  expect(await child.signal('SIGTERM')).toBe(0);
  expect(['info', 'warn'].filter((each) => child.tail().includes(`"level":"${each}"`))).toEqual(levels);
});

it('is readable on a terminal', async () => {
  const { argsWith } = await startShop({ idle: true });
  const asTerminal = ['--import', 'data:text/javascript,process.stdout.isTTY=true'];
  const child = startPlain(argsWith(['--http-listen-address=127.0.0.1:0']), asTerminal);
  onTestFinished(() => child.signal('SIGKILL'));
  await until(() => child.tail().includes('outcome'));
  expect(child.tail()).toMatch(/^\d\d:\d\d:\d\d\.\d+ INFO +posted .* tenants=.* outcome=applied$/m);
  expect(child.tail()).not.toMatch(/^\{/m);
});

describe('on SIGTERM the agent', () => {
  it('finishes the post under way, saves, gives its token back and exits 0', async () => {
    const { agent, appliance, apply, addresses } = await startShop();
    appliance.options.requestMs = 1000;
    apply(sliceOf('shop', [SHOP[0]]));
    await agent.until(() => appliance.busy);
    expect(await agent.stop()).toBe(0);
    expect(agent.logs.slice(-2)).toMatchObject([{ msg: 'posted', outcome: 'applied' }, { msg: 'stopped' }]);
    expect(appliance.activeTokens()).toEqual([]);
    appliance.reboot();
    expect(addresses(poolOf('shop'))).toEqual([SHOP[0]]);
  });

  it('exits 0 while both servers are down', async () => {
    const { kube, server, start } = await startShop({ idle: true });
    await Promise.all([kube.close(), server.close()]);
    const agent = await start();
    await warning(agent, 'ApplianceUnavailable');
    expect(await agent.stop()).toBe(0);
  });
});
