// Fills one slot from its Service. An edit to a Service's ports can leave the slot with no match while the pods still
// serve, and emptying the pool would then drop their traffic. So the filler goes on following the port that gave the
// pool its present members. If it cannot, and the mismatch is likely to pass, it freezes those members.
import { common, has } from '../../util/sorted.ts';
import type { JsonObject } from '../json.ts';
import { isUnresolved, refTo, type Note, type Reason } from '../problem.ts';
import { idOf, LABELS, type Service } from '../records.ts';
import { protocolsUsing, type Template } from '../template/template.ts';
import { clashNotes, priorityGroupOf } from './claims.ts';
import { replacementNote } from './evidence.ts';
import { chooseFeeder, slotKey, type Choice, type Contest, type Feeder, type Feeders } from './feeder.ts';
import { findTargets, hasReadyPods } from './find-targets.ts';
import type { Share } from './origins.ts';
import type { PresentSet } from './present.ts';
import type { Source } from './sources.ts';
import type { MemberOptions, TargetQuery, Targets } from './targets.ts';

export interface FillContext {
  options: MemberOptions;
  /** The member entries of a pool. Only for a tenant of ours that the appliance has. */
  present?: ((pool: string) => JsonObject[]) | undefined;
  /** The pool's entries in the template from which those were rendered. */
  declared?: (pool: string) => JsonObject[] | undefined;
  /** The ids of the pool's sources in that template, if it had several. */
  recordedSources?: (pool: string) => string[];
  /** The source of each present member, as the last render knew it. */
  recent?: (pool: string) => Share[];
  /** `recent`, completed from the marker. That is slower, and needed only to keep members or settle an overlap. */
  origins?: (pool: string) => Share[];
  /** The Services that have fed the tenant's slots until now. */
  feeders?: Feeders;
  /** Whether the appliance has, in another tenant, the pool that this Service's labels name. */
  hasPoolFor?: (service: Service) => boolean;
  /** The template is no longer the declared one, so Services may have been changed for its successor. */
  superseded?: boolean;
  /** The tenant is someone else's so far, and its members must not be traded for nodes that have no pod to pass to. */
  adopting?: boolean;
  /** The device may have members that `present` lacks: the tenant is not ours yet, or a post of it had no result. */
  inDoubt?: boolean;
}

/** `empty` says what is wrong, even where targets were found in spite of it. */
export interface Filling extends Targets {
  service?: Service;
  feeder?: Feeder | undefined;
  /** The targets are the pool's present members, and follow no pods. */
  frozen?: boolean;
  /** The Service that last fed the slot is gone, and no other has taken its place. */
  orphaned?: boolean;
}

/** `present` gives the members on the appliance that the source may have given to the slot. */
type SlotSource = Source & { present: () => PresentSet[] };

export class SlotFiller {
  readonly #template: Template;
  readonly #source: SlotSource;
  readonly #context: FillContext;
  readonly #pool: string;
  readonly #slot: JsonObject;
  #members: PresentSet[] | undefined;

  constructor(template: Template, source: SlotSource, context: FillContext, [pool, slot]: [string, JsonObject]) {
    this.#template = template;
    this.#source = source;
    this.#context = context;
    this.#pool = pool;
    this.#slot = slot;
  }

