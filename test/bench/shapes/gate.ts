// Pods in the ten pools of one tenant that all wait for the readiness gate when the agent starts.
import pLimit from 'p-limit';
import { pod, podAddress, range, READINESS_GATE } from '../../support/builders.ts';
import { until } from '../../support/wait.ts';
import { poolAt, POOLS_PER_TENANT, poolService } from '../fleet.ts';
import { cpuMs } from '../proc.ts';
import { PATIENCE_MS, withRun } from '../run.ts';
import { peakMemory, remark } from './figures.ts';
import { slicesOf, TENANT, tenantManifests } from './one-tenant.ts';

const isOpen = ({ status }) => status.conditions.some((each) => each.type === READINESS_GATE && each.status === 'True');

/** With the kubelet's reason. Without it, a pod that is not Ready behind an open gate counts as lost. */
function statusOf({ status }) {
  const withReason = (each) => (each.type === 'Ready' ? { ...each, reason: 'ReadinessGatesNotReady' } : each);
  return { ...status, conditions: status.conditions.map(withReason) };
}

async function seed(api, podsPerPool) {
  const pools = range(POOLS_PER_TENANT).map((index) => {
    const numbers = range(podsPerPool).map((offset) => index * podsPerPool + offset);
    const endpoints = numbers.map((number) => ({ address: podAddress(number), pod: `pod-${number}`, ready: false }));
    const options = { app: poolAt(index).name, gate: true, nodeName: 'node-1' };
    const pods = endpoints.map(({ address, pod: name }) => pod(TENANT, name, { ...options, address }));
    return { pods, manifests: [poolService(index), ...slicesOf(index, endpoints), ...pods] };
  });
  await api.createAll([...tenantManifests(), ...pools.flatMap(({ manifests }) => manifests)]);
  await pLimit(16).map(
    pools.flatMap(({ pods }) => pods),
    (manifest) => api.patchStatus(manifest, statusOf(manifest)),
  );
}

async function measure(bench, fleet, count) {
  const { api } = fleet.cluster;
  const podsPerPool = count / POOLS_PER_TENANT;
  await seed(api, podsPerPool);
  return withRun(bench, fleet, { args: ['--readiness-gate'] }, async (run) => {
    const filledMs = await run.filled(POOLS_PER_TENANT, (held) => held.length === podsPerPool);
    // The audit log is cheap to follow. The pods themselves are read once it shows a write for each.
    const writes = () => run.requests({ resource: 'pods', subresource: 'status' });
    const allOpen = async () =>
      writes().length >= count && (await api.list('Pod', { namespace: TENANT })).every(isOpen);
    await until(allOpen, { timeoutMs: PATIENCE_MS, intervalMs: 500, label: 'every gate to open' });
    return [
      ['from the start until all are members', filledMs, 'ms'],
      ['until all gates are open', writes().at(-1).timeMs - (performance.timeOrigin + run.startedAt), 'ms'],
      ['CPU', cpuMs(run.pid), 'ms'],
      remark('API writes a pod', writes().length / count),
      peakMemory(run),
    ];
  });
}

export const GATE = { name: 'gate', about: 'the readiness gate', sizes: [500, 5000], unit: 'pods', measure };
