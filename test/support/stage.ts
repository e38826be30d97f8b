// The whole program on a stage: the built bin between the appliance simulator and the API server stand-in.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ApiServer } from '../../src/sim/api-server.ts';
import { serveAppliance } from '../../src/sim/appliance-server.ts';
import { Appliance } from '../../src/sim/appliance.ts';
import { startAgent } from './agent.ts';
import { until } from './wait.ts';

export const ADMIN = { BIGIP_USERNAME: 'admin', BIGIP_PASSWORD: 'admin' };

/** A folder that lasts as long as the test. */
export function scratchFolder(finished = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), 'hubsync-test-'));
  finished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A served simulator that lasts as long as the test, with the flags that make an agent use and trust it. */
export async function startAppliance(options = {}, finished = onTestFinished) {
  const appliance = new Appliance(options);
  const server = await serveAppliance(appliance);
  finished(() => server.close());
  const caFile = join(scratchFolder(finished), 'bigip.pem');
  writeFileSync(caFile, server.cert);
  const addresses = (pool) => appliance.members(pool).map(({ address }) => address);
  return {
    appliance,
    server,
    args: [`--bigip-url=${server.url}`, `--bigip-ca-file=${caFile}`],
    addresses,
    /** Waits until the live pool holds exactly these addresses. */
    holds: (pool, expected, timeoutMs = undefined) =>
      until(() => addresses(pool).sort().join() === [...expected].sort().join(), {
        label: `${pool} to hold [${expected.join(', ')}]`,
        timeoutMs,
      }),
    /** The tenants of each post since the given count of posts. */
    postedSince: (count) => appliance.posts.slice(count).map(({ tenants }) => tenants),
  };
}

/** Concurrent tests pass their context's `onTestFinished` as `finished`. Hub ConfigMaps are read in `hub`. */
export async function startStage({ objects = [], appliance = {}, finished = onTestFinished } = {}) {
  const kube = new ApiServer();
  const apply = (...manifests) => manifests.flat(2).forEach((manifest) => kube.apply(manifest));
  apply(objects);
  const server = await kube.listen();
  finished(() => kube.close());
  const folder = scratchFolder(finished);
  const kubeconfig = join(folder, 'kubeconfig');
  const config = {
    clusters: [{ name: 'stage', cluster: { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'stage', user: {} }],
    contexts: [{ name: 'stage', context: { cluster: 'stage', user: 'stage' } }],
    'current-context': 'stage',
  };
  writeFileSync(kubeconfig, JSON.stringify(config));

  const bigip = await startAppliance(appliance, finished);
  const argsWith = (extra = []) => {
    const scoped = extra.some((flag) => /^--(all-)?namespace/.test(flag));
    return [`--kubeconfig=${kubeconfig}`, ...bigip.args, ...(scoped ? [] : ['--namespace=hub']), ...extra];
  };
  const start = async (extra = [], env = ADMIN) => {
    const agent = await startAgent(argsWith(extra), { env });
    finished(() => agent.kill());
    return agent;
  };
  return { ...bigip, kube, apply, folder, kubeconfig, argsWith, start };
}
