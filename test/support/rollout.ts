// What the tests of rollouts, failovers and appliance pairs share.
import { X509Certificate } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { startAgent } from './agent.ts';
import { declaration, hubConfigMap, namespace, READINESS_GATE, service, tenant } from './builders.ts';
import { ADMIN, startAppliance } from './stage.ts';
import { until } from './wait.ts';

/** The cost of a post in the end-to-end runs. */
export const SLOW_APPLIANCE = { requestMs: 2000 };

export const poolOf = (name, index = 0) => `/${name}/app/pool${index}`;

/** A hub ConfigMap whose one tenant looks for Services in the namespace of its own name, unless told otherwise. */
export function hubFor(name, { hub = 'hub', namespaces = name, annotations, template = tenant(name) } = {}) {
  return hubConfigMap(hub, name, declaration(template), { namespaces, annotations });
}

/** A namespace, a tenant of the same name, and the Service `web` that feeds its pool. */
export function site(name, options = {}) {
  return [namespace(name), hubFor(name, options), service(name, 'web', { tenant: name })];
}

export const gateOf = (pod) => pod.status.conditions.find(({ type }) => type === READINESS_GATE);

/** A live pool as `{ address: adminState }`. */
export function statesOf(appliance, pool) {
  return Object.fromEntries(appliance.members(pool).map(({ address, adminState }) => [address, adminState]));
}

/** Keeps posts from reaching the appliance, after the first `skip`, until `release` or `discard`. */
export function holdPosts(appliance, { skip = 0 } = {}) {
  const handle = appliance.handle.bind(appliance);
  const held = [];
  let seen = 0;
  appliance.handle = async (request) => {
    const isPost = request.method === 'POST' && request.url.includes('/declare');
    if (isPost && ++seen > skip) await new Promise((resolve) => held.push(resolve));
    return handle(request);
  };
  const discard = () => (appliance.handle = handle);
  return {
    arrived: () => until(() => held.length > 0, { label: 'a post to arrive' }),
    discard,
    release() {
      discard();
      for (const resolve of held) resolve();
    },
  };
}

/** Another appliance beside `first`, with the flags that add it and pin both certificates. */
export async function startPeer(first, options, finished) {
  const peer = await startAppliance(options, finished);
  const pins = [first, peer].map(
    ({ server }) => `--bigip-cert-sha256=${new X509Certificate(server.cert).fingerprint256}`,
  );
  return { ...peer, args: [`--bigip-url=${peer.server.url}`, ...pins] };
}

export const hostOf = ({ server }) => new URL(server.url).host;

/** An agent on a real control plane, for as long as the test lasts. */
export async function startAgentOn(cluster, args, finished = onTestFinished) {
  const agent = await startAgent([`--kubeconfig=${cluster.kubeconfig()}`, ...args], { env: ADMIN });
  finished(() => agent.kill());
  return agent;
}

export const statusOf = async (agent) => (await agent.get('/status')).json;

/** Starts a leader and then a standby that is ready. `start` takes an agent's flags. */
export async function startReplicas(start, flags = [], leaseNamespace = 'hub') {
  const args = ['--leader-elect', `--leader-elect-namespace=${leaseNamespace}`, ...flags];
  const leader = await start(args);
  await leader.until(async () => (await statusOf(leader)).leader);
  const standby = await start(args);
  await standby.ready();
  return { leader, standby };
}
