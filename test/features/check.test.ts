// `hubsync check` gives a verdict on each assumption, and leaves the appliance as it found it.
import { describe, expect, it } from 'vitest';
import { runCli } from '../support/agent.ts';
import { holdPosts, hostOf, startPeer } from '../support/appliances.ts';
import { startPlain } from '../support/launch.ts';
import { startScene } from '../support/scene.ts';
import { ADMIN, startAppliance } from '../support/stage.ts';
import { until } from '../support/wait.ts';
import { call, tenant } from '../unit/sim/support.ts';

const ALL = [
  'login',
  'marker',
  'lock key',
  'live reads',
  'task list',
  'direct updates',
  'post after them',
  'clean-up',
  'saving',
];
const check = (args, env = ADMIN) => runCli(['check', ...args], { env });
const named = (verdict, output) =>
  [...output.matchAll(new RegExp(`^  ${verdict} +(.{15})`, 'gm'))].map(([, name]) => name.trim());

/** An appliance with someone else's tenant, and the way to see that it is as before, also after a reboot. */
async function startBystander(finished, options = {}) {
  const bigip = await startAppliance(options, finished);
  const { appliance } = bigip;
  appliance.declare({ other: tenant('10.0.0.1') });
  const state = () => [appliance.tenants(), appliance.storedTenants(), appliance.pools(), appliance.activeTokens()];
  const before = state();
  const expectUntouched = () => {
    expect(state()).toEqual(before);
    appliance.reboot();
    expect(state()).toEqual(before);
  };
  return { ...bigip, expectUntouched };
}

