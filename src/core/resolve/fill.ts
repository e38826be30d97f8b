// Fills one slot from its Service. An edit to a Service's ports or labels can leave the slot with no match while the
// pods still serve, and emptying the pool would then drop their traffic. So the filler looks for the Service and port
// that gave the pool its present members, and goes on following those. If it finds none and the mismatch is likely to
// pass, it freezes the present members.
import { explainNoService, priorityGroupOf, type Claims } from './claims.ts';
import type { JsonObject } from '../json.ts';
import type { Member } from '../members.ts';
import { isUnresolved, type Reason } from '../problem.ts';
import type { Service } from '../records.ts';
import { findTargets, type MemberOptions, type Targets } from './targets.ts';
import { protocolsUsing, type Template } from '../template/template.ts';
import type { ClusterView } from './view.ts';

export interface FillContext {
  view: ClusterView;
  options: MemberOptions;
  /** The members that the appliance has in a pool of a tenant of ours. */
  present?: (pool: string) => Member[];
  /** The template is no longer the declared one, so Services may have been relabelled for its successor. */
  superseded?: boolean;
}

/** `empty` says what is wrong, even where targets were found in spite of it. */
export interface Filling extends Targets {
  service?: Service;
  /** The targets are the pool's present members, and follow no pods. */
  frozen?: boolean;
}

type FillFrom = (service: Service, servicePort?: number) => Filling;

export function slotFiller(
  template: Template,
  claims: Claims,
  context: FillContext,
): (pool: string, slot: JsonObject) => Filling {
  const { view, options } = context;
  return (pool, slot) => {
    const from: FillFrom = (service, servicePort = Number(slot.servicePort)) => {
      const protocols = (): Set<string> => protocolsUsing(template, pool);
      const query = { service, servicePort, protocols, disabled: template.settings.disabled ?? [] };
      return { ...findTargets(query, view, options), service };
    };
    const service = claims.serviceFor(pool, slot);
    const filling: Filling = service
      ? from(service)
      : {
          targets: [],
          onNodes: false,
          empty: { reason: 'NoService', message: explainNoService(template, pool, slot, view) },
        };
    const { empty } = filling;
    if (!empty) return filling;
    const passing = isLikelyToPass(empty.reason, context);
    if (!passing && empty.reason !== 'NoPortMatch') return filling;

    const present = presentMembers(pool, slot, context);
    const origin = findOrigin(present, service, claims.unused, from);
    if (origin) return { ...origin, empty };
    return passing && present.length > 0 ? freeze(filling, present) : filling;
  };
}

/** Endpoints catch up with their Service, and a superseded template gives way to the one that the Services now fit. */
function isLikelyToPass(reason: Reason, { superseded = false }: FillContext): boolean {
  return reason === 'NotSynced' || (superseded && isUnresolved(reason));
}

/** The members on the appliance that this slot may have given: plain addresses in its priority group. */
function presentMembers(pool: string, slot: JsonObject, { present }: FillContext): Member[] {
  return (present?.(pool) ?? []).filter(
    ({ item, entry }) => typeof item === 'string' && priorityGroupOf(entry) === priorityGroupOf(slot),
  );
}

/** A Service that has gained a port, or lost its labels to a newer template, is known by the members that it gave. */
function findOrigin(
  present: Member[],
  claimant: Service | undefined,
  unused: Service[],
  from: FillFrom,
): Filling | undefined {
  const known = new Set(present.map(({ item, port }) => `${item as string} ${port}`));
  const ports = new Set(present.map(({ port }) => port));
  if (claimant && ports.size !== 1) return undefined;
  const [presentPort] = ports;
  for (const service of claimant ? [claimant] : unused) {
    const filling = from(service, claimant ? presentPort : undefined);
    if (filling.targets.some(({ address, port }) => known.has(`${address} ${port}`))) return filling;
  }
  return undefined;
}

function freeze(filling: Filling, present: Member[]): Filling {
  const targets = present.map(({ item, port, enabled }) => ({ address: item as string, port, disabled: !enabled }));
  return { ...filling, targets, onNodes: present.some(({ shared }) => shared), frozen: true };
}
