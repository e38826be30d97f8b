// What the built program tells of direct updates: in its log, metrics and status, and in `hubsync diff`.
import { expect } from 'vitest';
import { runCli } from '../support/agent.ts';
import { hostOf, statesOf } from '../support/appliances.ts';
import { awaitCatchUp, catchUp, DIRECT, SKIPPING } from '../support/catch-up.ts';
import { linesOf, metric, settled, tenantsIn } from '../support/reports.ts';
import { it } from '../support/scene.ts';
import { ADMIN } from '../support/stage.ts';
import { pods, poolOf, team } from '../support/tenants.ts';

const DRAIN = '--pod-graceful-shutdown';
const [GONE, DRAINED, NEW] = pods('shop', 3);
const BEHIND = "AS3's stored copy has yet to catch up with shop.";

const draining = (address) => ({ address, terminating: true, serving: true });

/** `shop` with two pods, and an agent that has posted it. */
async function startShop(play, flags = DIRECT) {
  const scene = await play({ objects: [team('shop', [GONE, DRAINED])], witness: 'blog', idle: true });
  await settled(await scene.run([...flags, DRAIN], SKIPPING));
  return scene;
}

/** One removal, one drain and one addition. */
async function changePods(scene) {
  scene.setPods('shop', [draining(DRAINED), NEW]);
  await scene.holds(poolOf('shop'), [DRAINED, NEW]);
  await scene.until(() => statesOf(scene.appliance, poolOf('shop'))[DRAINED] === 'disable');
}

async function metricsOf(agent) {
  return {
    on: await metric(agent, 'direct_updates_on'),
    applied: await metric(agent, 'direct_updates_total', { outcome: 'applied' }),
    failed: await metric(agent, 'direct_updates_total', { outcome: 'failed' }),
    calls: await metric(agent, 'direct_calls_total'),
    behind: await metric(agent, 'tenants_awaiting_catch_up'),
    catchUps: await metric(agent, 'catch_up_posts_total'),
  };
}

const statusText = async (agent) => (await runCli(['status', `--url=${agent.url}`])).stdout;

it('logs and counts a direct update, and then its catch-up', async ({ play }) => {
  const scene = await startShop(play);
  const { agent, appliance } = scene;
  const [posted, delays] = [scene.record(), await metric(agent, 'sync_latency_seconds_count')];
  await changePods(scene);
  await awaitCatchUp(agent, 'shop');

  // On a busy machine the three changes may take more than one turn.
  const lines = await agent.until(() => {
    const all = linesOf(agent, 'updated directly');
    return all.some(({ removed }) => removed > 0) && all;
  });
  const total = (field) => lines.reduce((sum, line) => sum + line[field], 0);
  const each = { level: 'info', appliance: hostOf(scene), tenant: 'shop', outcome: 'applied', ms: expect.any(Number) };
  expect(lines).toMatchObject(lines.map(() => each));
  expect(['added', 'edited', 'removed'].map(total)).toEqual([1, 1, 1]);
  expect(lines.flatMap(({ members }) => members).sort()).toEqual([
    `+${poolOf('shop')} ${NEW}:8080`,
    `-${poolOf('shop')} ${GONE}:8080`,
    `~${poolOf('shop')} ${DRAINED}:8080`,
  ]);
  const isLaneCall = ({ method, url }) =>
    url.startsWith('/mgmt/tm/ltm/') && (method !== 'GET' || url.includes('/members/~'));
  const calls = appliance.requests.filter(isLaneCall).length;
  expect(total('calls')).toBe(calls);
  const counted = { on: 1, applied: lines.length, failed: 0, calls };
  expect(await metricsOf(agent)).toEqual({ ...counted, behind: 1, catchUps: 0 });
  expect([posted(), await metric(agent, 'sync_latency_seconds_count')]).toEqual([[], delays + 1]);

  await catchUp(agent, 'shop');
  expect(posted()).toEqual([['shop']]);
  expect(await agent.until(() => linesOf(agent, 'posted').filter((line) => line.catchUp)[0])).toMatchObject({
    tenants: ['shop'],
    outcome: 'applied',
  });
  expect(await metricsOf(agent)).toEqual({ ...counted, behind: 0, catchUps: 1 });
  // The minute until the catch-up is no delay of the change.
  expect(await metric(agent, 'sync_latency_seconds_count')).toBe(delays + 1);
  expect(await metric(agent, 'sync_latency_seconds_bucket', { le: '30' })).toBe(delays + 1);
});

