// What the device has shown of each tenant, apart from what AS3's stored copy says.
import { isDeepStrictEqual } from 'node:util';
import { DRIFT_KINDS, type Drift } from '../../core/live/drift.ts';
import { compareNodes, comparePools, compareVirtuals, type Findings } from '../../core/live/findings.ts';
import { placeOf } from '../../core/live/place.ts';
import { markedDownIn, type MarkedDown } from '../../core/live/pool-health.ts';
import type { LiveMember } from '../../core/live/reading.ts';
import type { Member } from '../../core/members.ts';
import { markerOf, type Stored } from '../../core/plan/marker.ts';

/** A device that is restarting may call anything missing, so a second reading counts only this much later. */
export const CONFIRM_AFTER_MS = 1000;

/** By the text of each piece of drift: when it was first seen, and whether a later reading has confirmed it. */
type Sightings = Map<string, { since: number; confirmed: boolean }>;

interface Sight {
  findings: Findings | undefined;
  readAt: number;
  drift: Record<Drift['kind'], Sightings>;
  /** The extra virtual servers that AS3 made for the tenant's services, as seen under one template. */
  virtuals: { template: string | undefined; seen: string[] };
  /** Pools whose members are all down, with the device's reason. Only a reading changes this. */
  down: Record<string, string>;
  /** The single members that a monitor has marked down. Only a reading changes this. */
  markedDown?: MarkedDown | undefined;
}

export class LiveState {
  readonly #sights = new Map<string, Sight>();
  readonly #enqueue: (tenant: string) => void;

  constructor(enqueue: (tenant: string) => void) {
    this.#enqueue = enqueue;
  }

  findings(tenant: string): Findings | undefined {
    return this.#sights.get(tenant)?.findings;
  }

  readAt(tenant: string): number {
    return this.#sights.get(tenant)?.readAt ?? -Infinity;
  }

  down(tenant: string): Record<string, string> {
    return this.#sights.get(tenant)?.down ?? {};
  }

  markedDown(tenant: string): MarkedDown | undefined {
    return this.#sights.get(tenant)?.markedDown;
  }

  drift(tenant: string, { confirmed }: { confirmed: boolean }): Drift[] {
    const drift = this.#sights.get(tenant)?.drift;
    return DRIFT_KINDS.flatMap((kind) =>
      [...(drift?.[kind] ?? [])].flatMap(([text, seen]) => (seen.confirmed === confirmed ? { kind, text } : [])),
    );
  }

  /** Every way in which the last reading differs from the stored copy, in words. */
  describe(tenant: string): string[] {
    const drift = [true, false].flatMap((confirmed) => this.drift(tenant, { confirmed }));
    return [...drift.map(({ text }) => text), ...(this.findings(tenant)?.handChanges ?? [])];
  }

  /** What plans take from the last reading of the tenant's members. */
  deviations(tenant: string): Pick<Findings, 'deviations' | 'descriptions' | 'unstored' | 'gone'> {
    const {
      deviations = {},
      descriptions = {},
      unstored = new Set<string>(),
      gone = false,
    } = this.findings(tenant) ?? {};
    return { deviations, descriptions, unstored, gone };
  }

  sawPools(tenant: string, stored: Stored, pools: Map<string, LiveMember[]>): void {
    const [findings, before] = [comparePools(stored, pools), this.deviations(tenant)];
    this.#update(tenant, ({ drift, down, markedDown }) => ({
      findings,
      markedDown: markedDownIn(pools, markedDown),
      readAt: performance.now(),
      drift: { ...drift, pools: agreed(drift.pools, findings.drift) },
      down: Object.fromEntries(findings.down.map((pool) => [pool, down[pool] ?? ''])),
    }));
    if (!isDeepStrictEqual(before, this.deviations(tenant))) this.#enqueue(tenant);
  }

  sawVirtuals(tenant: string, stored: Stored, live: Set<string>): void {
    const template = markerOf(stored)?.template;
    this.#update(tenant, ({ drift, virtuals }) => {
      const found = compareVirtuals(stored.body, live, virtuals.template === template ? virtuals.seen : []);
      return {
        drift: { ...drift, virtuals: agreed(drift.virtuals, found.drift) },
        virtuals: { template, seen: found.seen },
      };
    });
  }

  sawNodes(tenant: string, { body }: Stored, live: string[]): void {
    this.#update(tenant, ({ drift }) => ({
      drift: { ...drift, nodes: agreed(drift.nodes, compareNodes(body, live)) },
    }));
  }

  sawReason(tenant: string, pool: string, reason: string): void {
    if (pool in this.down(tenant)) this.#update(tenant, ({ down }) => ({ down: { ...down, [pool]: reason } }));
  }

  /** The tenant has been written, so what was compared with its stored copy no longer holds. */
  overtaken(tenant: string): void {
    const sight = this.#sights.get(tenant);
    if (!sight) return;
    const { virtuals, down, markedDown } = sight;
    this.#sights.set(tenant, { ...unseen(), virtuals, down, markedDown });
  }

  /**
   * Call after direct updates of these members. Deviations are kept, since direct updates never touch a member that has
   * one.
   */
  membersChanged(tenant: string, members: Member[]): void {
    const places = new Set(members.map((member) => placeOf(member.pool, member)));
    this.#update(tenant, ({ findings }) => {
      const untouched = Object.entries(findings?.descriptions ?? {}).filter(([place]) => !places.has(place));
      return { findings: findings && { ...findings, counts: {}, descriptions: Object.fromEntries(untouched) } };
    });
  }

  forget(tenant: string): void {
    this.#sights.delete(tenant);
  }

  #update(tenant: string, change: (sight: Sight) => Partial<Sight>): void {
    const forPlans = (): unknown => [this.drift(tenant, { confirmed: true }), this.down(tenant)];
    const [sight, before] = [this.#sights.get(tenant) ?? unseen(), forPlans()];
    this.#sights.set(tenant, { ...sight, ...change(sight) });
    if (!isDeepStrictEqual(before, forPlans())) this.#enqueue(tenant);
  }
}

function unseen(): Sight {
  const drift = { pools: new Map(), virtuals: new Map(), nodes: new Map() };
  return { findings: undefined, readAt: -Infinity, drift, virtuals: { template: undefined, seen: [] }, down: {} };
}

function agreed(earlier: Sightings, found: string[]): Sightings {
  const now = performance.now();
  return new Map(
    found.map((what) => {
      const since = earlier.get(what)?.since ?? now;
      return [what, { since, confirmed: now - since >= CONFIRM_AFTER_MS }];
    }),
  );
}
