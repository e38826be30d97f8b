// The built agent between a real API server and real AS3. What counts is what the stub device holds.
import { describe, expect, it } from 'vitest';
import { declaration, tenant } from '../support/builders.ts';
import { runPodOf } from '../support/estate.ts';
import { removePod, setPodReady } from '../support/kubelet.ts';
import { programsMissing } from '../support/programs.ts';
import { leftByCis, poolOf, tenantWith } from '../support/tenants.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { as3Missing } from './checkout.ts';
import { expectUntroubled, useRig } from './rig.ts';
import { CERTIFICATE, common, virtual } from './sequences/steps.ts';

describe.skipIf(as3Missing || programsMissing)('the agent on real AS3', () => {
  const { rig, declare, createBackend, start, live, object, stored, recordPosts } = useRig();

  it('creates tenants, follows pods, drains, edits and deletes, and posts only the tenant concerned', async () => {
    const [first] = await createBackend('shop', '10.1.0.1');
    await createBackend('blog', '10.2.0.1');
    await Promise.all([declare('shop', tenant('shop')), declare('blog', tenant('blog'))]);
    const agent = await start('--pod-graceful-shutdown', '--delete-delay=0');
    expect([live('shop'), live('blog')]).toEqual([['10.1.0.1:8080'], ['10.2.0.1:8080']]);
    const posted = recordPosts();

    const second = await runPodOf(rig.api, 'shop', '10.1.0.2');
    await agent.holds('shop', ['10.1.0.1:8080', '10.1.0.2:8080']);
    await setPodReady(rig.api, second, false);
    await agent.holds('shop', ['10.1.0.1:8080']);
    await setPodReady(rig.api, second, true);
    await agent.holds('shop', ['10.1.0.1:8080', '10.1.0.2:8080']);

    await rig.api.delete(first);
    await agent.holds('shop', ['10.1.0.1:8080 disabled', '10.1.0.2:8080']);
    await removePod(rig.api, first);
    await agent.holds('shop', ['10.1.0.2:8080']);
    await agent.until(() => !object('ltm node', '/shop/10.1.0.1'));

    await declare('shop', tenant('shop', { slot: { ratio: 5 } }));
    await agent.until(() => rig.bigip.device.members(poolOf('shop'))['/shop/10.1.0.2:8080'].ratio === '5');

    await rig.api.delete(`ConfigMap/${rig.hub}/shop`);
    await agent.until(async () => !object('auth partition', 'shop') && !(await stored('shop')));
    await expectUntroubled(agent);
    expect(new Set(posted().flat())).toEqual(new Set(['shop']));
    expect(live('blog')).toEqual(['10.2.0.1:8080']);
  });

  it('adopts a tenant that CIS left, without touching a member', async () => {
    await createBackend('crm', '10.3.0.1', '10.3.0.2');
    await rig.bigip.call(`POST ${DECLARE}`, declaration(leftByCis('crm', ['10.3.0.1', '10.3.0.2'])));
    await declare('crm', tenant('crm'));
    const scripts = rig.bigip.device.scripts.length;
    const agent = await start();
    expect(JSON.parse((await stored('crm')).constants.hubsync).source).toBe(`${rig.hub}/crm`);
    expect(rig.bigip.device.scripts.slice(scripts)).toEqual([]);

    await runPodOf(rig.api, 'crm', '10.3.0.3');
    await agent.holds('crm', ['10.3.0.1:8080', '10.3.0.2:8080', '10.3.0.3:8080']);
    await expectUntroubled(agent);
  });

  it('posts nothing after a restart of itself and of AS3, until a pod changes', async () => {
    await createBackend('mail', '10.4.0.1');
    await createBackend('wiki', '10.5.0.1');
    await Promise.all([declare('mail', tenant('mail')), declare('wiki', tenant('wiki'))]);
    await (await start()).stop();
    await rig.bigip.restart();

    const posted = recordPosts();
    const agent = await start();
    expect(posted()).toEqual([]);
    await runPodOf(rig.api, 'mail', '10.4.0.2');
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
    await runPodOf(rig.api, 'bank', '10.6.0.2');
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
    await runPodOf(rig.api, 'news', '10.7.0.2');
    await agent.holds('news', ['10.7.0.1:8080', '10.7.0.2:8080']);
    await runPodOf(rig.api, 'news', '10.7.0.3');
    await agent.holds('news', ['10.7.0.1:8080', '10.7.0.2:8080', '10.7.0.3:8080']);
    expect(object('ltm virtual', '/after/app/vs')).toMatchObject({ destination: '/after/192.0.2.1:80' });
    await expectUntroubled(agent);
  });

  it('renames a pool of Common, and keeps the old one until its last user has moved', async () => {
    const share = (name) => declare('common', { Common: common({ [name]: { class: 'Pool' } }) });
    const use = (user, address, name) => {
      const front = virtual(address, { pool: { use: `/Common/Shared/${name}` } });
      return declare(user, { [user]: { class: 'Tenant', app: { class: 'Application', front } } });
    };
    const poolOf = (user) => object('ltm virtual', `/${user}/app/front`)?.pool;
    await Promise.all([share('before'), use('help', '192.0.2.1', 'before'), use('late', '192.0.2.2', 'before')]);
    const agent = await start();
    await agent.until(() => [poolOf('help'), poolOf('late')].every((pool) => pool === '/Common/Shared/before'));
    await Promise.all([share('after'), use('help', '192.0.2.1', 'after')]);
    await agent.until(() => poolOf('help') === '/Common/Shared/after', { timeoutMs: 60_000 });
    await use('help', '192.0.2.3', 'after');
    await agent.until(() => object('ltm virtual', '/help/app/front').destination.includes('192.0.2.3'));
    expect(poolOf('late')).toBe('/Common/Shared/before');
    await use('late', '192.0.2.2', 'after');
    await agent.until(() => !object('ltm pool', '/Common/Shared/before'), { timeoutMs: 60_000 });
    expect([poolOf('help'), poolOf('late')]).toEqual(['/Common/Shared/after', '/Common/Shared/after']);
    await expectUntroubled(agent);
  });
});
