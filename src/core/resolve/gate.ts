// Whether one appliance has a gated pod in every pool that it belongs to.
import { isObject, type JsonObject } from '../json.ts';
import { membersOf } from '../members.ts';
import type { Plan } from '../plan/plan.ts';
import { selects, type Pod } from '../records.ts';
import { poolsOf } from '../template/template.ts';

export interface GateTenant {
  tenant: string;
  plan: Plan;
  /** Its Services or its template have changed since it was planned. */
  servicesChanged: boolean;
  /** The tenant as the appliance is known to have applied it in full. */
  confirmed: JsonObject | undefined;
}

/** `unused`: the pod is a member of no pool, so there is nothing to wait for. */
export type Verdict = 'confirmed' | 'unused' | { waitingFor: string };

/** Returns a judge for many pods at one moment; it indexes each pool at most once. */
export function gateJudge(tenants: GateTenant[]): (pod: Pod) => Verdict {
  const feeds = tenants.flatMap((each) =>
    (each.plan.rendered?.feeds ?? []).map((feed) => ({
      ...feed,
      ...each,
      wanted: attributeIndex(each.plan.rendered?.body, feed.pool),
      present: attributeIndex(each.confirmed, feed.pool),
    })),
  );
  const servicesChanged = tenants.find((each) => each.servicesChanged);
  const waiting = tenants.find(
    ({ plan }) => plan.state === 'waiting' || plan.rendered?.slots.some(({ frozen }) => frozen),
  );
  return (pod) => {
    if (servicesChanged) return { waitingFor: `a change to tenant ${servicesChanged.tenant} to be taken in` };
    let verdict: Verdict = 'unused';
    for (const { tenant, plan, pool, service, byPod, wanted, present } of feeds) {
      if (service.namespace !== pod.namespace) continue;
      const target = pod.addresses.map((address) => byPod.get(address)).find((each) => each !== undefined);
      if (target === null || (!target && !selects(service, pod))) continue;
      if (!target) return { waitingFor: `the pod to be listed as an endpoint of Service ${service.name}` };
      const key = `${target.address} ${target.port}`;
      if (wanted(key) !== present(key)) {
        const [why] = plan.problems.filter((problem) => problem.pool === undefined || problem.pool === pool);
        return { waitingFor: `pool /${tenant}/${pool}; the tenant is ${plan.state}${why ? ` (${why.reason})` : ''}` };
      }
      verdict = 'confirmed';
    }
    // A tenant that waits for a namespace, or has a frozen pool, does not know all its Services yet.
    return verdict === 'unused' && waiting ? { waitingFor: `tenant ${waiting.tenant} to sync` } : verdict;
  };
}

function attributeIndex(body: JsonObject | undefined, pool: string): (key: string) => string | undefined {
  let index: Map<string, string> | undefined;
  return (key) => {
    index ??= new Map(
      [...membersOf(pool, poolsOf(body).get(pool) ?? [], body).values()].map(({ item, port, attributes }) => {
        const address = isObject(item) ? item.address : item;
        return [`${typeof address === 'string' ? address : ''} ${port}`, attributes];
      }),
    );
    return index.get(key);
  };
}
