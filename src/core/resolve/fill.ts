// Fills one slot. Where its Service is in transition, the pool's present members show what it was being filled from.
import { explainNoService, priorityGroupOf, type Claims } from './claims.ts';
import type { JsonObject } from '../json.ts';
import type { Member } from '../members.ts';
import { isUnresolved } from '../problem.ts';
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

export function slotFiller(
  template: Template,
  claims: Claims,
  context: FillContext,
): (pool: string, slot: JsonObject) => Filling {
  const { view, options, superseded } = context;
  return (pool, slot) => {
    const from = (service: Service, servicePort = Number(slot.servicePort)): Filling => {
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
    const keeps = empty?.reason === 'NotSynced' || (superseded && empty && isUnresolved(empty.reason));
    if (!empty || !(keeps || empty.reason === 'NoPortMatch')) return filling;

    const present = (context.present?.(pool) ?? []).filter(
      ({ item, entry }) => typeof item === 'string' && priorityGroupOf(entry) === priorityGroupOf(slot),
    );
    const known = new Set(present.map(({ item, port }) => `${item as string} ${port}`));
    // A Service that has gained a port, or lost its labels to a newer template, is known by the members that it gave.
    const ports = [...new Set(present.map(({ port }) => port))];
    const attempts = service
      ? ports.map((port) => () => from(service, port))
      : claims.unused.map((each) => () => from(each));
    for (const attempt of service && ports.length > 1 ? [] : attempts) {
      const same = attempt();
      if (same.targets.some(({ address, port }) => known.has(`${address} ${port}`))) return { ...same, empty };
    }
    if (!keeps || present.length === 0) return filling;
    const targets = present.map(({ item, port, enabled }) => ({ address: item as string, port, disabled: !enabled }));
    return { ...filling, targets, onNodes: present.some(({ shared }) => shared), frozen: true };
  };
}