it('shows a tenant as synced while it awaits its catch-up, and says that it does', async ({ play }) => {
  const scene = await startShop(play);
  const { agent } = scene;
  await changePods(scene);
  await awaitCatchUp(agent, 'shop');

  const { appliances, problems } = await scene.status();
  expect([appliances[0], problems]).toMatchObject([{ memberUpdates: 'direct', oldestUndeliveredSeconds: 0 }, []]);
  expect(await tenantsIn(agent)).toMatchObject([
    { tenant: 'blog', state: 'synced', awaitsCatchUp: false },
    { tenant: 'shop', state: 'synced', awaitsCatchUp: true, delivered: true },
  ]);
  const text = await statusText(agent);
  expect(text).toContain(`Its members are updated directly.\n${BEHIND}\n`);
  expect(text).not.toContain('not delivered');

  await catchUp(agent, 'shop');
  expect(await statusText(agent)).toContain('Its members are updated directly.\n\n');
});

it('says that a forbidden direct update went by post', async ({ play }) => {
  const scene = await startShop(play);
  const { agent } = scene;
  scene.appliance.inject({ name: 'ltm-denied', on: 'ltm-write' }, { times: Infinity });
  await changePods(scene);
  expect((await scene.problem('DirectUpdatesOff')).message).toContain('run "hubsync check"');
  expect(linesOf(agent, 'updated directly')[0]).toMatchObject({ level: 'warn', outcome: 'failed', added: 0 });
  const { applied, failed } = await metricsOf(agent);
  expect([applied, failed > 0]).toEqual([0, true]);
  expect(await statusText(agent)).toContain('DirectUpdatesOff');
});

it('shows none of this by default', async ({ play }) => {
  const scene = await startShop(play, []);
  const { agent } = scene;
  await changePods(scene);
  expect(linesOf(agent, 'updated directly')).toEqual([]);
  expect(await metricsOf(agent)).toEqual({ on: 0, applied: 0, failed: 0, calls: 0, behind: 0, catchUps: 0 });
  expect((await scene.status()).appliances[0].memberUpdates).toBe('as3');
  expect(await statusText(agent)).not.toMatch(/directly|catch up/);
});

it.for([[['--member-updates=direct']], [['--member-updates=direct', '--live']], [[]], [['--live']]])(
  'diff %j finds no difference in a tenant that awaits its catch-up, but finds a later pod',
  async ([flags], { play }) => {
    const scene = await startShop(play);
    // An agent without the flag would take the mark out of a drained member's description.
    const kept = flags.includes('--member-updates=direct') ? draining(DRAINED) : DRAINED;
    scene.setPods('shop', [kept, NEW]);
    await scene.holds(poolOf('shop'), [DRAINED, NEW]);
    await awaitCatchUp(scene.agent, 'shop');
    await scene.agent.stop();
    const diff = () => runCli(['diff', ...scene.argsWith([DRAIN, ...flags])], { env: ADMIN });
    const before = scene.appliance.snapshot();
    expect(await diff()).toEqual({ code: 0, stdout: '', stderr: '0 of 2 tenants differ\n' });

    scene.setPods('shop', [kept, NEW, '10.1.0.4']);
    const { code, stdout } = await diff();
    expect([code, stdout.match(/^[-+!].*/gm)], stdout).toEqual([1, [expect.stringMatching(/^\+ .*10\.1\.0\.4/)]]);
    expect(scene.appliance.snapshot()).toEqual(before);
  },
);

it('refuses another way of updating members, and names the two', async ({ play }) => {
  const scene = await play({ idle: true });
  const { code, stderr } = await runCli(scene.argsWith(['--member-updates=rest']), { env: ADMIN });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/--member-updates.*as3.*direct/)]);
  expect(scene.appliance.requests).toEqual([]);
});
