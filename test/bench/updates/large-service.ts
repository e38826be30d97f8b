// The agent's own time for one pod of a very large Service, which ends when its first write reaches the appliance.
import { declaration, hubConfigMap, namespace, podAddresses, tenant } from '../../support/builders.ts';
import { until } from '../../support/wait.ts';
import { HUB, poolAt, poolService } from '../fleet.ts';
import { watchBeside } from '../latency.ts';
import { median, sample } from '../sampling.ts';
import { slicesOf, TENANT } from '../shapes/one-tenant.ts';
import { isMemberWrite, isPost } from './changes.ts';

const COUNT = 50_000;
const SAMPLES = { count: 9, withinMs: 12_000 };

/** Successive addresses lie far apart, so that slices interleave as they do in a cluster. */
function pods() {
  const addresses = podAddresses(COUNT);
  return addresses.map((_, at) => podOf(addresses[(at * 7919) % COUNT]));
}

const podOf = (address) => ({ address, nodeName: 'node-1', pod: `pod-${address}` });

function seed(fleet) {
  const configMap = hubConfigMap(HUB, TENANT, declaration(tenant(TENANT)), { namespaces: TENANT });
  return fleet.cluster.api.createAll([namespace(TENANT), configMap, poolService(0), ...slicesOf(0, pods())]);
}

const firstSlice = ({ cluster }) => cluster.api.get(`EndpointSlice/${TENANT}/${poolAt(0).name}-0`);

/** Resolves, once the appliance is at rest again, to when the change was made and when the first write arrived. */
async function replacePod(run) {
  const slice = await firstSlice(run.fleet);
  const [[old], address] = [slice.endpoints[0].addresses, run.fleet.newAddress()];
  slice.endpoints[0] = slicesOf(0, [podOf(address)])[0].endpoints[0];
  const held = run.held(poolAt(0), (addresses) => addresses.includes(address) && !addresses.includes(old));
  let writtenAt;
  const stop = run.onRequest((request) => {
    if (isPost(request) || isMemberWrite(request)) writtenAt ??= request.arrivedAt;
  });
  const startedAt = performance.now();
  await Promise.all([held, run.fleet.put(slice)]);
  stop();
  await run.settle();
  return { startedAt, writtenAt };
}

async function measure([run]) {
  const watch = await watchBeside(run.fleet, await firstSlice(run.fleet));
  try {
    const samples = await sample(SAMPLES, async () => {
      const { startedAt, writtenAt } = await replacePod(run);
      await until(() => watch.seenAt > startedAt, { label: "the benchmark's own watch to see the change" });
      return { agent: writtenAt - watch.seenAt, withServer: writtenAt - startedAt };
    });
    const typical = (field) => ({ ms: median(samples.map((each) => each[field])) });
    return [{ agent: typical('agent'), withServer: typical('withServer') }];
  } finally {
    watch.stop();
    await watch.ended;
  }
}

export const LARGE_SERVICE = {
  name: 'large',
  about: 'one pod of a large Service, until the first write',
  sizes: [COUNT],
  unit: 'endpoints',
  appliances: ['script'],
  // It is all computing.
  apart: true,
  // CIS reads v1 Endpoints, which list 1,000 pods at most.
  withoutPeer: true,
  seed,
  filled: (run) => run.filled(1, (held) => held.length === COUNT),
  warmUp: ([run]) => replacePod(run),
  measure,
};
