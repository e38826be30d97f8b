// The built agent with direct updates on real AS3: whatever it has done by iControl REST, AS3 finds nothing to change.
import { describe, expect, it, onTestFinished } from 'vitest';
import { endpointSlice, namespace, service, tenant } from '../support/builders.ts';
import { awaitCatchUp, catchUp, DIRECT, skipClock, WAKE_OFTEN } from '../support/catch-up.ts';
import { programsMissing } from '../support/programs.ts';
import { warning } from '../support/reports.ts';
import { poolOf, tenantWith } from '../support/tenants.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { as3Missing } from './checkout.ts';
import { expectUntroubled, useRig } from './rig.ts';

const DRAIN = '--pod-graceful-shutdown';
const PRIORITY = 'cis.f5.com/as3-pool-member-priorityGroup';
const SETTINGS = { ratio: 3, dynamicRatio: 2, connectionLimit: 90, rateLimit: 50 };

const draining = (address, serving = true) => ({ address, terminating: true, serving });
const nameOf = (address) => `${address}${address.includes(':') ? '.' : ':'}8080`;

describe.skipIf(as3Missing || programsMissing)('direct updates beside real AS3', () => {
  const { rig, declare, start, live, object, stored } = useRig();

  const setPods = (name, ...endpoints) => rig.api.apply(endpointSlice(name, 'web', endpoints));
  const nodes = () => [...rig.bigip.device.config.all('ltm node').keys()].sort();

  async function createTeam(name, addresses, template = tenant(name)) {
    await rig.api.createAll([namespace(name), service(name, 'web', { tenant: name, selector: null })]);
    await Promise.all([setPods(name, ...addresses), declare(name, template)]);
  }

  /** From now on: what AS3 says of each posted tenant, the members that come and go, and AS3's scripts. */
  function record() {
    const { device } = rig.bigip;
    const [results, events, scripts] = [[], device.memberEvents.length, device.scripts.length];
    const stop = rig.bigip.onReply(({ method, path }, { status, body }) => {
      if (method !== 'POST' || !path.startsWith(DECLARE)) return;
      const said = JSON.parse(body).results ?? [{ tenant: 'request', message: status }];
      results.push(...said.map(({ tenant, message }) => `${tenant} ${message}`));
    });
    onTestFinished(stop);
    return {
      results,
      events: () => device.memberEvents.slice(events).map(({ event, member }) => `${event} ${member}`),
      scripts: () => device.scripts.slice(scripts),
    };
  }

  /** One pod comes, is drained, gives its address to a new pod, and outlives the first. */
  const lifeOf = (old, fresh) => [
    { pods: [old, fresh], members: [nameOf(old), nameOf(fresh)] },
    { pods: [old, draining(fresh)], members: [nameOf(old), `${nameOf(fresh)} disabled`] },
    { pods: [old, draining(fresh, false)], members: [nameOf(old), `${nameOf(fresh)} offline`] },
    { pods: [old, fresh], members: [nameOf(old), nameOf(fresh)] },
    { pods: [fresh], members: [nameOf(fresh)] },
  ];

  it('finds no change after each addition, drain and removal, and never makes a member again', async () => {
    const metadata = { team: { value: 'shop' }, note: { value: 'short-lived', persist: false } };
    const slot = { servicePort: 80, serverAddresses: [] };
    const fixed = { servicePort: 8080, serverAddresses: ['10.1.9.9'], ratio: 7 };
    const withMembers = (name, ...members) =>
      tenantWith(name, { pool0: { class: 'Pool', monitors: ['http'], members } });
    const teams = [
      { name: 'plain', old: '10.1.0.1', fresh: '10.1.0.2' },
      { name: 'six', old: '2001:db8::1', fresh: '2001:db8::2:0:0:a', members: [{ ...slot, ...SETTINGS }] },
      { name: 'limits', old: '10.1.1.1', fresh: '10.1.1.2', members: [{ ...slot, ...SETTINGS, metadata }] },
      { name: 'remarked', old: '10.1.2.1', fresh: '10.1.2.2', members: [{ ...slot, remark: 'the web pods' }] },
      { name: 'described', old: '10.1.3.1', fresh: '10.1.3.2', members: [{ ...slot, description: 'the web pods' }] },
      { name: 'static', old: '10.1.4.1', fresh: '10.1.4.2', members: [fixed, slot], others: ['10.1.9.9:8080'] },
      {
        ...{ name: 'groups', old: '10.1.5.1', fresh: '10.1.5.2', others: ['10.1.5.9:8080'] },
        members: [slot, { ...slot, priorityGroup: 5, ratio: 2 }],
      },
    ];
    for (const { name, old, members } of teams) await createTeam(name, [old], members && withMembers(name, ...members));
    await rig.api.apply(service('groups', 'web', { tenant: 'groups', selector: null, labels: { [PRIORITY]: '5' } }));
    const spare = service('groups', 'spare', { tenant: 'groups', selector: null });
    await rig.api.createAll([spare, endpointSlice('groups', 'spare', ['10.1.5.9'])]);
    const agent = await start(...DIRECT, DRAIN);
    const names = teams.map(({ name }) => name);
    const properties = (name, address) => rig.bigip.device.members(poolOf(name))[`/${name}/${nameOf(address)}`];
    const { results, events, scripts } = record();

    for (const step of lifeOf('', '').keys()) {
      for (const { name, old, fresh, others = [] } of teams) {
        const { pods, members } = lifeOf(old, fresh)[step];
        await setPods(name, ...pods);
        await agent.holds(name, [...members, ...others]);
      }
      expect(results, `before catch-up ${step}`).toEqual([]);
      await catchUp(agent, ...names);
      expect(results.splice(0).sort(), `catch-up ${step}`).toEqual(names.map((name) => `${name} no change`).sort());
      if (step !== 1) continue;
      expect(properties('remarked', '10.1.2.2').description).toBe('hubsync: disabled');
      expect((await stored('remarked')).app.pool0.members).toContainEqual(
        expect.objectContaining({ serverAddresses: ['10.1.2.2'], adminState: 'disable', remark: 'hubsync: disabled' }),
      );
    }

    expect(events()).toEqual([
      ...teams.map(({ name, fresh }) => `added /${name}/${nameOf(fresh)}`),
      ...teams.map(({ name, old }) => `removed /${name}/${nameOf(old)}`),
    ]);
    expect(scripts()).toEqual([]);
    const kept = [...teams.map(({ name, fresh }) => `/${name}/${fresh}`), '/static/10.1.9.9', '/groups/10.1.5.9'];
    expect(nodes()).toEqual(kept.sort());
    expect(properties('limits', '10.1.1.2')).toMatchObject({ ratio: '3', connectionLimit: '90', rateLimit: '50' });
    expect(properties('groups', '10.1.5.2')).toMatchObject({ priorityGroup: '5', ratio: '2' });
    expect(properties('described', '10.1.3.2').description).toBe('the web pods');
    await expectUntroubled(agent);
  });

  it('makes a drained member again with every change of its state, when that goes by AS3', async () => {
    await createTeam('control', ['10.2.0.1']);
    const agent = await start(DRAIN);
    const { results, events } = record();
    for (const { pods, members } of lifeOf('10.2.0.1', '10.2.0.2')) {
      await setPods('control', ...pods);
      await agent.holds('control', members);
    }
    const again = ['removed /control/10.2.0.2:8080', 'added /control/10.2.0.2:8080'];
    expect(events()).toEqual([again[1], ...again, ...again, ...again, 'removed /control/10.2.0.1:8080']);
    expect(new Set(results)).toEqual(new Set(['control success']));
  });

  it('forces a shared node offline, and leaves its removal and its count to AS3', async () => {
    const shared = (name) => tenant(name, { slot: { shareNodes: true } });
    await createTeam('left', ['10.3.0.1', '10.3.0.2'], shared('left'));
    await createTeam('right', ['10.3.0.1', '10.3.0.3'], shared('right'));
    const agent = await start(...DIRECT);
    const references = () => object('ltm node', '/Common/10.3.0.1')?.metadata.get('references').value;
    expect(references()).toBe('2');
    const { results, events } = record();

    await removesByPost(agent, 'left', '10.3.0.2', ['/Common/10.3.0.1:8080 offline', '/Common/10.3.0.2:8080']);
    expect([references(), live('right')]).toEqual(['1', ['/Common/10.3.0.1:8080', '/Common/10.3.0.3:8080']]);
    await removesByPost(agent, 'right', '10.3.0.3', ['/Common/10.3.0.1:8080 offline', '/Common/10.3.0.3:8080']);
    expect(nodes()).toEqual(['/Common/10.3.0.2', '/Common/10.3.0.3']);
    expect(results).toEqual(['left success', 'right success']);
    expect(events()).toEqual(Array(2).fill('removed /Common/10.3.0.1:8080'));
    await expectUntroubled(agent);
  });

  it('forces a member in a route domain offline, and leaves its removal to AS3', async () => {
    await createTeam('domain', ['10.4.0.1', '10.4.0.2'], tenantWith('domain', {}, { defaultRouteDomain: 5 }));
    const agent = await start(...DIRECT);
    const { results, events } = record();
    await removesByPost(agent, 'domain', '10.4.0.2', ['10.4.0.1%5:8080 offline', '10.4.0.2%5:8080']);
    expect([results, events()]).toEqual([['domain success'], ['removed /domain/10.4.0.1%5:8080']]);
    expect(nodes()).toEqual(['/domain/10.4.0.2%5']);
    await expectUntroubled(agent);
  });

  /** Leaves the team one pod. `meanwhile` is what its pool must hold while AS3's script has yet to run. */
  async function removesByPost(agent, name, remaining, meanwhile) {
    const { device } = rig.bigip;
    const apply = device.holdScript();
    await setPods(name, remaining);
    const held = await agent.until(() => device.holdsScript && live(name)).finally(apply);
    expect(held).toEqual(meanwhile);
    await agent.holds(name, meanwhile.slice(1));
    await awaitCatchUp(agent);
  }

  it.for([
    { first: 'giver', second: 'taker', block: 5 },
    { first: 'taker', second: 'giver', block: 6 },
  ])('hands an address over, with a third post between the catch-ups: $first first', async ({ block, ...order }) => {
    const [giver, taker, third] = ['giver', 'taker', 'third'].map((role) => role + block);
    const [first, second] = [order.first + block, order.second + block];
    const [moving, a, b, c, extra] = [1, 2, 3, 4, 5].map((host) => `10.${block}.0.${host}`);
    const pods = { [giver]: [moving, a], [taker]: [b], [third]: [c] };
    for (const [name, addresses] of Object.entries(pods)) await createTeam(name, addresses);
    const agent = await start(...DIRECT);
    const { results, events } = record();
    async function change(name, addresses) {
      await setPods(name, ...(pods[name] = addresses));
      await agent.holds(name, addresses.map(nameOf));
    }
    async function editThird(remark) {
      await declare(third, tenantWith(third, {}, { remark }));
      await agent.until(() => results.length > 0);
      expect(results.splice(0)).toEqual([expect.stringMatching(`^${third} (success|no change)$`)]);
    }

    // An earlier update makes this tenant's catch-up due first.
    await change(first, [...pods[first], extra]);
    await awaitCatchUp(agent, first);
    await skipClock(agent);
    await change(giver, pods[giver].slice(1));
    await change(taker, [moving, ...pods[taker]]);
    await editThird('while both are behind');
    await awaitCatchUp(agent, giver, taker);
    await skipClock(agent);
    await awaitCatchUp(agent, second);
    expect(results.splice(0)).toEqual([`${first} no change`]);
    await editThird('while one is behind');
    await catchUp(agent, second);

    expect(results).toEqual([`${second} no change`]);
    const moved = [`removed /${giver}/${nameOf(moving)}`, `added /${taker}/${nameOf(moving)}`];
    expect(events()).toEqual([`added /${first}/${nameOf(extra)}`, ...moved]);
    await expectUntroubled(agent);
  });

  it('finds its direct updates after a crash, and undoes those that the pods have undone meanwhile', async () => {
    await createTeam('ahead', ['10.7.0.1', '10.7.0.2']);
    await createTeam('back', ['10.7.1.1', '10.7.1.2']);
    const first = await start(...DIRECT, DRAIN);
    const { results, events } = record();
    await setPods('ahead', draining('10.7.0.2'), '10.7.0.3');
    await setPods('back', draining('10.7.1.2'), '10.7.1.3');
    await first.holds('ahead', ['10.7.0.2:8080 disabled', '10.7.0.3:8080']);
    await first.holds('back', ['10.7.1.2:8080 disabled', '10.7.1.3:8080']);
    await awaitCatchUp(first, 'ahead', 'back');
    await first.kill();
    await setPods('back', '10.7.1.1', '10.7.1.2');
    const before = events().length;

    const agent = await start(...DIRECT, DRAIN);
    await agent.holds('back', ['10.7.1.1:8080', '10.7.1.2:8080']);
    await catchUp(agent, 'ahead');
    expect(results).toEqual(['ahead no change']);
    expect(events().slice(before)).toEqual(['added /back/10.7.1.1:8080', 'removed /back/10.7.1.3:8080']);
    expect(live('ahead')).toEqual(['10.7.0.2:8080 disabled', '10.7.0.3:8080']);
    expect(nodes()).toEqual(['/ahead/10.7.0.2', '/ahead/10.7.0.3', '/back/10.7.1.1', '/back/10.7.1.2']);
    await expectUntroubled(agent);
  });

  it('removes a node that a crash has left without a member', async () => {
    await createTeam('litter', ['10.8.0.1']);
    await (await start(...DIRECT)).kill();
    await rig.bigip.call('POST /mgmt/tm/ltm/node', { name: '10.8.0.2', partition: 'litter', address: '10.8.0.2' });
    expect(nodes()).toContain('/litter/10.8.0.2');
    const { results, events } = record();

    const agent = await start(...DIRECT);
    expect((await warning(agent, 'DriftRepaired')).msg).toContain('node 10.8.0.2 is left over');
    expect([nodes(), results, events()]).toEqual([['/litter/10.8.0.1'], ['litter success'], []]);
  });

  it('changes nothing on the device when the mode is switched on or off', async () => {
    await createTeam('switch', ['10.9.0.1', '10.9.0.2'], tenant('switch', { slot: SETTINGS }));
    await (await start()).stop();
    const { results, events, scripts } = record();
    const agent = await start(...DIRECT);
    await agent.until(() => results.length > 0);
    await awaitCatchUp(agent);
    expect([results.splice(0), events(), scripts()]).toEqual([['switch no change'], [], []]);

    await setPods('switch', '10.9.0.2', '10.9.0.3');
    await awaitCatchUp(agent, 'switch');
    await agent.stop();
    const last = await start(WAKE_OFTEN);
    await catchUp(last, 'switch');
    await expectUntroubled(last);
    expect([results, scripts()]).toEqual([['switch no change'], []]);
    expect(events()).toEqual(['added /switch/10.9.0.3:8080', 'removed /switch/10.9.0.1:8080']);
  });

  it('changes the state of marked members by post, once the mode is off', async () => {
    const pods = ['10.11.0.1', '10.11.0.2', '10.11.0.3'];
    await createTeam('marked', pods, tenant('marked', { slot: { remark: 'the web pods' } }));
    const first = await start(...DIRECT, DRAIN);
    await setPods('marked', pods[0], draining(pods[1]), draining(pods[2]));
    await first.holds('marked', [nameOf(pods[0]), `${nameOf(pods[1])} disabled`, `${nameOf(pods[2])} disabled`]);
    await first.stop();
    await setPods('marked', pods[0], pods[1], draining(pods[2], false));
    const { results } = record();

    const agent = await start(DRAIN);
    const descriptions = () =>
      Object.values(rig.bigip.device.members(poolOf('marked'))).map((each) => each.description);
    await agent.until(() => descriptions().every((each) => each?.includes('the web pods')));
    expect(live('marked')).toEqual([nameOf(pods[0]), nameOf(pods[1]), `${nameOf(pods[2])} offline`]);
    expect(new Set(results)).toEqual(new Set(['marked success']));
    await expectUntroubled(agent);
  });

  it('makes no member again when the mode is switched on or off during a drain', async () => {
    await createTeam('midway', ['10.10.0.1', draining('10.10.0.2')]);
    await (await start(DRAIN)).stop();
    const { results, events } = record();
    for (const [index, flags] of [DIRECT, []].entries()) {
      const agent = await start(...flags, DRAIN);
      await agent.until(() => results.length > index);
      await expectUntroubled(agent);
      await agent.stop();
      expect([live('midway'), events()]).toEqual([['10.10.0.1:8080', '10.10.0.2:8080 disabled'], []]);
    }
  });
});
