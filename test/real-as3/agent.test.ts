// The built agent between a real API server and real AS3. What counts is what the stub device holds.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { declaration, namespace, tenant } from '../support/builders.ts';
import { startCluster } from '../support/cluster.ts';
import { runPodOf, startAgentOn } from '../support/estate.ts';
import { removePod, setPodReady } from '../support/kubelet.ts';
import { programsMissing } from '../support/programs.ts';
import { settled, statusOf } from '../support/reports.ts';
import { hubOf, leftByCis, poolOf, serviceOf, tenantWith } from '../support/tenants.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { startRealAs3 } from './bigip.ts';
import { as3Missing } from './checkout.ts';
import { CERTIFICATE, common, virtual } from './sequences/steps.ts';

describe.skipIf(as3Missing || programsMissing)('the agent on real AS3', () => {
  let cluster, api, bigip, caFile;
  /** Each test has a hub namespace of its own, and an empty device. */
  let hub;
  let tests = 0;

  beforeAll(async () => {
    bigip = await startRealAs3();
    cluster = await startCluster({ controllers: ['endpointslice'] });
    api = cluster.api;
    caFile = join(cluster.folder, 'bigip.pem');
    writeFileSync(caFile, bigip.cert);
  }, 240_000);
  afterAll(() => Promise.all([cluster?.stop(), bigip?.stop()]));
  beforeEach(async () => {
    hub = `hub${++tests}`;
    await api.create(namespace(hub));
    bigip.wipe();
  });

  const declare = (name, ...tenants) => api.apply(hubOf(name, declaration(...tenants), { hub }));

  /** A namespace with a Service that feeds the tenant of its name. Resolves to the pods, once their slice has them. */
  async function createBackend(name, ...addresses) {
    await api.createAll([namespace(name), serviceOf(name)]);
    const pods = await Promise.all(addresses.map((address) => runPodOf(api, name, address)));
    const listed = async () =>
      (await api.list('EndpointSlice', { namespace: name })).flatMap((one) => one.endpoints ?? []);
    await expect.poll(listed, { timeout: 30_000 }).toHaveLength(addresses.length);
    return pods;
  }

  async function start(...flags) {
    const appliance = [`--bigip-url=${bigip.url}`, `--bigip-ca-file=${caFile}`];
    const agent = await startAgentOn(cluster, [...appliance, `--namespace=${hub}`, ...flags]);
    await settled(agent);
    /** Waits until the team's live pool has exactly these members. */
    const holds = (name, expected) =>
      agent.until(() => String(live(name)) === String(expected), { label: `${name} to hold ${expected.join(', ')}` });
    return { ...agent, holds };
  }

  function live(name) {
    const members = Object.entries(bigip.device.members(poolOf(name)) ?? {});
    const describeMember = ([path, { session }]) =>
      path.replace(`/${name}/`, '') + (session === 'user-disabled' ? ' disabled' : '');
    return members.map(describeMember).sort();
  }

  const object = (kind, path) => bigip.device.config.get(kind, path);
  const stored = async (name) => (await bigip.call(`GET ${DECLARE}/${name}`)).json?.[name];

  /** Gives a function that lists the tenants of each post from now on. */
  function recordPosts() {
    const before = bigip.posts.length;
    return () => bigip.posts.slice(before).map(({ tenants }) => tenants);
  }

  async function expectUntroubled(agent) {
    await expect.poll(async () => (await statusOf(agent)).problems, { timeout: 30_000 }).toEqual([]);
    await settled(agent);
  }

  it('creates tenants, follows pods, drains, edits and deletes, and posts only the tenant concerned', async () => {
    const [first] = await createBackend('shop', '10.1.0.1');
    await createBackend('blog', '10.2.0.1');
    await Promise.all([declare('shop', tenant('shop')), declare('blog', tenant('blog'))]);
    const agent = await start('--pod-graceful-shutdown', '--delete-delay=0');
    expect([live('shop'), live('blog')]).toEqual([['10.1.0.1:8080'], ['10.2.0.1:8080']]);
    const posted = recordPosts();

    const second = await runPodOf(api, 'shop', '10.1.0.2');
    await agent.holds('shop', ['10.1.0.1:8080', '10.1.0.2:8080']);
    await setPodReady(api, second, false);
    await agent.holds('shop', ['10.1.0.1:8080']);
    await setPodReady(api, second, true);
    await agent.holds('shop', ['10.1.0.1:8080', '10.1.0.2:8080']);

    await api.delete(first);
    await agent.holds('shop', ['10.1.0.1:8080 disabled', '10.1.0.2:8080']);
    await removePod(api, first);
    await agent.holds('shop', ['10.1.0.2:8080']);
    await agent.until(() => !object('ltm node', '/shop/10.1.0.1'));

    await declare('shop', tenant('shop', { slot: { ratio: 5 } }));
    await agent.until(() => bigip.device.members(poolOf('shop'))['/shop/10.1.0.2:8080'].ratio === '5');

    await api.delete(`ConfigMap/${hub}/shop`);
    await agent.until(async () => !object('auth partition', 'shop') && !(await stored('shop')));
    await expectUntroubled(agent);
    expect(new Set(posted().flat())).toEqual(new Set(['shop']));
    expect(live('blog')).toEqual(['10.2.0.1:8080']);
  });

  it('adopts a tenant that CIS left, without touching a member', async () => {
    await createBackend('crm', '10.3.0.1', '10.3.0.2');
    await bigip.call(`POST ${DECLARE}`, declaration(leftByCis('crm', ['10.3.0.1', '10.3.0.2'])));
    await declare('crm', tenant('crm'));
    const scripts = bigip.device.scripts.length;
    const agent = await start();
    expect(JSON.parse((await stored('crm')).constants.hubsync).source).toBe(`${hub}/crm`);
    expect(bigip.device.scripts.slice(scripts)).toEqual([]);

    await runPodOf(api, 'crm', '10.3.0.3');
    await agent.holds('crm', ['10.3.0.1:8080', '10.3.0.2:8080', '10.3.0.3:8080']);
    await expectUntroubled(agent);
  });

  it('posts nothing after a restart of itself and of AS3, until a pod changes', async () => {
    await createBackend('mail', '10.4.0.1');
    await createBackend('wiki', '10.5.0.1');
    await Promise.all([declare('mail', tenant('mail')), declare('wiki', tenant('wiki'))]);
    await (await start()).stop();
    await bigip.restart();

    const posted = recordPosts();
    const agent = await start();
    expect(posted()).toEqual([]);
    await runPodOf(api, 'mail', '10.4.0.2');
    await agent.holds('mail', ['10.4.0.1:8080', '10.4.0.2:8080']);
    await expectUntroubled(agent);
    expect(posted()).toEqual([['mail']]);
  });

  it('delivers a pod change in a few posts to a tenant with a Certificate named useCert', async () => {
    await createBackend('bank', '10.6.0.1');
    await declare('bank', tenantWith('bank', { useCert: CERTIFICATE }));
    // A start reads the lock key that AS3 shows for this tenant, and never accepts.
    await (await start()).stop();
    const agent = await start();
    const posted = recordPosts();
    await runPodOf(api, 'bank', '10.6.0.2');
    await agent.until(() => live('bank').length === 2 || posted().length > 3);
    expect(live('bank')).toEqual(['10.6.0.1:8080', '10.6.0.2:8080']);
    await expectUntroubled(agent);
    expect(posted().length).toBeLessThanOrEqual(3);
  });

  it("posts a renamed tenant that keeps its virtual address at once after the old one's deletion", async () => {
    const named = (name) => ({ [name]: { class: 'Tenant', app: { class: 'Application', vs: virtual('192.0.2.1') } } });
    await createBackend('news', '10.7.0.1');
    await Promise.all([declare('news', tenant('news')), declare('site', named('before'))]);
    const agent = await start('--delete-delay=3');
    await declare('site', named('after'));
    await agent.until(() => !object('auth partition', 'before'));

    // Another tenant's changes stand in for a clock: two of them, both later than the deletion, must not overtake it.
    await runPodOf(api, 'news', '10.7.0.2');
    await agent.holds('news', ['10.7.0.1:8080', '10.7.0.2:8080']);
    await runPodOf(api, 'news', '10.7.0.3');
    await agent.holds('news', ['10.7.0.1:8080', '10.7.0.2:8080', '10.7.0.3:8080']);
    expect(object('ltm virtual', '/after/app/vs')).toMatchObject({ destination: '/after/192.0.2.1:80' });
    await expectUntroubled(agent);
  });

  it('renames a pool of Common together with its user', async () => {
    const using = (name) => {
      const front = virtual('192.0.2.1', { pool: { use: `/Common/Shared/${name}` } });
      return Promise.all([
        declare('common', { Common: common({ [name]: { class: 'Pool' } }) }),
        declare('help', { help: { class: 'Tenant', app: { class: 'Application', front } } }),
      ]);
    };
    await using('before');
    const agent = await start();
    await agent.until(() => object('ltm virtual', '/help/app/front')?.pool === '/Common/Shared/before');
    await using('after');
    await agent.until(() => !object('ltm pool', '/Common/Shared/before'), { timeoutMs: 60_000 });
    expect(object('ltm virtual', '/help/app/front').pool).toBe('/Common/Shared/after');
    await expectUntroubled(agent);
  });
});
