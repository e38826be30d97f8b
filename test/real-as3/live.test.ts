// The built agent on real AS3, when the device is not what AS3's stored copy says.
import { describe, expect, it, onTestFinished } from 'vitest';
import { declaration, endpointSlice, namespace, service, tenant } from '../support/builders.ts';
import { runPodOf } from '../support/estate.ts';
import { programsMissing } from '../support/programs.ts';
import { statusOf, tenantsIn, warning } from '../support/reports.ts';
import { hubOf, poolOf } from '../support/tenants.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { as3Missing } from './checkout.ts';
import { expectUntroubled, useRig } from './rig.ts';

const SWEEP_OFTEN = '--verify-interval=1';

const isPost = ({ method, path }) => method === 'POST' && path.startsWith(DECLARE);
const readsStoredCopy = ({ method, path }) => method === 'GET' && path.startsWith(DECLARE);
const readsVersion = ({ path }) => path.includes('/ltm/data-group/');
const readsVirtuals =
  (name) =>
  ({ path }) =>
    decodeURIComponent(path).includes(`/ltm/virtual?$filter=partition eq ${name}&`);
const reasonsOf = async (agent) => (await statusOf(agent)).problems.map(({ reason }) => reason);

describe.skipIf(as3Missing || programsMissing)('the agent and the device behind real AS3', () => {
  const { rig, declare, createBackend, start, live, object, stored, recordPosts } = useRig();

  /** A list that gains each such request from now on. */
  function record(matches) {
    const requests = [];
    onTestFinished(rig.bigip.onReply((request) => matches(request) && requests.push(request)));
    return requests;
  }

  /** Waits until the agent has read the tenant often enough to have confirmed drift, and to have acted on it. */
  async function sweeps(agent, name) {
    const readings = record(readsVirtuals(name));
    await agent.until(() => readings.length >= 4, { label: `four sweeps of ${name}` });
  }

  it('puts back a member that was deleted by hand, with one post', async () => {
    await createBackend('shop', '10.1.0.1', '10.1.0.2');
    await createBackend('blog', '10.2.0.1');
    await Promise.all([declare('shop', tenant('shop')), declare('blog', tenant('blog'))]);
    const agent = await start(SWEEP_OFTEN);
    await sweeps(agent, 'shop');
    const [posted, events] = [recordPosts(), rig.bigip.device.memberEvents.length];

    rig.bigip.device.byHand.deleteMember(poolOf('shop'), '10.1.0.1');
    expect(live('shop')).toEqual(['10.1.0.2:8080']);
    await agent.holds('shop', ['10.1.0.1:8080', '10.1.0.2:8080']);
    expect((await warning(agent, 'DriftRepaired')).msg).toContain('10.1.0.1:8080 of pool app/pool0 is missing');
    await sweeps(agent, 'shop');
    expect(posted()).toEqual([['shop']]);
    expect(rig.bigip.device.memberEvents.slice(events)).toMatchObject([
      { member: '/shop/10.1.0.1:8080', event: 'removed' },
      { member: '/shop/10.1.0.1:8080', event: 'added' },
    ]);
  });

  it('puts back a virtual server, and then a pool, that were deleted by hand', async () => {
    const { byHand } = rig.bigip.device;
    await createBackend('docs', '10.3.0.1');
    await declare('docs', tenant('docs'));
    const agent = await start(SWEEP_OFTEN);
    const virtual = () => object('ltm virtual', '/docs/app/pool0_vs');
    const before = structuredClone(virtual());
    expect(before.pool).toBe(poolOf('docs'));
    const posted = recordPosts();

    byHand.deleteVirtual('/docs/app/pool0_vs');
    await agent.until(virtual);
    expect(virtual()).toEqual(before);
    expect((await warning(agent, 'DriftRepaired')).msg).toContain('virtual server app/pool0_vs is missing');

    byHand.deletePool(poolOf('docs'));
    await agent.holds('docs', ['10.3.0.1:8080']);
    expect(virtual()).toEqual(before);
    await sweeps(agent, 'docs');
    expect(posted()).toEqual([['docs'], ['docs']]);
    expect(await tenantsIn(agent)).toMatchObject([{ state: 'synced' }]);
  });

  it('keeps a member offline through a scale-up and a restart, until it is enabled by hand', async () => {
    const { byHand } = rig.bigip.device;
    await createBackend('mail', '10.4.0.1', '10.4.0.2');
    await declare('mail', tenant('mail'));
    // Without sweeps, only the reading before each post can tell the agent.
    const first = await start('--verify-interval=0');
    const events = rig.bigip.device.memberEvents.length;
    /** The first member, as soon as the pool has the new one. */
    async function scaleUp(agent, address) {
      await runPodOf(rig.api, 'mail', address);
      await agent.until(() => live('mail').includes(`${address}:8080`));
      return live('mail')[0];
    }

    byHand.forceOffline(poolOf('mail'), '10.4.0.1');
    expect(await scaleUp(first, '10.4.0.3')).toBe('10.4.0.1:8080 offline');
    await warning(first, 'DisabledOnDevice');
    await first.stop();

    const agent = await start(SWEEP_OFTEN);
    await sweeps(agent, 'mail');
    expect(await scaleUp(agent, '10.4.0.4')).toBe('10.4.0.1:8080 offline');
    await sweeps(agent, 'mail');
    expect(await reasonsOf(agent)).toEqual(['DisabledOnDevice']);

    byHand.enableMember(poolOf('mail'), '10.4.0.1');
    expect(await scaleUp(agent, '10.4.0.5')).toBe('10.4.0.1:8080');
    await sweeps(agent, 'mail');
    expect(live('mail')).toEqual([1, 2, 3, 4, 5].map((host) => `10.4.0.${host}:8080`));
    await expectUntroubled(agent);
    expect(rig.bigip.device.memberEvents.slice(events).filter(({ event }) => event === 'removed')).toEqual([]);
  });

  it.for([
    { how: 'withdrawn', name: 'wiki', block: 5 },
    { how: 'undeclared', name: 'news', block: 6 },
  ])('does not bring back a tenant that is $how, though an object made by hand fails its deletion', async (row) => {
    const { how, name, block } = row;
    const { device } = rig.bigip;
    await createBackend(name, `10.${block}.0.1`);
    // The sweeps of another tenant stand in for a clock.
    await Promise.all([declare(name, tenant(name)), declare('clock', tenant('clock'))]);
    const first = await start(SWEEP_OFTEN, '--delete-delay=0');
    device.byHand.addObject(`/${name}/note`);
    const [posts, events] = [record(isPost), device.memberEvents.length];

    if (how === 'undeclared') await rig.api.delete(`ConfigMap/${rig.hub}/${name}`);
    else await rig.api.apply(hubOf(name, undefined, { hub: rig.hub, labels: { as3: 'false' } }));
    async function expectGoneDespite(agent, address) {
      expect((await warning(agent, 'Rejected')).msg).toContain('objects made by hand');
      await runPodOf(rig.api, name, address);
      await sweeps(agent, 'clock');
      expect(object('ltm pool', poolOf(name))).toBeUndefined();
      expect(object('ltm virtual', `/${name}/app/pool0_vs`)).toBeUndefined();
      expect(device.memberEvents.slice(events)).toMatchObject([{ event: 'removed' }]);
      expect(posts.filter(({ body }) => JSON.parse(body).declaration[name]?.app)).toEqual([]);
    }
    await expectGoneDespite(first, `10.${block}.0.2`);
    await first.stop();
    await runPodOf(rig.api, name, `10.${block}.0.3`);
    const agent = await start(SWEEP_OFTEN, '--delete-delay=0');
    await expectGoneDespite(agent, `10.${block}.0.4`);

    device.byHand.deleteObject(`/${name}/note`);
    await agent.until(() => !object('auth partition', name), { timeoutMs: 60_000 });
    await expect.poll(() => stored(name), { timeout: 30_000 }).toBeUndefined();
  });

  it.for([
    { when: 'as soon as AS3 has given up on it', name: 'bank', block: 7, isDue: () => true },
    { when: 'after the agent has read the device again', name: 'cash', block: 8, isDue: readsVirtuals('cash') },
  ])('blames no template for a script that is applied $when, and does not undo it', async (row) => {
    const { name, block, isDue } = row;
    await createBackend(name, `10.${block}.0.1`);
    await declare(name, tenant(name));
    const agent = await start(SWEEP_OFTEN);
    const posts = record(isPost);
    const apply = rig.bigip.lateScript();
    let gaveUp = false;
    let applied;
    const stop = rig.bigip.onReply((request, reply) => {
      gaveUp ||= reply.body.includes('taking longer than expected');
      if (!gaveUp || !isDue(request)) return;
      stop();
      const before = object('ltm pool', poolOf(name, 'pool1'));
      apply();
      applied = { before, after: object('ltm pool', poolOf(name, 'pool1')) };
    });
    onTestFinished(() => (stop(), applied ? undefined : apply()));

    await declare(name, tenant(name, { pools: 2 }));
    expect(await agent.until(() => applied)).toEqual({ before: undefined, after: expect.anything() });
    await runPodOf(rig.api, name, `10.${block}.0.2`);
    await agent.holds(name, [`10.${block}.0.1:8080`, `10.${block}.0.2:8080`]);
    await agent.until(async () => (await stored(name)).app.pool1, { intervalMs: 500 });
    await sweeps(agent, name);

    expect(object('ltm virtual', `/${name}/app/pool1_vs`).pool).toBe(poolOf(name, 'pool1'));
    expect(posts.filter(({ body }) => !JSON.parse(body).declaration[name].app.pool1)).toEqual([]);
    expect(agent.logs.filter(({ reason }) => reason === 'Rejected')).toEqual([]);
    expect(await tenantsIn(agent)).toMatchObject([{ state: 'synced' }]);
  });

  it('delivers a drain in one pool and an addition to another, and leaves no shared node behind', async () => {
    const { api } = rig;
    const setPods = (pool, ...endpoints) => api.apply(endpointSlice('crm', pool, endpoints));
    const services = ['pool0', 'pool1'].map((pool) => service('crm', pool, { tenant: 'crm', pool, selector: null }));
    await api.createAll([namespace('crm'), ...services]);
    await Promise.all([setPods('pool0', '10.9.0.1', '10.9.0.2'), setPods('pool1', '10.9.1.1')]);
    await declare('crm', tenant('crm', { pools: 2, slot: { shareNodes: true } }));
    await (await start('--pod-graceful-shutdown')).stop();

    // A stopped agent finds both changes at once.
    await setPods('pool0', { address: '10.9.0.1', ready: false, terminating: true, serving: true }, '10.9.0.2');
    await setPods('pool1', '10.9.1.1', '10.9.1.2');
    const states = [];
    const pools = () => ['pool0', 'pool1'].map((pool) => live('crm', pool).join(', ').replaceAll('/Common/', ''));
    onTestFinished(rig.bigip.onReply(() => String(states.at(-1)) !== String(pools()) && states.push(pools())));
    const agent = await start('--pod-graceful-shutdown');
    await agent.until(() => String(states.at(-1)).includes('disabled'));
    expect(states).toEqual([
      ['10.9.0.1:8080, 10.9.0.2:8080', '10.9.1.1:8080'],
      ['10.9.0.1:8080, 10.9.0.2:8080', '10.9.1.1:8080, 10.9.1.2:8080'],
      ['10.9.0.1:8080 disabled, 10.9.0.2:8080', '10.9.1.1:8080, 10.9.1.2:8080'],
    ]);

    await Promise.all([setPods('pool0', '10.9.0.2'), setPods('pool1', '10.9.1.1')]);
    await agent.holds('crm', ['/Common/10.9.0.2:8080']);
    await agent.holds('crm', ['/Common/10.9.1.1:8080'], 'pool1');
    await agent.until(() => !object('ltm node', '/Common/10.9.0.1') && !object('ltm node', '/Common/10.9.1.2'));

    await createBackend('help', '10.9.0.1', '10.9.1.2');
    await declare('help', tenant('help'));
    await agent.holds('help', ['10.9.0.1:8080', '10.9.1.2:8080']);
    await expectUntroubled(agent);
  });

  it("leaves AS3 alone while its stored version stays the same, and notices another client's post", async () => {
    await createBackend('chat', '10.10.0.1');
    await declare('chat', tenant('chat'));
    const agent = await start(SWEEP_OFTEN);
    const destination = () => object('ltm virtual', '/chat/app/pool0_vs').destination;
    const [before, theirs] = [destination(), await stored('chat')];
    await sweeps(agent, 'chat');
    const [copies, versions] = [record(readsStoredCopy), record(readsVersion)];
    await agent.until(() => versions.length >= 3);
    expect(copies).toEqual([]);

    // A sweep does not compare ports, so only the stored copy shows this.
    theirs.app.pool0_vs.virtualPort = 9999;
    const scripts = rig.bigip.device.scripts.length;
    const { json } = await rig.bigip.call(`POST ${DECLARE}`, declaration({ chat: theirs }));
    expect(json.results).toMatchObject([{ message: 'success' }]);
    await agent.until(() => rig.bigip.device.scripts.length === scripts + 2);
    expect(destination()).toBe(before);
    expect(copies).not.toEqual([]);
  });
});
