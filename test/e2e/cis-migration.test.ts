// A CIS hub-mode install moves over with its arguments and permissions, and no member changes.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { declaration, hubConfigMap, namespace, node, tenant } from '../support/builders.ts';
import { startCluster } from '../support/cluster.ts';
import { createTeam, ENDPOINT_CONTROLLERS, runPodOf, startAgentOn } from '../support/estate.ts';
import { removePod } from '../support/kubelet.ts';
import { mountSecret } from '../support/launch.ts';
import { programsMissing } from '../support/programs.ts';
import { settled, warning } from '../support/reports.ts';
import { startAppliance } from '../support/stage.ts';
import { BLOG, leftByCis, onNodePort, poolOf, serviceOf, SHOP } from '../support/tenants.ts';
import { until } from '../support/wait.ts';

const NODES = ['192.0.2.1', '192.0.2.2'];
const READ = ['get', 'list', 'watch'];
const apiVersion = 'rbac.authorization.k8s.io/v1';
const metadata = { name: 'cis' };

/** What CIS's chart grants in the core API group. It grants nothing on EndpointSlices or Leases. */
const PERMISSIONS = [
  { kind: 'ServiceAccount', metadata: { ...metadata, namespace: 'kube-system' } },
  {
    apiVersion,
    kind: 'ClusterRole',
    metadata,
    rules: [
      { apiGroups: [''], resources: ['endpoints', 'namespaces', 'nodes', 'pods', 'secrets', 'services'], verbs: READ },
      { apiGroups: [''], resources: ['configmaps', 'events'], verbs: [...READ, 'create', 'patch', 'update'] },
    ],
  },
  {
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cis' },
    subjects: [{ kind: 'ServiceAccount', name: 'cis', namespace: 'kube-system' }],
  },
];

// An address can be a private node of one tenant only, so in node port mode CIS's users share them in the template.
const SHARED = { slot: { shareNodes: true } };
// On pod members CIS writes these two even if the template has neither.
const POD = { slot: { adminState: 'enable', shareNodes: null } };
const INSTALLS = [
  {
    members: 'pods',
    flags: ['--namespace=hub', '--pool-member-type=cluster'],
    left: { ...leftByCis('shop', SHOP.toReversed(), POD), ...leftByCis('blog', BLOG, POD) },
  },
  {
    members: 'private nodes, by default',
    flags: ['--namespace=private'],
    left: leftByCis('shop', NODES, { port: 30080 }),
  },
  {
    members: 'shared nodes',
    flags: ['--namespace=shared', '--pool-member-type=nodeport'],
    left: {
      ...leftByCis('shop', NODES, { port: 30080, ...SHARED }),
      ...leftByCis('blog', NODES, { port: 30081, ...SHARED }),
    },
  },
];

describe.skipIf(programsMissing)('in place of CIS', () => {
  let cluster, token;

  beforeAll(async () => {
    cluster = await startCluster({ controllers: ENDPOINT_CONTROLLERS });
    const { api } = cluster;
    const hub = (place, name, options) => hubConfigMap(place, name, declaration(tenant(name, options)));
    await api.createAll([
      ...['hub', 'private', 'shared'].map((name) => namespace(name)),
      ...NODES.map((address, index) => node(`node-${index + 1}`, { address })),
      ...PERMISSIONS,
      ...[hub('private', 'shop'), hub('shared', 'shop', SHARED), hub('shared', 'blog', SHARED)],
    ]);
    for (const [name, pods, port] of [
      ['shop', SHOP, 30080],
      ['blog', BLOG, 30081],
    ]) {
      await createTeam(api, name, pods, { hub: hub('hub', name), service: serviceOf(name, onNodePort(port)) });
      await until(async () => (await api.get(`Endpoints/${name}/web`)).subsets[0].addresses.length === pods.length);
    }
    token = await api.serviceAccountToken('kube-system', 'cis');
  });
  afterAll(() => cluster?.stop());

  async function takeOver({ flags, left }, more = ['--endpoint-source=endpoints']) {
    const bigip = await startAppliance();
    const { appliance } = bigip;
    appliance.declare({ ...left, ...leftByCis('f5-bigip-ctlr', ['10.7.0.1']) });
    const before = appliance.pools();
    const states = [];
    appliance.onApply(() => states.push(appliance.pools()));
    const args = [
      ...['--ingress-class=f5', '--credentials-directory', mountSecret(), '--bigip-partition=f5-bigip-ctlr'],
      ...[`--bigip-url=${new URL(bigip.server.url).host}`, '--insecure=true', '--hubmode=true', '--log-level=INFO'],
      ...['--manage-configmaps=true', '--manage-ingress=false', '--filter-tenants=true', ...flags, ...more],
    ];
    const since = cluster.audit.mark();
    return { ...bigip, before, states, since, agent: await startAgentOn(cluster, args, { token, env: {} }) };
  }

  it.each(INSTALLS)('adopts tenants whose members are $members, and changes none', async (install) => {
    const { agent, appliance, before, states, since, postedSince } = await takeOver(install);
    await settled(agent);
    const tenants = Object.keys(install.left).sort();
    expect(postedSince(0).flat().sort()).toEqual(tenants);
    for (const name of tenants) expect(appliance.stored(name).constants).toHaveProperty('hubsync');
    for (const pools of [...states, appliance.pools()]) expect(pools).toEqual(before);
    expect(agent.logs.filter(({ reason }) => reason)).toEqual([]);
    expect(cluster.audit.entries({ since, code: 403 })).toEqual([]);
  });

  it('names --endpoint-source=endpoints when slices are forbidden, and posts nothing', async () => {
    const { agent, appliance } = await takeOver(INSTALLS[0], []);
    expect((await warning(agent, 'Forbidden')).msg).toContain('--endpoint-source=endpoints');
    await agent.stop();
    expect(appliance.posts).toEqual([]);
  });

  it('follows pods afterwards', async () => {
    const { agent, holds } = await takeOver(INSTALLS[0]);
    await settled(agent);
    const pod = await runPodOf(cluster.api, 'shop', '10.1.0.3');
    await holds(poolOf('shop'), [...SHOP, '10.1.0.3']);
    await removePod(cluster.api, pod);
    await holds(poolOf('shop'), SHOP);
  });
});
