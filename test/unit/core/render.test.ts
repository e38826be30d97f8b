// Slots are filled from the right Service, port and endpoints, and an empty pool has its reason.
import { describe, expect, it } from 'vitest';
import { podsIn } from '../../../src/core/resolve/render.ts';
import { endpoints, endpointSlice, node, pod, podAddresses, range, service } from '../../support/builders.ts';
import { bodyOf, createdIn, entry, renderBody, withMetadata } from '../../support/view.ts';

const [A, B, C] = podAddresses(3);
const web = (options) => service('shop', 'web', { tenant: 'T', ...options });
const slice = (addresses, options) => endpointSlice('shop', 'web', addresses, options);
const slot = (rest) => entry([], { servicePort: 80, ...rest });

/** The members of one pool, then the reasons of any problems. */
function outcome(manifests, { members = [slot()], ...options } = {}) {
  const { body, problems } = renderBody(bodyOf({ pool0: members }), manifests, options);
  return [...body.app.pool0.members, ...problems.map(({ reason }) => reason)];
}

describe('claims', () => {
  const claimant = (namespace, name, year, address, options) => [
    createdIn(year, service(namespace, name, { tenant: 'T', ...options })),
    endpointSlice(namespace, name, [address]),
  ];
  const group = (value) => ({ labels: { 'cis.f5.com/as3-pool-member-priorityGroup': value } });

  it.each([
    ['the oldest', claimant('bank', 'a', 2021, B)],
    ['the first namespace among equals', claimant('zoo', 'a', 2020, B)],
    ['the first name among equals', claimant('shop', 'z', 2020, B)],
  ])('go to %s', (_, loser) => {
    const manifests = [...loser, ...claimant('shop', 'web', 2020, A)];
    expect(outcome(manifests, { namespaces: 'bank, shop, zoo' })).toEqual([entry([A]), 'ServiceClash', 'ServiceClash']);
  });

  it('count from other namespaces only in hub mode without the annotation', () => {
    const manifests = claimant('zoo', 'web', 2020, A);
    expect(outcome(manifests, { hubMode: true })).toEqual(['NoService']);
    expect(outcome(manifests, { hubMode: true, namespaces: undefined })).toEqual([entry([A])]);
  });

  it.each([
    ['another pool', { pool: 'pool1' }],
    ['another application', { app: 'other' }],
    ['a priority group without a slot', group('5')],
    ['a priority group that is no number', group('high')],
  ])('for %s feed nothing and are reported', (_, options) => {
    expect(outcome(claimant('shop', 'web', 2020, A, options))).toEqual(['NoSuchPool', 'NoService']);
  });

  it('leave a pool without a slot as it is', () => {
    expect(outcome([web(), slice([A])], { members: [entry([B])] })).toEqual([entry([B]), 'NoSuchPool']);
  });

  it('are explained when missing: where they were sought, and which Service comes close', () => {
    const { pools } = renderBody(bodyOf({ pool0: [slot()] }), [web({ tenant: 't' })]);
    expect(pools[0].empty.message).toMatch(/namespace shop .*as3-tenant=T.*shop\/web.* is t$/);
  });
});

describe('ports', () => {
  const ports = [
    { name: 'a', port: 80, targetPort: 8080, nodePort: 30080 },
    { name: 'b', port: 8080, targetPort: 30080, nodePort: 30081 },
    { name: 'c', port: 90, targetPort: 'admin', nodePort: 30090 },
  ];
  const resolved = Object.entries({ c: 9090, b: 30080, a: 8080 }).map(([name, port]) => ({ name, port }));

  it.each([
    ['the port', 80, 8080],
    ['the port before a target port', 8080, 30080],
    ['a target port before a node port', 30080, 30080],
    ['a named target port', 9090, 9090],
    ['a node port', 30090, 9090],
    ['a number written as text', '90', 9090],
  ])('match by %s', (_, servicePort, expected) => {
    const options = { memberType: 'cluster', members: [slot({ servicePort })] };
    expect(outcome([web({ ports }), slice([A], { ports: resolved })], options)).toEqual([
      entry([A], { servicePort: expected }),
    ]);
  });

  it.each([
    ['are never guessed among several', [web({ ports }), slice([A], { ports: resolved })], ['NoPortMatch']],
    ['always match when there is one', [web(), slice([A])], [entry([A])]],
    ['are not blamed while no pod can resolve a name', [web({ ports })], ['NoReadyPods']],
  ])('%s', (_, manifests, expected) => {
    expect(outcome(manifests, { members: [slot({ servicePort: 1 })] })).toEqual(expected);
  });

  it('are not guessed between UDP and TCP when no virtual server tells', () => {
    const both = ['TCP', 'UDP'].map((protocol, at) => ({ name: protocol, protocol, port: 80, targetPort: 1 + at }));
    expect(outcome([web({ ports: both }), slice([A])])).toEqual(['NoPortMatch']);
  });
});

it('names the pod behind an address, which is the new one while an old one still has it', () => {
  const leaving = (address, name) => ({ address, pod: name, terminating: true });
  const rendered = renderBody(bodyOf({ pool0: [slot()] }), [
    web(),
    slice([{ address: A, pod: 'new' }]),
    slice([leaving(A, 'old'), leaving(B, 'last')], { name: 'web-1' }),
  ]);
  expect([A, B, C].map((address) => podsIn(rendered, 'app/pool0', address).get(address))).toEqual([
    'new',
    'last',
    undefined,
  ]);
  expect(Object.fromEntries(podsIn(rendered, 'app/pool0'))).toEqual({ [A]: 'new', [B]: 'last' });
});

