// Everything that is known of one appliance, wired so that a change in any part has the tenants concerned planned again.
import { Costs } from '../../core/batch/costs.ts';
import type { LoadBalancer } from '../ports.ts';
import type { DirectMode } from './direct-mode.ts';
import { LiveState } from './live-state.ts';
import { Nodes } from './nodes.ts';
import { Observed } from './observed.ts';
import { PartitionScanner } from './partitions.ts';
import { TenantStates } from './tenant-states.ts';

export interface Knowledge {
  readonly name: string;
  readonly observed: Observed;
  readonly live: LiveState;
  readonly nodes: Nodes;
  readonly partitions: PartitionScanner;
  readonly states: TenantStates;
  readonly costs: Costs;
  readonly direct: DirectMode;
}

/** `onStored` hears of each change to a tenant in the stored copy. */
export function createKnowledge(
  balancer: LoadBalancer,
  direct: DirectMode,
  enqueue: (tenant: string) => void,
  onStored: (tenant: string) => void,
): Knowledge {
  const live = new LiveState(enqueue);
  const nodes = new Nodes(enqueue);
  const partitions = new PartitionScanner(balancer, enqueue);
  const states = new TenantStates(enqueue);
  const observed = new Observed((tenant, before, after) => {
    if (!after) live.forget(tenant);
    else if (before?.digest !== after.digest) live.overtaken(tenant);
    if (after && before?.digest === after.digest) nodes.amend(tenant, before.body, after.body);
    else nodes.update(tenant, after?.body);
    partitions.forget(tenant);
    states.storedChanged(tenant, before, after);
    enqueue(tenant);
    onStored(tenant);
  });
  return { name: balancer.name, observed, live, nodes, partitions, states, costs: new Costs(), direct };
}
