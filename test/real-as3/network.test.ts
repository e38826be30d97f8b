// Real AS3 beside the network client. The stub device has no tunnels, so only routes and ARP entries are tried.
import { describe, expect, it, onTestFinished } from 'vitest';
import { As3 } from '../../src/bigip/as3.ts';
import { httpsSender } from '../../src/bigip/http.ts';
import { Session } from '../../src/bigip/session.ts';
import { declaration } from '../support/builders.ts';
import { filled } from '../support/tenants.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { startRealAs3 } from './bigip.ts';
import { as3Missing } from './checkout.ts';

const ENTRIES = [
  ['k8s', { kind: 'route', name: 'k8s-a-192.0.2.1', key: '10.1.0.0/24', value: '192.0.2.1', description: 'k8s_bigip' }],
  [
    'Common',
    { kind: 'route', name: 'k8s-b-192.0.2.2', key: '10.2.0.0/24', value: '192.0.2.2', description: 'k8s_bigip' },
  ],
  ['Common', { kind: 'arp', name: 'k8s-10.1.0.1', key: '10.1.0.1', value: 'aa:bb:cc:00:00:01' }],
];

describe.skipIf(as3Missing)('real AS3', () => {
  it('leaves routes and ARP entries alone as it creates, changes and deletes tenants and Common', async () => {
    const bigip = await startRealAs3();
    onTestFinished(() => bigip.stop());
    const trust = { insecure: false, fingerprints: [], authorities: async () => [bigip.cert] };
    const session = new Session(httpsSender(new URL(bigip.url), trust), () => ({
      username: 'admin',
      password: 'admin',
    }));
    const { network } = new As3('bigip', session);
    await bigip.call('POST /mgmt/tm/auth/partition', { name: 'k8s' });
    for (const [partition, entry] of ENTRIES) {
      expect(await network.write({ verb: 'create', entry }, { mode: 'routes', partition, routeDomain: 0 }, {})).toBe(
        'done',
      );
    }
    const objects = () => ['net route', 'net arp'].flatMap((kind) => [...bigip.device.config.all(kind)]);
    const before = objects();
    expect(before).toHaveLength(3);

    const shared = { class: 'Application', template: 'shared', pool: { class: 'Pool' } };
    for (const tenants of [
      { ...filled('shop', ['10.1.0.1']), Common: { class: 'Tenant', Shared: shared } },
      filled('shop', ['10.1.0.2']),
      { shop: { class: 'Tenant' }, Common: { class: 'Tenant' } },
    ]) {
      const { status, json } = await bigip.call(`POST ${DECLARE}`, declaration(tenants));
      expect([status, json.results.some(({ message }) => message === 'success')]).toEqual([200, true]);
      expect(objects()).toEqual(before);
    }
    expect((await network.read({ mode: 'routes', partition: 'k8s' })).entries).toEqual([ENTRIES[0][1]]);
  });
});
