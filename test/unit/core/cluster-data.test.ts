// What the cluster says is read as Kubernetes' own components read it, and checked before it is posted.
import { describe, expect, it } from 'vitest';
import { endpoints, endpointSlice, node, pod, service } from '../../support/builders.ts';
import { bodyOf, entry, renderBody, withMetadata } from '../../support/view.ts';

const web = (options) => service('shop', 'web', { tenant: 'T', ...options });
function outcome(manifests, { members = [entry([])], ...options } = {}) {
  const { body, problems } = renderBody(bodyOf({ pool0: members }), manifests, options);
  const addresses = body.app.pool0.members.flatMap(({ serverAddresses = [], servers = [] }) => [
    ...serverAddresses,
    ...servers.map(({ address }) => address),
  ]);
  return [addresses, problems.map(({ reason, message }) => `${reason}: ${message}`)];
}

describe('a node', () => {
  const exposed = web({ ports: [{ name: 'http', port: 80, nodePort: 30080 }] });
  const labelled = (value) =>
    node('n2', { address: '192.0.2.2', labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': value } });
  const tainted = (key) => node('n2', { address: '192.0.2.2', taints: [{ key, effect: 'NoSchedule' }] });

  it.each([
    ['with the label empty, as on control planes', labelled(''), false],
    ['with the label true', labelled('true'), false],
    ['with a label that is no boolean', labelled('no'), false],
    ['with the label false', labelled('false'), true],
    ['with the label 0', labelled('0'), true],
    ['that the autoscaler is about to delete', tainted('ToBeDeletedByClusterAutoscaler'), false],
    ['with another taint', tainted('dedicated'), true],
    ['that is being deleted', withMetadata(tainted('x'), { deletionTimestamp: '2020-01-01T00:00:00Z' }), false],
  ])('%s', (_, second, isMember) => {
    expect(outcome([exposed, node('n1'), second])).toEqual([['192.0.2.1', ...(isMember ? ['192.0.2.2'] : [])], []]);
  });

  it('that is excluded stays if no other would remain', () => {
    expect(outcome([exposed, node('n1', { ready: false }), labelled('')])).toEqual([['192.0.2.2'], []]);
  });

  it.each(['worker.example.com', '192.0.2.256', '192.000.002.002', 'fe80::1%eth0'])(
    'at %s is skipped and named',
    (address) => {
      expect(outcome([exposed, node('n1'), node('n2', { address })])).toEqual([
        ['192.0.2.1'],
        [expect.stringMatching(/^MemberSkipped: node n2 /)],
      ]);
    },
  );
});

it.each([
  ['a slice', endpointSlice('shop', 'web', ['10.0.0.1', '010.0.0.2'])],
  ['v1 Endpoints', endpoints('shop', 'web', ['10.0.0.1', '010.0.0.2'])],
  [
    'a slice of host names',
    [
      endpointSlice('shop', 'web', ['10.0.0.1']),
      endpointSlice('shop', 'web', ['db.example.com'], { name: 'x', addressType: 'FQDN' }),
    ],
  ],
])('a malformed address in %s is skipped and reported', (_, listed) => {
  expect(outcome([web(), listed].flat())).toEqual([
    ['10.0.0.1'],
    [expect.stringMatching(/^MemberSkipped: .* shop\/web/)],
  ]);
});

it.each([
  ['among the servers', '10.0.0.1', { servers: [{ name: 'old', address: '10.0.0.1' }] }, '10.0.0.1'],
  ['with route domain 0', '10.0.0.1', { serverAddresses: ['10.0.0.1%0'] }, '10.0.0.1%0'],
  ['written at length', '2001:db8::a', { serverAddresses: ['2001:DB8:0:0:0:0:0:A'] }, '2001:DB8:0:0:0:0:0:A'],
])('an address that is also static, %s, is posted once', (_, address, fixed, expected) => {
  const members = [entry([]), { servicePort: 8080, ...fixed }];
  expect(outcome([web(), endpointSlice('shop', 'web', [address])], { members })[0]).toEqual([expected]);
});

it.each([
  ['IPv4', '10.0.0.1', '192.0.2.1'],
  ['IPv6', 'fd00::1', '2001:db8::1'],
])("of Antrea's two mappings, an %s Service gets its own", (family, address, expected) => {
  const mappings = [
    ['2001:db8::1', 'IPv6'],
    ['192.0.2.1', 'IPv4'],
  ].map(([nodeIP, ipFamily]) => ({ podPort: 8080, nodeIP, nodePort: 61000, protocol: 'tcp', ipFamily }));
  for (const order of [mappings, mappings.toReversed()]) {
    const manifests = [
      web({ ipFamilies: [family], annotations: { 'nodeportlocal.antrea.io/enabled': 'true' } }),
      pod('shop', 'p', { address, annotations: { 'nodeportlocal.antrea.io': JSON.stringify(order) } }),
      endpointSlice('shop', 'web', [{ address, pod: 'p' }]),
    ];
    expect(outcome(manifests, { memberType: 'nodeportlocal' })).toEqual([[expected], []]);
  }
});

it.each([
  ['of type ExternalName', { type: 'ExternalName', selector: null, ports: undefined }, /^ExternalName: .*fqdn/],
  ['without a selector', { selector: null }, /^NoReadyPods: .*has no selector/],
])('a Service %s is not blamed for its pods', (_, options, message) => {
  expect(outcome([web(options)])).toEqual([[], [expect.stringMatching(message)]]);
});
