// The iControl REST client, over HTTPS, against the simulator and against the stub device that real AS3 has configured.
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { As3 } from '../../src/bigip/as3.ts';
import { httpsSender } from '../../src/bigip/http.ts';
import { Session } from '../../src/bigip/session.ts';
import { serveAppliance } from '../../src/sim/appliance-server.ts';
import { Appliance } from '../../src/sim/appliance.ts';
import { until } from '../support/wait.ts';
import { startRealAs3 } from './bigip.ts';
import { as3Missing } from './checkout.ts';
import {
  app,
  CERTIFICATE,
  common,
  DRAINED,
  member,
  pool,
  post,
  SHARED,
  tenant,
  virtual,
  web,
} from './sequences/steps.ts';

async function simulator() {
  const appliance = new Appliance();
  const { url, cert, close } = await serveAppliance(appliance);
  const { byHand, connections, unreachable } = appliance;
  return {
    url,
    cert,
    byHand,
    connections,
    stop: close,
    wipe: () => appliance.wipe(),
    markDown: (ip) => unreachable.add(ip),
    slowPost() {
      appliance.inject({ name: 'tenant-slow', ms: 1000 });
      return { hasBegun: () => appliance.busy, end() {} };
    },
  };
}

async function realAs3() {
  const bigip = await startRealAs3();
  const { byHand, connections, monitorStates } = bigip.device;
  const slowPost = () => ({ end: bigip.device.holdScript(), hasBegun: () => bigip.device.holdsScript });
  return { ...bigip, byHand, connections, slowPost, markDown: (ip) => monitorStates.set(ip, 'down') };
}

const TARGETS = [['the simulator', simulator], ...(as3Missing ? [] : [['real AS3', realAs3]])];

