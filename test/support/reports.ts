// Reads what a running agent tells: its status, its log, its metrics and the condition that it sets on pods.
import { READINESS_GATE } from './builders.ts';

export const statusOf = async (agent) => (await agent.get('/status')).json;
export const tenantsIn = async (agent) => (await statusOf(agent)).appliances[0].tenants;
export const linesOf = (agent, msg) => agent.logs.filter((line) => line.msg === msg);

/** Waits until the agent is ready and has nothing left to post. */
export async function settled(agent) {
  await agent.ready();
  await agent.until(async () => {
    const tenants = await tenantsIn(agent);
    return tenants.length > 0 && tenants.every(({ state }) => state !== 'pending' && state !== 'waiting');
  });
}

/** Waits for the log line of a problem. */
export const warning = (agent, reason) =>
  agent.until(() => agent.logs.find((line) => line.level === 'warn' && line.reason === reason), { label: reason });

/** The sum of a metric's samples that have all the given labels, or undefined if there is none. */
export async function metric(agent, name, labels = {}) {
  const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  const samples = (await agent.get('/metrics')).text
    .split('\n')
    .filter((line) => line.split(/[{ ]/)[0] === `hubsync_${name}` && wanted.every((label) => line.includes(label)));
  return samples.length > 0 ? samples.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0) : undefined;
}

export const gateOf = (pod) => pod.status.conditions.find(({ type }) => type === READINESS_GATE);
