// The teams of teams.ts on a real control plane, with Pods for the controllers to write endpoints from.
import { onTestFinished } from 'vitest';
import { startAgent } from './agent.ts';
import { namespace } from './builders.ts';
import { runPod } from './kubelet.ts';
import { ADMIN } from './stage.ts';
import { hubOf, serviceOf } from './teams.ts';

/** The controllers that write endpoints. */
export const ENDPOINT_CONTROLLERS = ['endpoint', 'endpointslice'];

export const runPodOf = (api, name, address, options = {}) =>
  runPod(api, name, `web-${address}`, { app: 'web', address, ...options });

/** Needs the namespace `hub`. */
export async function createTeam(api, name, addresses, { hub = hubOf(name), service = serviceOf(name) } = {}) {
  await api.createAll([namespace(name), hub, service]);
  await Promise.all(addresses.map((address) => runPodOf(api, name, address)));
}

/** An agent that lasts as long as the test. */
export async function startAgentOn(cluster, args, { token = cluster.tokens.agent, env = ADMIN } = {}) {
  const agent = await startAgent([`--kubeconfig=${cluster.kubeconfig(token)}`, ...args], { env });
  onTestFinished(() => agent.kill());
  return agent;
}
