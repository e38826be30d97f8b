// Ten pools in nodeport mode, while every node sends a heartbeat and then some stop being Ready.
import pLimit from 'p-limit';
import { condition, node, podAddress, range } from '../../support/builders.ts';
import { poolAt, POOLS_PER_TENANT, poolService } from '../fleet.ts';
import { withRun } from '../run.ts';
import { cpuDuring, peakMemory, typicalChange } from './figures.ts';
import { tenantManifests } from './one-tenant.ts';

async function measure(bench, fleet, count) {
  const { api } = fleet.cluster;
  const nodes = range(count).map((index) => node(`node-${index}`, { address: podAddress(index) }));
  const pools = range(POOLS_PER_TENANT).flatMap((index) => [
    poolService(index, { type: 'NodePort' }),
    fleet.endpointsOf('EndpointSlice', index),
  ]);
  await api.createAll([...tenantManifests(), ...pools, ...nodes]);
  const report = (manifest, ready) =>
    api.patchStatus(manifest, {
      conditions: [{ ...condition('Ready', ready), lastHeartbeatTime: new Date().toISOString() }],
    });

  return withRun(bench, fleet, { args: ['--pool-member-type=nodeport'] }, async (run) => {
    const coldMs = await run.filled(POOLS_PER_TENANT, (held) => held.length === count);
    await run.settle();
    const heartbeats = () => pLimit(16).map(nodes, (manifest) => report(manifest, true));
    const fail = (index) =>
      run.timeChange(
        poolAt(0),
        () => report(nodes[index], false),
        (held) => !held.includes(podAddress(index)),
      );
    return [
      ['cold start', coldMs, 'ms'],
      [
        'CPU for a heartbeat of each',
        await run.counting(`${count} node heartbeats`, () => cpuDuring(run, heartbeats)),
        'ms',
      ],
      await typicalChange(run, 'a node fails', fail),
      peakMemory(run),
    ];
  });
}

export const NODES = {
  name: 'nodes',
  about: 'nodeport mode with heartbeats',
  sizes: [500, 5000],
  unit: 'nodes',
  measure,
};
