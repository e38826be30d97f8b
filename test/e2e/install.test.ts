// The agent as the chart installs it: the rendered arguments and its ServiceAccount's token, on a real API server.
import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { namespace, READINESS_GATE, service } from '../support/builders.ts';
import { installChart, isAllowed } from '../support/chart.ts';
import { startCluster } from '../support/cluster.ts';
import { createTeam, runPodOf, startAgentOn } from '../support/estate.ts';
import { setPodReady } from '../support/kubelet.ts';
import { mountSecret } from '../support/launch.ts';
import { programsMissing } from '../support/programs.ts';
import { linesOf } from '../support/reports.ts';
import { startAppliance } from '../support/stage.ts';
import { hubOf, onNodePort, poolOf, serviceOf } from '../support/tenants.ts';
import { until } from '../support/wait.ts';

describe.skipIf(programsMissing)('installed by the chart', () => {
  let cluster, api;

  beforeAll(async () => {
    cluster = await startCluster({ controllers: ['endpointslice'] });
    api = cluster.api;
  });
  afterAll(() => cluster?.stop());

  it.each(['cluster', 'namespaced'])(
    'with rbac.scope=%s, does all its work with no 403',
    async (scope) => {
      const [home, hub, pods, nodes] = ['home', 'hub', 'pods', 'nodes'].map((name) => `${scope}-${name}`);
      const inHub = (manifest) => ({ ...manifest, metadata: { ...manifest.metadata, namespace: hub } });
      await api.createAll([namespace(home), namespace(hub)]);
      await createTeam(api, pods, ['10.1.0.1'], { hub: inHub(hubOf(pods)) });
      await createTeam(api, nodes, [], { hub: inHub(hubOf(nodes)), service: serviceOf(nodes, onNodePort()) });

      const { server, holds } = await startAppliance();
      const values = {
        bigip: {
          urls: [server.url],
          credentialsSecret: 'login',
          certSha256: [new X509Certificate(server.cert).fingerprint256],
        },
        hub: { namespaces: [hub] },
        readinessGate: { enabled: true },
        members: { gracefulShutdown: true },
        rbac: { scope, serviceNamespaces: scope === 'namespaced' ? [pods, nodes] : [] },
      };
      const { args, token, user } = await installChart(cluster, values, { namespace: home });
      // The authorizer learns of new bindings a moment later.
      for (const request of ['list nodes', `list configmaps ${hub}`, `list pods ${pods}`, `list pods ${nodes}`]) {
        await until(() => isAllowed(api, user, request));
      }
      const mounted = args.map((flag) => flag.replace('/etc/hubsync/credentials', () => mountSecret()));
      const start = () => startAgentOn(cluster, mounted, { token, env: {} });

      const leader = await start();
      await holds(poolOf(pods), ['10.1.0.1']);
      await holds(poolOf(nodes), ['192.0.2.1']);
      const standby = await start();
      await standby.ready();

      const gated = await runPodOf(api, pods, '10.1.0.2', { gate: true });
      const isOpen = ({ type, status }) => type === READINESS_GATE && status === 'True';
      await leader.until(async () => (await api.get(gated)).status.conditions.some(isOpen));
      await setPodReady(api, gated, true);

      // The selector is the one with which `kubectl describe` finds an object's Events.
      const stray = await api.create(service(pods, 'stray', { tenant: pods, pool: 'other' }));
      const events = async ({ kind, metadata: { namespace, name, uid } }) => {
        const fields = Object.entries({ kind, namespace, name, uid }).map(
          ([key, value]) => `involvedObject.${key}=${value}`,
        );
        return api.list('Event', { namespace, fieldSelector: [...fields, 'reason=NoSuchPool'].join() });
      };
      for (const object of [stray, await api.get(`ConfigMap/${hub}/${pods}`)]) {
        const event = await leader.until(async () => (await events(object))[0]);
        expect(event).toMatchObject({
          type: 'Warning',
          message: expect.stringContaining(`${pods}/stray claims no pool`),
        });
      }

      expect(linesOf(standby, 'became the leader')).toEqual([]);
      expect(await leader.stop()).toBe(0);
      await runPodOf(api, pods, '10.1.0.3');
      await holds(poolOf(pods), ['10.1.0.1', '10.1.0.2', '10.1.0.3']);
      await standby.until(
        () => cluster.audit.entries({ user, resource: 'events', verb: 'patch', code: 200 }).length > 0,
      );
      expect(await events(stray)).toHaveLength(1);
      expect(await standby.stop()).toBe(0);

      expect(cluster.audit.entries({ user, code: 403 })).toEqual([]);
      const used = new Set(cluster.audit.requests({ user }).map(({ verb, resource }) => `${verb} ${resource}`));
      const expected = ['update leases', 'patch pods', 'create events', 'watch nodes', 'get namespaces'];
      expect([...used]).toEqual(expect.arrayContaining(expected));
    },
    240_000,
  );
});
