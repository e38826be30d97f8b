// Fills one slot from its Service. An edit to a Service's ports can leave the slot with no match while the pods still
// serve, and emptying the pool would then drop their traffic. So the filler goes on following the port that gave the
// pool its present members. If it cannot, and the mismatch is likely to pass, it freezes those members.
import { listOf, type JsonObject } from '../json.ts';
import type { Member } from '../members.ts';
import { isUnresolved, refTo, type Note, type Reason } from '../problem.ts';
import { idOf, LABELS, type Service } from '../records.ts';
import { poolsOf, protocolsUsing, type Template } from '../template/template.ts';
import { clashNotes, explainNoService, priorityGroupOf, type Claims } from './claims.ts';
import { replacementNote } from './evidence.ts';
import { chooseFeeder, slotKey, type Choice, type Feeder, type Feeders } from './feeder.ts';
import { findTargets, hasReadyPods } from './find-targets.ts';
import { RANKS, type MemberOptions, type TargetQuery, type Targets } from './targets.ts';
import type { ClusterView } from './view.ts';

export interface FillContext {
  view: ClusterView;
  options: MemberOptions;
  /** The members that the appliance has in a pool of a tenant of ours. */
  present?: (pool: string) => Member[];
  /** The Services that have fed the tenant's slots until now. */
  feeders?: Feeders;
  /** Whether the appliance has, in another tenant, the pool that this Service's labels name. */
  hasPoolFor?: (service: Service) => boolean;
  /** The template is no longer the declared one, so Services may have been changed for its successor. */
  superseded?: boolean;
  /** The tenant is someone else's so far, and its members must not be traded for nodes that have no pod to pass to. */
  adopting?: boolean;
}

/** `empty` says what is wrong, even where targets were found in spite of it. */
export interface Filling extends Targets {
  service?: Service;
  feeder?: Feeder | undefined;
  /** The targets are the pool's present members, and follow no pods. */
  frozen?: boolean;
}

export class SlotFiller {
  readonly key: string;
  readonly #template: Template;
  readonly #claims: Claims;
  readonly #context: FillContext;
  readonly #pool: string;
  readonly #slot: JsonObject;
  #members: Member[] | undefined;
  #addresses: Set<unknown> | undefined;

  constructor(template: Template, claims: Claims, context: FillContext, [pool, slot]: [string, JsonObject]) {
    this.key = slotKey(pool, priorityGroupOf(slot));
    this.#template = template;
    this.#claims = claims;
    this.#context = context;
    this.#pool = pool;
    this.#slot = slot;
  }

