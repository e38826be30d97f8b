// A node fails that is a member of every pool of 20 tenants.
import { setTimeout as sleep } from 'node:timers/promises';
import { condition, namespace, node, podAddress, range } from '../../support/builders.ts';
import { configMapOf, poolAt, POOLS_PER_TENANT, poolService, tenantName, tenantTemplate } from '../fleet.ts';
import { delivered, figuresOf, waitFor } from './changes.ts';

const [POOLS, NODES] = [200, 10];
/** Above the addresses of the pods. */
const FIRST_ADDRESS = 500_000;
/** The other scenario of the round has the processor for its first seconds. */
const HEAD_START_MS = 8000;
const LONGEST_WAIT_MS = 100_000;

const addressOf = (index) => podAddress(FIRST_ADDRESS + index);
const nodeAt = (index) => node(`node-${index}`, { address: addressOf(index) });
const nodePortService = (index) => poolService(index, { type: 'NodePort' });
const configMapFor = (tenant) => configMapOf([tenant], { template: (name) => tenantTemplate(name, true) });

function seed(fleet, kinds) {
  const tenants = range(POOLS / POOLS_PER_TENANT).map(tenantName);
  return fleet.cluster.api.createAll([
    ...range(NODES).map(nodeAt),
    ...tenants.flatMap((tenant) => [namespace(tenant), configMapFor(tenant)]),
    ...range(POOLS).flatMap((index) => [
      nodePortService(index),
      ...kinds.map((kind) => fleet.endpointsOf(kind, index)),
    ]),
  ]);
}

/** One tenant is edited, since a change to the nodes would have every tenant posted. */
async function warmUp(runs) {
  const { tenant, name, path } = poolAt(0);
  const edited = tenantTemplate(tenant, true);
  edited[tenant].app[name].members[0].ratio = 2;
  const waits = runs.map((run) => waitFor(run, [poolAt(0)], () => run.appliance.members(path)[0]?.ratio === 2));
  await runs[0].fleet.put(configMapOf([tenant], { template: () => edited }));
  await delivered(waits);
}

async function measure(runs) {
  const { api } = runs[0].fleet.cluster;
  await sleep(HEAD_START_MS);
  const waits = runs.map((run) => waitFor(run, range(POOLS).map(poolAt), (held) => !held.includes(addressOf(0))));
  // What the node controller does: the condition, and then the taint.
  await api.patchStatus(nodeAt(0), { conditions: [{ ...condition('Ready'), status: 'Unknown' }] });
  await api.patch(nodeAt(0), { spec: { taints: [{ key: 'node.kubernetes.io/unreachable', effect: 'NoExecute' }] } });
  await delivered(waits, LONGEST_WAIT_MS);
  return runs.map((run) => figuresOf(run, waits));
}

export const NODE_FAILURE = {
  name: 'node-loss',
  about: 'a node fails, until it is out of every pool or offline there',
  sizes: [POOLS],
  appliances: ['script', 'post'],
  args: ['--pool-member-type=nodeport'],
  // CIS puts a change of nodes into a ConfigMap's pools only at its next periodic sync.
  peerArgs: ['--periodic-sync-interval=5'],
  seed,
  filled: (run) => run.filled(POOLS, (held) => held.length === NODES),
  warmUp,
  measure,
};