  fill(): Filling {
    const { view, claims, incumbent, named } = this.#source;
    const claimants = claims.claimantsOf(this.#pool, this.#slot);
    const contest: Contest = {
      claimants,
      incumbent: incumbent ?? this.#inferFeeder(claimants),
      lookup: claims.lookup,
      view,
      delayMs: this.#context.options.deleteDelayMs,
      hasMembers: () => this.#present().length > 0,
      inDoubt: this.#context.inDoubt ?? false,
      hasReadyPods: (service) => hasReadyPods(this.#query(service), view),
      gaveMembers: (service) => this.#gaveMembers(this.#from(service)),
      hasMoved: (service) => this.#hasMoved(service),
    };
    const choice = chooseFeeder(contest);
    // A slot does not return to a Service that has lost it, so a hand-over must not rest on an interrupted watch. The
    // choice is made again only to record its reads as strict ones.
    if (contest.incumbent && choice.feeder?.service !== contest.incumbent.service) {
      view.strictly(() => {
        claims.consult(undefined);
        chooseFeeder(contest);
      });
    }
    const filling = choice.service ? this.#follow(choice.service) : this.#withoutService(choice);
    const notes = [...(filling.notes ?? []), ...holdNotes(choice, named), ...clashNotes(choice.service, claimants)];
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
    const { view } = this.#source;
    if (view.endpoints(service).length + view.departedEndpoints(service).length > 0) return false;
    return this.#present().length > 0 && view.justSynced('endpoints', service.namespace);
  }

  #watched(): string[] {
    const { lookup } = this.#source.claims;
    return lookup === 'any' ? [''] : lookup;
  }

  #withoutService({ hold, feeder }: Choice): Filling {
    const { view, claims } = this.#source;
    const message = claims.explainNoService(this.#pool, this.#slot);
    const filling: Filling = {
      targets: [],
      onNodes: false,
      empty: { reason: 'NoService', message },
      orphaned: !hold && feeder !== undefined,
    };
    // A marker without `feeders` does not name the slot's Service, which may have been deleted just before the watch
    // synced.
    const unnamed = (): boolean =>
      !feeder && this.#present().length > 0 && this.#watched().some((each) => view.justSynced('services', each));
    return hold === 'unseen' || isLikelyToPass('NoService', this.#context) || unnamed()
      ? this.#freeze(filling)
      : filling;
  }

  #checkAdoption(filling: Filling, service: Service): Filling {
    const [{ view }, { adopting }] = [this.#source, this.#context];
    // Gated pods turn ready only once they are members.
    if (!adopting || !filling.onNodes || filling.gated?.length) return filling;
    if (hasReadyPods(this.#query(service), view) !== false) return filling;
    return { ...filling, empty: { reason: 'NoReadyPods', message: `Service ${idOf(service)} has no ready pods` } };
  }

  /** Finds the slot's Service when none is on record: it is the one that offers members which the pool has now. */
  #inferFeeder(claimants: Service[]): Feeder | undefined {
    const mistyped = claimants.length === 0 && this.#present().length > 0 ? this.#watched() : [];
    const nearMatches = mistyped.flatMap((namespace) => this.#source.view.nearMatches(namespace, this.#pool));
    const candidates = [
      ...claimants,
      ...this.#source.claims.unused,
      ...nearMatches.filter((each) => !this.#hasMoved(each)),
    ];
    if (candidates.length === 0 || (candidates.length === 1 && claimants.length === 1)) return undefined;
    const origin = this.#present().length > 0 && candidates.find((each) => this.#gaveMembers(this.#from(each)));
    return origin ? { service: idOf(origin) } : undefined;
  }

  #hasMoved(service: Service): boolean {
    const key = slotKey(this.#pool, priorityGroupOf(this.#slot));
    if (service.tenant === this.#template.tenant) return (this.#source.claims.slotOf(service) ?? key) !== key;
    return this.#context.hasPoolFor?.(service) ?? false;
  }

  #query(service: Service, servicePort = Number(this.#slot.servicePort)): TargetQuery {
    return {
      service,
      servicePort,
      protocols: () => protocolsUsing(this.#template, this.#pool),
      disabled: this.#template.settings.disabled ?? [],
      isMember: (address) => this.#present().some(({ addresses }) => has(addresses, address)),
    };
  }

  #from(service: Service, servicePort?: number): Filling {
    return { ...findTargets(this.#query(service, servicePort), this.#source.view, this.#context.options), service };
  }

  #present(): PresentSet[] {
    return (this.#members ??= this.#source.present());
  }

  #gaveMembers({ targets }: Filling): boolean {
    return targets.some(({ addresses, port }) =>
      this.#present().some((set) => set.port === port && common(addresses, set.addresses).length > 0),
    );
  }

  #freeze(filling: Filling): Filling {
    const targets = this.#present();
    if (targets.length === 0) return filling;
    return { ...filling, targets, onNodes: targets.some(({ entry }) => entry.shareNodes === true), frozen: true };
  }
}

/**
 * Whether a slot's trouble is likely to end by itself: endpoints soon catch up with their Service, and a superseded
 * template is soon replaced by the one that the Services now fit.
 */
function isLikelyToPass(reason: Reason, { superseded = false }: FillContext): boolean {
  return reason === 'NotSynced' || (superseded && isUnresolved(reason));
}

function holdNotes({ hold, service, feeder }: Choice, named: string | undefined): Note[] {
  if (!hold || !feeder) return [];
  if (hold !== 'relabelled' || !service) {
    return [replacementNote(`Service ${feeder.service} is gone${named ? '' : ' or has lost its labels'}`)];
  }
  const message =
    `Service ${feeder.service} is now labelled for a pool that does not exist, and feeds this one until it does; ` +
    `correct its labels, or to take it out remove ${LABELS.tenant}, ${LABELS.app} and ${LABELS.pool}`;
  return [{ reason: 'ServiceRelabelled', message, cause: refTo('Service', service) }];
}