  fill(): Filling {
    const { view, options, feeders } = this.#context;
    const claimants = this.#claims.claimantsOf(this.#pool, this.#slot);
    const choice = chooseFeeder({
      claimants,
      incumbent: feeders?.[this.key] ?? this.#inferFeeder(claimants),
      lookup: this.#template.settings.lookup,
      view,
      delayMs: options.deleteDelayMs,
      hasMembers: () => this.#present().length > 0,
      hasReadyPods: (service) => hasReadyPods(this.#query(service), view),
      hasMoved: (service) => this.#hasMoved(service),
    });
    const filling = choice.service ? this.#follow(choice.service) : this.#withoutService(choice);
    const notes = [...(filling.notes ?? []), ...holdNotes(choice), ...clashNotes(choice.service, claimants)];
    return { ...filling, feeder: choice.feeder, notes };
  }

  #follow(service: Service): Filling {
    const filling = this.#from(service);
    const { empty } = filling;
    if (!empty) return this.#checkAdoption(filling, service);
    if (empty.reason === 'NoReadyPods' && this.#mayBeInGap(service)) {
      return this.#freeze({
        ...filling,
        notes: [replacementNote(`Service ${idOf(service)} has no list of endpoints`)],
      });
    }
    const passing = isLikelyToPass(empty.reason, this.#context);
    if (!passing && empty.reason !== 'NoPortMatch') return filling;
    const [port, another] = new Set(this.#present().map((member) => member.port));
    const onPresentPort = port !== undefined && another === undefined ? this.#from(service, port) : undefined;
    if (onPresentPort && this.#gaveMembers(onPresentPort)) return { ...onPresentPort, empty };
    return passing ? this.#freeze(filling) : filling;
  }

  /** Whether the Service's endpoints may have been deleted just before we looked. */
  #mayBeInGap(service: Service): boolean {
    const { view } = this.#context;
    if (view.endpoints(service).length + view.departedEndpoints(service).length > 0) return false;
    return this.#present().length > 0 && view.justSynced('endpoints', service.namespace);
  }

  #watched(): string[] {
    const { lookup } = this.#template.settings;
    return lookup === 'any' ? [''] : lookup;
  }

  #withoutService({ hold, feeder }: Choice): Filling {
    const { view } = this.#context;
    const message = explainNoService(this.#template, this.#pool, this.#slot, view);
    const filling: Filling = { targets: [], onNodes: false, empty: { reason: 'NoService', message } };
    // An earlier release did not record the Service's name.
    const unnamed = (): boolean =>
      !feeder && this.#present().length > 0 && this.#watched().some((each) => view.justSynced('services', each));
    return hold === 'unseen' || isLikelyToPass('NoService', this.#context) || unnamed()
      ? this.#freeze(filling)
      : filling;
  }

  #checkAdoption(filling: Filling, service: Service): Filling {
    const { view, adopting } = this.#context;
    // Gated pods turn ready only once they are members.
    if (!adopting || !filling.onNodes || filling.gated?.length) return filling;
    if (hasReadyPods(this.#query(service), view) !== false) return filling;
    return { ...filling, empty: { reason: 'NoReadyPods', message: `Service ${idOf(service)} has no ready pods` } };
  }

  /** Where no name was recorded, the Service is known by the members that it gave. */
  #inferFeeder(claimants: Service[]): Feeder | undefined {
    const mistyped = claimants.length === 0 && this.#present().length > 0 ? this.#watched() : [];
    const nearMatches = mistyped.flatMap((namespace) => this.#context.view.nearMatches(namespace, this.#pool));
    const candidates = [...claimants, ...this.#claims.unused, ...nearMatches.filter((each) => !this.#hasMoved(each))];
    if (candidates.length === 0 || (candidates.length === 1 && claimants.length === 1)) return undefined;
    const origin = this.#present().length > 0 && candidates.find((each) => this.#gaveMembers(this.#from(each)));
    return origin ? { service: idOf(origin) } : undefined;
  }

  #hasMoved(service: Service): boolean {
    if (service.tenant === this.#template.tenant) return (this.#claims.slotOf(service) ?? this.key) !== this.key;
    return this.#context.hasPoolFor?.(service) ?? false;
  }

  #query(service: Service, servicePort = Number(this.#slot.servicePort)): TargetQuery {
    return {
      service,
      servicePort,
      protocols: () => protocolsUsing(this.#template, this.#pool),
      disabled: this.#template.settings.disabled ?? [],
      isMember: (address) => (this.#addresses ??= new Set(this.#present().map(({ item }) => item))).has(address),
    };
  }

  #from(service: Service, servicePort?: number): Filling {
    return { ...findTargets(this.#query(service, servicePort), this.#context.view, this.#context.options), service };
  }

  /** The members on the appliance that this slot may have given: plain addresses in its priority group. */
  #present(): Member[] {
    if (this.#members) return this.#members;
    const onAppliance = this.#context.present?.(this.#pool) ?? [];
    const entries = onAppliance.length > 0 ? (poolsOf(this.#template.body).get(this.#pool) ?? []) : [];
    const declared = new Set(entries.flatMap(({ serverAddresses }) => listOf(serverAddresses)));
    return (this.#members = onAppliance.filter(
      ({ item, entry }) =>
        typeof item === 'string' && !declared.has(item) && priorityGroupOf(entry) === priorityGroupOf(this.#slot),
    ));
  }

  #gaveMembers({ targets }: Filling): boolean {
    const known = new Set(this.#present().map(({ item, port }) => `${item as string} ${port}`));
    return targets.some(({ addresses, port }) => addresses.some((address) => known.has(`${address} ${port}`)));
  }

  #freeze(filling: Filling): Filling {
    const present = this.#present();
    if (present.length === 0) return filling;
    const targets = present.map(({ item, port, enabled, entry }) => ({
      addresses: [item as string],
      port,
      rank: enabled ? RANKS.enabled : entry.adminState === 'offline' ? RANKS.offline : RANKS.disabled,
    }));
    return { ...filling, targets, onNodes: present.some(({ shared }) => shared), frozen: true };
  }
}

/** Endpoints catch up with their Service, and a superseded template gives way to the one that the Services now fit. */
function isLikelyToPass(reason: Reason, { superseded = false }: FillContext): boolean {
  return reason === 'NotSynced' || (superseded && isUnresolved(reason));
}

function holdNotes({ hold, service, feeder }: Choice): Note[] {
  if (!hold || !feeder) return [];
  if (hold !== 'relabelled' || !service) {
    return [replacementNote(`Service ${feeder.service} is gone or has lost its labels`)];
  }
  const message =
    `Service ${feeder.service} is now labelled for a pool that does not exist, and feeds this one until it does; ` +
    `correct its labels, or to take it out remove ${LABELS.tenant}, ${LABELS.app} and ${LABELS.pool}`;
  return [{ reason: 'ServiceRelabelled', message, cause: refTo('Service', service) }];
}
