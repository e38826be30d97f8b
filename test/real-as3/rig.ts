// A real API server and real AS3 for the tests of one file, and the built agent between them.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { declaration, namespace } from '../support/builders.ts';
import { SKIPPING } from '../support/catch-up.ts';
import { startCluster } from '../support/cluster.ts';
import { runPodOf, startAgentOn } from '../support/estate.ts';
import { settled, statusOf } from '../support/reports.ts';
import { hubOf, poolOf, serviceOf } from '../support/tenants.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { startRealAs3 } from './bigip.ts';

/** Call it in a `describe`. Each test has a hub namespace of its own, `rig.hub`, and an empty device. */
export function useRig() {
  const rig = { api: undefined, bigip: undefined, hub: undefined };
  let cluster, caFile;
  let tests = 0;
  rig.flags = () => [`--bigip-url=${rig.bigip.url}`, `--bigip-ca-file=${caFile}`, `--namespace=${rig.hub}`];

  beforeAll(async () => {
    rig.bigip = await startRealAs3();
    cluster = await startCluster({ controllers: ['endpointslice'] });
    Object.assign(rig, { cluster, api: cluster.api });
    caFile = join(cluster.folder, 'bigip.pem');
    writeFileSync(caFile, rig.bigip.cert);
  }, 240_000);
  afterAll(() => Promise.all([cluster?.stop(), rig.bigip?.stop()]));
  beforeEach(async () => {
    rig.hub = `hub${++tests}`;
    await rig.api.create(namespace(rig.hub));
    rig.bigip.wipe();
  });

  const declare = (name, ...tenants) => rig.api.apply(hubOf(name, declaration(...tenants), { hub: rig.hub }));

  /** A namespace with a Service that feeds the tenant of its name. Resolves to the pods, once their slice has them. */
  async function createBackend(name, ...addresses) {
    const { api } = rig;
    await api.createAll([namespace(name), serviceOf(name)]);
    const pods = await Promise.all(addresses.map((address) => runPodOf(api, name, address)));
    const listed = async () =>
      (await api.list('EndpointSlice', { namespace: name })).flatMap((one) => one.endpoints ?? []);
    await expect.poll(listed, { timeout: 30_000 }).toHaveLength(addresses.length);
    return pods;
  }

  async function start(...flags) {
    const agent = await startAgentOn(cluster, [...rig.flags(), ...flags], { env: SKIPPING });
    await settled(agent);
    /** Waits until the team's live pool has exactly these members. */
    const holds = (name, expected, pool = undefined) =>
      agent.until(() => String(live(name, pool)) === String(expected), {
        label: `${poolOf(name, pool)} to hold ${expected.join(', ')}`,
      });
    return { ...agent, holds };
  }

  function live(name, pool = undefined) {
    const members = Object.entries(rig.bigip.device.members(poolOf(name, pool)) ?? {});
    const describeMember = ([path, { session, state }]) =>
      path.replace(`/${name}/`, '') +
      (state === 'user-down' ? ' offline' : session === 'user-disabled' ? ' disabled' : '');
    return members.map(describeMember).sort();
  }

  const object = (kind, path) => rig.bigip.device.config.get(kind, path);
  const stored = async (name) => (await rig.bigip.call(`GET ${DECLARE}/${name}`)).json?.[name];

  /** Gives a function that lists the tenants of each post from now on. */
  function recordPosts() {
    const before = rig.bigip.posts.length;
    return () => rig.bigip.posts.slice(before).map(({ tenants }) => tenants);
  }

  return { rig, declare, createBackend, start, live, object, stored, recordPosts };
}

export async function expectUntroubled(agent) {
  await expect.poll(async () => (await statusOf(agent)).problems, { timeout: 30_000 }).toEqual([]);
  await settled(agent);
}