describe.concurrent('hubsync check', () => {
  it('passes, and posts only its own tenant', async ({ onTestFinished }) => {
    const { args, appliance, expectUntouched } = await startBystander(onTestFinished);
    appliance.inject('busy');
    appliance.inject({ name: 'ltm-busy', on: 'ltm-write' });
    const { code, stdout } = await check(args);
    expect([code, named('ok', stdout)], stdout).toEqual([0, ALL]);
    expect([...new Set(appliance.posts.flatMap(({ tenants }) => tenants))]).toEqual([
      expect.stringMatching(/^hubsync_check_[\da-f]{16}$/),
    ]);
    const writes = appliance.requests.filter(({ method, url }) => method !== 'GET' && url.startsWith('/mgmt/tm/ltm/'));
    const elsewhere = writes.filter(({ url }) => url !== '/mgmt/tm/ltm/node' && !url.includes('/~hubsync_check_'));
    expect([writes.length > 0, elsewhere]).toEqual([true, []]);
    expectUntouched();
  });

  it.for([
    ['as3-restarting', 'login', 'must be installed'],
    ['constants-dropped', 'marker', 'marker does not read back'],
    ['lock-key-ignored', 'lock key', 'accepts a stale lock key'],
    ['ltm-403', 'live reads', 'The agent works without them'],
    [{ name: 'ltm-denied', on: 'ltm-write' }, 'direct updates', 'lacks the right for changing a member'],
    ['ltm-ignored', 'direct updates', 'Do not use --member-updates=direct'],
    [{ name: 'ltm-ignored', path: '/members' }, 'direct updates', 'not offline after the call'],
    [{ name: 'ltm-501', on: 'ltm-read', path: '/members/~' }, 'direct updates', 'reading a member'],
    [{ name: 'ltm-501', on: 'ltm-read', path: '/ltm/node' }, 'direct updates', 'reading nodes'],
    [{ name: 'html-502', path: '/appsvcs/task' }, 'task list', 'Only --member-updates=direct needs it'],
    ['tenant-rewritten', 'post after them', 'AS3 changes the device'],
    ['save-failed', 'saving', 'a reboot would lose them'],
  ])('under %j, fails %s alone', async ([fault, name, words], { onTestFinished }) => {
    const { args, appliance, expectUntouched } = await startBystander(onTestFinished);
    appliance.inject(fault, { times: Infinity });
    const { code, stdout } = await check(args);
    expect([code, named('FAILED', stdout)], stdout).toEqual([1, [name]]);
    expect(stdout).toContain(words);
    expectUntouched();
  });

  it.for([
    ['description', undefined, 'direct updates', 'its description'],
    ['description', '', 'direct updates', 'its description'],
    ['ratio', undefined, 'post after them', 'AS3 changes the device'],
    ['priorityGroup', undefined, 'post after them', 'AS3 changes the device'],
    ['connectionLimit', undefined, 'post after them', 'AS3 changes the device'],
  ])("notices a device that ignores a member's %s (%j)", async ([key, only, name, words], { onTestFinished }) => {
    const { args, appliance, expectUntouched } = await startBystander(onTestFinished);
    const handle = appliance.handle.bind(appliance);
    const without = (body) =>
      JSON.stringify(JSON.parse(body), (k, v) => (k === key && v === (only ?? v) ? undefined : v));
    appliance.handle = (request) =>
      handle(request.url.includes('/members') && request.body ? { ...request, body: without(request.body) } : request);
    const { code, stdout } = await check(args);
    expect([code, named('FAILED', stdout)], stdout).toEqual([1, [name]]);
    expect(stdout).toContain(words);
    expectUntouched();
  });

  it.for([
    { list: 'true', items: undefined, failed: [], words: 'shows a post while it runs' },
    { list: 'empty', items: [], failed: ['task list'], words: 'does not show a post that is running' },
    { list: 'stuck', items: [{ results: [{ message: 'in progress' }] }], failed: ['task list'], words: 'is stuck' },
  ])('judges a task list that is $list by a slow post', async ({ items, failed, words }, { onTestFinished }) => {
    const { args, appliance, expectUntouched } = await startBystander(onTestFinished);
    const handle = appliance.handle.bind(appliance);
    let reads = 0;
    appliance.handle = async (request) => {
      const reply = await handle(request);
      if (!request.url.endsWith('/appsvcs/task')) return reply;
      if (++reads === 1) appliance.inject({ name: 'tenant-slow', ms: items?.length ? 0 : 4000 });
      return items ? { ...reply, body: JSON.stringify({ items }) } : reply;
    };
    const { stdout } = await check(args);
    expect(named('FAILED', stdout), stdout).toEqual(failed);
    expect(stdout).toContain(words);
    expectUntouched();
  });

  it('checks each appliance, and says which one rejects the password without showing it', async ({
    onTestFinished,
  }) => {
    const first = await startAppliance({}, onTestFinished);
    const second = await startPeer(first, { password: 'hunter2' }, onTestFinished);
    const { code, stdout, stderr } = await check([...first.args, ...second.args], {
      ...ADMIN,
      BIGIP_PASSWORD: 'hunter2',
    });
    expect([code, named('ok', stdout), named('FAILED', stdout)]).toEqual([1, ALL, ['login']]);
    expect(stdout).toContain(`${hostOf(first)} fails: login.`);
    expect(stdout + stderr).not.toContain('hunter2');
    expect(first.appliance.requests).toHaveLength(1);
  });

  it.for([[{ name: 'cut-after' }], [{ name: 'script-late', ms: 300 }]])(
    'removes the tenant of a post that meets %j',
    async ([fault], { onTestFinished }) => {
      const { args, appliance, expectUntouched } = await startBystander(onTestFinished, { scriptLimitMs: 0 });
      const applied = [];
      appliance.onApply((name) => applied.push(name));
      appliance.inject(fault);
      const { stdout } = await check(args);
      expect([named('FAILED', stdout), applied.length], stdout).toEqual([['marker'], 2]);
      expectUntouched();
    },
  );

  it('says how to remove a tenant that it cannot delete', async ({ onTestFinished }) => {
    const { args, appliance } = await startAppliance({}, onTestFinished);
    const off = appliance.onApply((name) => {
      off();
      appliance.byHand.addObject(`/${name}/note`);
    });
    const { code, stdout } = await check(args);
    expect([code, named('FAILED', stdout)], stdout).toEqual([1, ['clean-up']]);
    expect(stdout).toContain(`DELETE /mgmt/shared/appsvcs/declare/${appliance.tenants()[0]}`);
  });

  // Posts 0, 4, 5 and 6 are the creation, the one that the task list should show, the one after
  // the direct updates, and the deletion.
  it.for([
    ['SIGINT', 0],
    ['SIGINT', 4],
    ['SIGTERM', 5],
    ['SIGHUP', 6],
  ])('leaves nothing after %s during post %i, though someone saved meanwhile', async ([signal, skip], context) => {
    const { args, appliance, expectUntouched } = await startBystander(context.onTestFinished);
    const posts = holdPosts(appliance, { skip });
    const child = startPlain(['check', ...args]);
    context.onTestFinished(() => child.signal('SIGKILL'));
    await posts.arrived();
    await call(appliance, 'POST /mgmt/tm/sys/config', { command: 'save' });
    const exited = child.signal(signal);
    await until(() => child.tail().includes('Interrupted.'));
    posts.release();
    expect([await exited, named('FAILED', child.tail())]).toEqual([1, []]);
    expectUntouched();
  });

  it('cleans up when nobody reads its output any more', async ({ onTestFinished }) => {
    const { args, appliance, expectUntouched } = await startBystander(onTestFinished);
    const posts = holdPosts(appliance);
    const child = startPlain(['check', ...args]);
    onTestFinished(() => child.signal('SIGKILL'));
    await posts.arrived();
    for (const stream of [child.process.stdout, child.process.stderr]) stream.destroy();
    posts.release();
    expect(await child.exited).toBe(1);
    expectUntouched();
  });

  it('is left alone by a running agent, and leaves that alone', async ({ onTestFinished: finished }) => {
    const flags = ['--verify-interval=0.05', '--delete-delay=0'];
    const scene = await startScene({ tenants: ['shop'], flags, finished, appliance: { requestMs: 100 } });
    const checked = check(scene.args);
    await until(() => scene.appliance.tenants().length === 3);
    scene.scale('shop', 2);
    const { code, stdout } = await checked;
    expect(code, stdout).toBe(0);
    await scene.has('shop', 2);
    const scratchPosts = scene.appliance.posts.filter(({ tenants }) => tenants.join().includes('hubsync_check'));
    expect(new Set(scratchPosts.map(({ token }) => token)).size).toBe(1);
    expect(scene.agent.output()).not.toContain('hubsync_check');
  });
});
