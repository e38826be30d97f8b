// Where a slot's members come from. A source is one cluster and, in it, one named Service or whichever has the labels.
// Each is filled by itself, so that one that cannot be read freezes only its own members.
import { memoize } from '../../util/memoize.ts';
import type { JsonObject } from '../json.ts';
import { parseId, type Service } from '../records.ts';
import { isSlot, namedServices, poolsOf, type Pools, type Template } from '../template/template.ts';
import { claimByName, findClaims, NO_CLAIMS, priorityGroupOf, type Claims } from './claims.ts';
import { slotKey, type Feeder, type Feeders } from './feeder.ts';
import type { ClusterView } from './view.ts';

/** One of the clusters that a template lists. */
export interface Site {
  /** Undefined if the template lists none, and so means the local cluster. */
  name: string | undefined;
  /** The name of a cluster other than the agent's own. */
  remote: string | undefined;
  drains: boolean;
  view: ClusterView;
  /** What its Services claim by their labels. */
  claims: Claims;
}

export interface Source {
  /** `cluster`, `namespace/name` or `cluster:namespace/name`, as far as the template names them, and otherwise ''. */
  id: string;
  site: Site;
  /** The Service, if it is named. */
  named: string | undefined;
  /** Its key in the marker's `feeders`. */
  feederKey: string;
  incumbent: Feeder | undefined;
  view: ClusterView;
  claims: Claims;
}

const slotsOf = memoize((body: JsonObject) => [...poolsOf(body).values()].flat().filter(isSlot));

/**
 * Whether a tenant's sources can lie in several namespaces or clusters. If they cannot, the whole tenant waits while a
 * watch fails.
 */
export function hasSeparateSources({ body, settings: { services, clusters, lookup } }: Template): boolean {
  if (services !== undefined || clusters !== undefined) return true;
  return (lookup === 'any' ? slotsOf(body) : lookup).length > 1;
}

/** The local cluster comes first, and the others by name. */
export function sitesOf(template: Template, pools: Pools, local: ClusterView): Site[] {
  const byLabel =
    !template.settings.services || [...pools].some(([pool, entries]) => takesLabels(template, pool, entries));
  const siteOf = (name: string | undefined, drains: boolean): Site => {
    const remote = name === local.cluster ? undefined : name;
    const view = remote === undefined ? local : local.of(remote);
    return { name, remote, drains, view, claims: byLabel ? findClaims(template, pools, view) : NO_CLAIMS };
  };
  const { clusters } = template.settings;
  if (!clusters) return [siteOf(undefined, false)];
  const sites = Object.keys(clusters)
    .sort()
    .map((name) => siteOf(name, clusters[name] === 'drain'));
  return sites.sort((a, b) => Number(a.remote !== undefined) - Number(b.remote !== undefined));
}

function takesLabels(template: Template, pool: string, entries: JsonObject[]): boolean {
  return entries.some((entry) => isSlot(entry) && !namedServices(template.settings, pool, priorityGroupOf(entry)));
}

/** A slot's key in the marker's `feeders`. `cluster` is undefined for a template that lists none. */
export function feederKeyOf(pool: string, priorityGroup: number, cluster: string | undefined): string {
  return slotKey(pool, priorityGroup) + (cluster === undefined ? '' : `@${cluster}`);
}

export function sourcesOf(
  template: Template,
  sites: Site[],
  [pool, slot]: [string, JsonObject],
  feeders: Feeders = {},
): Source[] {
  const keyIn = (cluster?: string): string => feederKeyOf(pool, priorityGroupOf(slot), cluster);
  const names = namedServices(template.settings, pool, priorityGroupOf(slot));
  return sites.flatMap((site): Source[] => {
    const { name, remote, view, claims } = site;
    const feederKey = keyIn(name);
    if (names) {
      return names.map((named) => {
        const byName = view.byName();
        const id = qualified(name, named);
        return {
          id,
          site,
          named,
          feederKey,
          incumbent: { service: named },
          view: byName,
          claims: claimByName(parseId(named), byName),
        };
      });
    }
    // The local cluster's Service keeps its slot when a list of clusters is added or removed.
    const earlier = remote === undefined ? (feeders[keyIn()] ?? feeders[keyIn(view.cluster)]) : undefined;
    return [
      { id: name ?? '', site, named: undefined, feederKey, incumbent: feeders[feederKey] ?? earlier, view, claims },
    ];
  });
}

/** How a Service is shown: with its cluster, if there is one to name. */
export function qualified(cluster: string | undefined, service: string): string {
  return cluster === undefined ? service : `${cluster}:${service}`;
}

/** The Services that are named or labelled for the template's slots, each with the view of its cluster. */
export function candidatesOf(
  template: Template,
  pools: Pools,
  local: ClusterView,
): { service: Service; view: ClusterView }[] {
  const slots = [...pools].flatMap(([pool, entries]) =>
    entries.filter(isSlot).map((slot): [string, JsonObject] => [pool, slot]),
  );
  const sites = slots.length > 0 ? sitesOf(template, pools, local) : [];
  return slots.flatMap((at) =>
    sourcesOf(template, sites, at).flatMap(({ claims, view }) =>
      claims.claimantsOf(...at).map((service) => ({ service, view })),
    ),
  );
}
