// A small estate for whole-program tests: teams that each have a tenant, a hub ConfigMap and a namespace of their name.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { declaration, endpointSlice, hubConfigMap, podAddress, service, tenant } from './builders.ts';
import { startChild } from './child.ts';
import { ADMIN, scratchFolder, startStage } from './stage.ts';

export const SHOP = ['10.1.0.1', '10.1.0.2'];
export const BLOG = ['10.2.0.1'];
export const FORBIDDEN = { status: 403, body: '{"kind":"Status","code":403,"reason":"Forbidden"}' };

export const poolOf = (name, pool = 'pool0') => `/${name}/app/${pool}`;
export const podsOf = (name, addresses) => endpointSlice(name, 'web', addresses);
export const serviceOf = (name, options = {}) => service(name, 'web', { tenant: name, ...options });
export const hubOf = (name, template = declaration(tenant(name)), options = {}) =>
  hubConfigMap('hub', name, template, { namespaces: name, ...options });
export const team = (name, addresses) => [hubOf(name), serviceOf(name), podsOf(name, addresses)];

/** Options that make a Service of type NodePort. */
export const onNodePort = (nodePort) => ({
  type: 'NodePort',
  ports: [{ name: 'http', protocol: 'TCP', port: 80, targetPort: 8080, nodePort }],
});

/** A team's template with more properties in its first pool. */
export function withPool(name, properties) {
  const declared = tenant(name);
  Object.assign(declared[name].app.pool0, properties);
  return declaration(declared);
}

/** A tenant as CIS leaves it: no marker, the route domain written out, and one member object for each address. */
export function leftByCis(name, addresses, { port = 8080, ...options } = {}) {
  const declared = tenant(name, options);
  const pool = declared[name].app.pool0;
  pool.members = addresses.map((address) => ({ ...pool.members[0], servicePort: port, serverAddresses: [address] }));
  declared[name].defaultRouteDomain = 0;
  return declared;
}

export const tenantsIn = async (agent) => (await agent.get('/status')).json.appliances[0].tenants;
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

/** A stage with the teams `shop` and `blog`. Its `objects` replace theirs of the same name. */
export async function stageTeams({ objects = [], ...options } = {}) {
  const stage = await startStage({ objects: [team('shop', SHOP), team('blog', BLOG), ...objects], ...options });
  let changes = 0;
  /** Changes blog's pods and waits for that, so that whatever was due before has been posted. */
  async function roundTrip() {
    const addresses = [podAddress(60_000 + changes++)];
    stage.apply(podsOf('blog', addresses));
    await stage.holds(poolOf('blog'), addresses);
  }
  return { ...stage, roundTrip };
}

/** As `stageTeams`, with a settled agent. `newPosts` gives the tenants of each post since then. */
export async function startTeams({ args = [], ...options } = {}) {
  const stage = await stageTeams(options);
  const agent = await stage.start(args);
  await settled(agent);
  const before = stage.appliance.posts.length;
  return { ...stage, agent, newPosts: () => stage.postedSince(before) };
}

/** Starts the built bin for a test that reads its output as text, with nothing but credentials in its environment. */
export function startPlain(args, nodeArgs = []) {
  const bin = fileURLToPath(new URL('../../dist/hubsync.js', import.meta.url));
  return startChild(process.execPath, [...nodeArgs, bin, ...args], { env: ADMIN });
}

/** A folder with these files, as a mounted Secret has them. */
export function mountSecret(files = { username: 'admin', password: 'admin' }) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}