describe.each(TARGETS)('%s', (_name, start) => {
  let target, session, as3, device;
  beforeAll(async () => {
    target = await start();
    const trust = { insecure: false, fingerprints: [], authorities: async () => [target.cert] };
    session = new Session(httpsSender(new URL(target.url), trust), () => ({ username: 'admin', password: 'admin' }));
    as3 = new As3('bigip', session);
    device = as3.device;
  });
  beforeEach(() => target.wipe());
  afterAll(() => target?.stop());

  async function declare(tenants) {
    const result = await as3.post(post(tenants).body);
    expect([...result.tenants.values()].filter(({ kind }) => kind !== 'applied')).toEqual([]);
    return [...result.tenants.values()].some(({ changed }) => changed);
  }
  const brief = (members) => members.map(({ path, node, port }) => `${path} ${node} ${port}`).sort();

  it('reads admin states, verdicts, reasons and connections', async () => {
    const members = [
      member(['10.9.0.1', '10.9.0.2', '10.9.0.3']),
      member(['10.9.0.4'], { ...DRAINED, description: 'going' }),
    ];
    const front = virtual('192.0.2.1', { pool: 'web' });
    await declare({
      T: app({ web: { ...pool(...members), monitors: ['tcp'] }, bare: pool(member(['10.9.0.1'])), front }),
    });
    await declare({ U: app({ front: virtual('192.0.2.2') }) });
    target.markDown('10.9.0.2');
    target.byHand.forceOffline('/T/A/web', '10.9.0.3');
    target.connections.set('10.9.0.1', 7);

    const pools = await device.pools('T');
    expect(pools.get('A/web')).toMatchObject([
      { path: '/T/10.9.0.1', node: '10.9.0.1', port: 80, admin: 'enabled', monitor: 'up' },
      { path: '/T/10.9.0.2', node: '10.9.0.2', port: 80, admin: 'enabled', monitor: 'down' },
      { path: '/T/10.9.0.3', node: '10.9.0.3', port: 80, admin: 'offline', monitor: 'unknown' },
      { path: '/T/10.9.0.4', node: '10.9.0.4', port: 80, admin: 'disabled', monitor: 'up', description: 'going' },
    ]);
    expect(pools.get('A/bare')).toMatchObject([{ monitor: 'none' }]);
    expect(await device.members('T', 'A/web')).toEqual(pools.get('A/web'));
    expect((await device.memberDetails('T', 'A/web')).slice(0, 2)).toEqual([
      { path: '/T/10.9.0.1', port: 80, connections: 7, reason: 'Pool member is available' },
      {
        path: '/T/10.9.0.2',
        port: 80,
        connections: 0,
        reason: '/Common/tcp: No successful responses received before deadline',
      },
    ]);
    expect(await device.virtualDetails('T')).toEqual([
      {
        name: 'A/front',
        destination: '192.0.2.1:80',
        availability: 'available',
        reason: 'The virtual server is available',
      },
    ]);
  });

  it('gives the address of every kind of node', async () => {
    await session.request('POST', '/mgmt/tm/ltm/node', { name: 'db', partition: 'Common', address: '10.0.0.9' });
    const named = (name, address) => ({ servicePort: 81, servers: [{ name, address }] });
    await declare({
      T: web(
        member(['2001:DB8:0:0::1', '10.0.0.1%7', '10.0.0.9']),
        member(['10.0.0.2'], SHARED),
        named('one', '10.0.0.3'),
      ),
      U: { ...web(member(['10.0.1.1', '2001:db8::2', '10.0.1.2%7']), named('two', '10.0.1.3')), defaultRouteDomain: 5 },
    });
    const expected = {
      T: [
        '/Common/10.0.0.2 10.0.0.2 80',
        '/Common/db 10.0.0.9 80',
        '/T/10.0.0.1%7 10.0.0.1%7 80',
        '/T/2001:db8::1 2001:db8::1 80',
        '/T/one 10.0.0.3 81',
      ],
      U: [
        '/U/10.0.1.1%5 10.0.1.1%5 80',
        '/U/10.0.1.2%7 10.0.1.2%7 80',
        '/U/2001:db8::2%5 2001:db8::2%5 80',
        '/U/two 10.0.1.3%5 81',
      ],
    };
    for (const [name, members] of Object.entries(expected)) {
      expect(brief((await device.pools(name)).get('A/web'))).toEqual(members);
      expect(brief(await device.members(name, 'A/web'))).toEqual(members);
    }
  });

  it('names the virtual servers of further addresses and of redirects', async () => {
    const tls = { class: 'TLS_Server', certificates: [{ certificate: 'site' }] };
    const front = { class: 'Service_HTTPS', virtualAddresses: ['192.0.2.1', '192.0.2.2'], serverTLS: 'tls' };
    await declare({ T: app({ site: CERTIFICATE, tls, front }) });
    expect(await device.virtuals('T')).toEqual(
      new Set(['A/front', 'A/front-1-', 'A/front-Redirect-', 'A/front-Redirect--1-']),
    );
  });

  it('tells a missing pool from an empty one', async () => {
    await declare({ T: tenant() });
    expect([await device.members('T', 'A/web'), await device.members('T', 'A/gone')]).toEqual([[], undefined]);
    expect([await device.memberDetails('T', 'A/web'), await device.memberDetails('T', 'A/gone')]).toEqual([[], []]);
    expect([await device.pools('T'), await device.pools('U')]).toEqual([new Map([['A/web', []]]), new Map()]);
  });

  it('reads one member, and tells a missing one', async () => {
    const drained = member(['2001:db8::1'], { ...DRAINED, remark: 'hubsync: disabled', priorityGroup: 2 });
    await declare({ T: web(member(['10.0.0.1', '10.0.0.2%5']), member(['10.0.0.3'], SHARED), drained) });
    const read = (path, rest) => device.member({ tenant: 'T', pool: 'A/web', path, port: 80, ...rest });

    expect(await read('/T/2001:db8::1')).toEqual({
      ...{ path: '/T/2001:db8::1', node: '2001:db8::1', port: 80, priorityGroup: 2 },
      ...{ admin: 'disabled', monitor: 'none', description: 'hubsync: disabled' },
    });
    const listed = await device.members('T', 'A/web');
    expect(listed).toHaveLength(4);
    for (const each of listed) expect(await read(each.path)).toEqual(each);
    const absent = [read('/T/10.0.0.9'), read('/T/10.0.0.1', { port: 81 }), read('/T/10.0.0.1', { pool: 'A/gone' })];
    expect(await Promise.all(absent)).toEqual([undefined, undefined, undefined]);
  });

  it("lists those of a tenant's nodes that a direct update can have made, used or not", async () => {
    const named = { servicePort: 81, servers: [{ name: 'one', address: '10.0.0.4' }] };
    await declare({
      T: web(member(['10.0.0.1', '2001:DB8:0::1', '10.0.0.2%5']), member(['10.0.0.3'], SHARED), named),
      U: tenant('10.0.1.1'),
    });
    await as3.writer.addNode('T', '10.0.0.5');
    expect((await device.nodes('T')).sort()).toEqual(['10.0.0.1', '10.0.0.5', '2001:db8::1']);
    expect([await device.nodes('U'), await device.nodes('V')]).toEqual([['10.0.1.1'], []]);
  });

  it('is idle except during a post, however that ends', async () => {
    expect(await as3.isIdle()).toBe(true);
    const { hasBegun, end } = target.slowPost();
    const posted = declare({ T: tenant('10.0.0.1') });
    await until(hasBegun);
    const during = await as3.isIdle();
    end();
    await posted;
    expect([during, await as3.isIdle()]).toEqual([false, true]);

    for (const U of [tenant('10.0.0.1'), web({ servicePort: 'none' })]) {
      expect((await as3.post(post({ U }).body)).kind).toBe('refused');
      expect(await as3.isIdle()).toBe(true);
    }
  });

  it('gives a version that follows the stored copy', async () => {
    expect(await device.storedVersion()).toBeUndefined();
    const versions = [];
    for (const last of [1, 2, 3, 4, 5, 6]) {
      await declare({ T: tenant(`10.0.0.${last}`) });
      versions.push(await device.storedVersion());
    }
    expect(new Set(versions).size).toBe(6);
    expect(await device.storedVersion()).toBe(versions.at(-1));
  });

  it.each([
    ['T', 'A', '10.0.0.2', '/T/10.0.0.2'],
    ['T', 'A', '2001:db8::2', '/T/2001:db8::2'],
    ['T', 'A', '10.0.0.2%5', '/T/10.0.0.2%5'],
    ['Common', 'Shared', '10.0.0.2', '/Common/Shared/10.0.0.2'],
  ])('writes members of %s/%s at %s so that AS3 finds no change', async (name, application, address, path) => {
    const { writer } = as3;
    const changes = (...more) => {
      const items = { web: pool(member(['10.0.0.1']), ...more) };
      return declare({ [name]: name === 'Common' ? common(items) : app(items) });
    };
    const ref = { tenant: name, pool: `${application}/web`, path, port: 80 };
    const settings = { ratio: 2, priorityGroup: 3, connectionLimit: 4, dynamicRatio: 5, rateLimit: 6 };
    await changes();

    expect([await writer.addNode(name, address), await writer.addMember(ref, settings)]).toEqual(['done', 'done']);
    expect([await writer.addNode(name, address), await writer.addMember(ref)]).toEqual(['exists', 'exists']);
    expect(await writer.deleteNode(path)).toBe('inUse');
    expect(await changes(member([address], settings))).toBe(false);
    for (const [admin, adminState] of Object.entries({ offline: 'offline', disabled: 'disable', enabled: 'enable' })) {
      expect(await writer.setAdmin(ref, { admin })).toBe('done');
      expect(await changes(member([address], { ...settings, adminState })), admin).toBe(false);
    }
    expect([await writer.deleteMember(ref), await writer.deleteNode(path)]).toEqual(['done', 'done']);
    expect([await writer.deleteMember(ref), await writer.deleteNode(path)]).toEqual(['missing', 'missing']);
    expect(await changes()).toBe(false);
  });

  it("does not take another tenant's address", async () => {
    await declare({ T: tenant(), U: tenant('10.0.0.1') });
    expect(await as3.writer.addNode('T', '10.0.0.1')).toBe('taken');
    expect(await as3.writer.addMember({ tenant: 'T', pool: 'A/web', path: '/T/10.0.0.1', port: 80 })).toBe('taken');
  });
});
