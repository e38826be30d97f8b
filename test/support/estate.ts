// The teams of tenants.ts on a real control plane, with Pods for the controllers to write endpoints from.
import { onTestFinished } from 'vitest';
import { startAgent } from './agent.ts';
import { namespace } from './builders.ts';
import { runPod } from './kubelet.ts';
import { ADMIN } from './stage.ts';
import { hubOf, serviceOf } from './tenants.ts';

/** The controllers that write endpoints. */
export const ENDPOINT_CONTROLLERS = ['endpoint', 'endpointslice'];

export const runPodOf = (api, name, address, options = {}) =>
  runPod(api, name, `web-${address}`, { app: 'web', address, ...options });

/** A team's manifests without its slice, which a controller writes. `options` are those of `hubOf`. */
export const site = (name, options) => [namespace(name), hubOf(name, undefined, options), serviceOf(name)];

/** Needs the namespace `hub`. */
export async function createTeam(api, name, addresses, { hub = hubOf(name), service = serviceOf(name) } = {}) {
  await api.createAll([namespace(name), hub, service]);
  await Promise.all(addresses.map((address) => runPodOf(api, name, address)));
}

/** An agent that lasts as long as the test. Concurrent tests pass their context's `onTestFinished` as `finished`. */
export async function startAgentOn(cluster, args, options = {}) {
  const { token = cluster.tokens.agent, env = ADMIN, finished = onTestFinished } = options;
  const agent = await startAgent([`--kubeconfig=${cluster.kubeconfig(token)}`, ...args], { env });
  finished(() => agent.kill());
  return agent;
}