describe('pods', () => {
  const leaving = (address, serving = true) => ({ address, terminating: true, serving });
  const disabled = { adminState: 'disable' };

  it.each([
    ['are merged, sorted and listed once', [slice([C, A]), slice([B, A], { name: 'web-1' })], {}, [entry([A, B, C])]],
    ['count as ready when it is unset', [slice([{ address: A, ready: undefined }])], {}, [entry([A])]],
    ['stay out when not ready', [slice([A, { address: B, ready: false }])], {}, [entry([A])]],
    ['leave when they terminate', [slice([A, leaving(B)])], {}, [entry([A])]],
    ['stay while they serve and none is ready', [slice([leaving(A), leaving(B, false)])], {}, [entry([A])]],
    ['are disabled while draining', [slice([A, leaving(B)])], { drain: true }, [entry([A]), entry([B], disabled)]],
    ['take over the address of a draining one', [slice([leaving(A), A])], { drain: true }, [entry([A])]],
    ['stay out of a slice without the port', [slice([A], { ports: [] })], {}, ['NoReadyPods']],
    ['may be none', [slice([])], {}, ['NoReadyPods']],
    [
      'come from v1 Endpoints too',
      [endpoints('shop', 'web', [B, A, { address: C, ready: false }])],
      {},
      [entry([A, B])],
    ],
    ['fill two equal slots once', [slice([A])], { members: [slot(), slot({ servicePort: 8080 })] }, [entry([A])]],
    ['yield to a static entry', [slice([A, B])], { members: [slot(), entry([A])] }, [entry([B]), entry([A])]],
    ['are shared on request', [slice([A])], { shareNodes: true }, [entry([A], { shareNodes: true })]],
    [
      'are not shared against the template',
      [slice([A])],
      { shareNodes: true, members: [slot({ shareNodes: false })] },
      [entry([A], { shareNodes: false })],
    ],
    [
      'give one object when draining in a slot that is disabled already',
      [slice([A, leaving(B)])],
      { drain: true, members: [slot(disabled)] },
      [entry([A, B], disabled)],
    ],
    [
      'are not revived from offline by draining',
      [slice([leaving(B, false)])],
      { drain: true, members: [slot({ adminState: 'offline' })] },
      [entry([B], { adminState: 'offline' })],
    ],
  ])('%s', (_, slices, options, expected) => {
    expect(outcome([web(), ...slices], options)).toEqual(expected);
  });

  it('are found draining through the selector when v1 Endpoints drop them', () => {
    const going = (name, app, address) =>
      withMetadata(pod('shop', name, { app, address }), { deletionTimestamp: '2020-01-01T00:00:00Z' });
    const manifests = [web(), endpoints('shop', 'web', [A]), going('b', 'web', B), going('c', 'other', C)];
    expect(outcome(manifests, { drain: true, endpointSource: 'endpoints' })).toEqual([
      entry([A]),
      entry([B], disabled),
    ]);
  });

  it('are reported as cut short by v1 Endpoints', () => {
    const annotations = { 'endpoints.kubernetes.io/over-capacity': 'truncated' };
    const cut = withMetadata(endpoints('shop', 'web', [A]), { annotations });
    expect(outcome([web(), cut])).toEqual([entry([A]), 'EndpointsTruncated']);
  });

  it('make one member object when there are thousands', () => {
    const slices = range(50).map((at) => slice(podAddresses(100, 100 * at), { name: `web-${at}` }));
    expect(outcome([web(), ...slices])).toEqual([entry(podAddresses(5000).sort())]);
  });
});

describe('nodes', () => {
  const [N1, N2] = ['192.0.2.1', '192.0.2.2'];
  const nodes = [
    node('n2', { address: N2, unschedulable: true, taints: [{ key: 'k', effect: 'NoSchedule' }] }),
    node('n1', { address: N1, externalAddress: '203.0.113.1' }),
    node('down', { address: '192.0.2.3', ready: false }),
  ];
  const exposed = (spec) => web({ type: 'NodePort', ports: [{ name: 'http', port: 80, nodePort: 30080 }], ...spec });
  const local = exposed({ externalTrafficPolicy: 'Local' });
  const on = (addresses, rest) => entry(addresses, { servicePort: 30080, shareNodes: true, ...rest });
  const pods = slice([
    { address: A, nodeName: 'n1' },
    { address: B, nodeName: 'n2', ready: false },
    { address: C, nodeName: 'down' },
  ]);

  it.each([
    ['are the Ready ones, whatever their taints', [exposed()], {}, [on([N1, N2])]],
    [
      'give external addresses on request',
      [exposed()],
      { useNodeInternal: false },
      [on(['203.0.113.1']), 'MemberSkipped'],
    ],
    ['need a ready pod for local traffic', [local, pods], {}, [on([N1])]],
    ['are none for local traffic without pods', [local], {}, ['NoReadyPods']],
    [
      'are none without an address of the family',
      [exposed({ ipFamilies: ['IPv6'] })],
      {},
      ['NoNodes', 'MemberSkipped'],
    ],
    ['need a node port', [web(), pods], { memberType: 'nodeport' }, ['NoNodePort']],
    ['need the annotation for NodePortLocal', [web(), pods], { memberType: 'nodeportlocal' }, ['NoNodePort']],
    ['are not used in cluster mode', [exposed(), pods], { memberType: 'cluster' }, [entry([A, C])]],
    [
      'stay private after adoption',
      [exposed()],
      { keepsPrivate: () => true },
      [on([N1, N2], { shareNodes: undefined })],
    ],
  ])('%s', (_, manifests, options, expected) => {
    expect(outcome([...nodes, ...manifests], options)).toEqual(expected);
  });
});
