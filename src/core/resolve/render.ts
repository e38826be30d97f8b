// A template and the cluster to one AS3 tenant.
import { findClaims } from './claims.ts';
import { expand } from './expand.ts';
import type { Feeders } from './feeder.ts';
import { SlotFiller, type FillContext, type Filling } from './fill.ts';
import type { JsonObject } from '../json.ts';
import { countMembers } from '../members.ts';
import { refTo, type Problem, type Reason } from '../problem.ts';
import { idOf, type EndpointGroup, type Service } from '../records.ts';
import type { PodRoute, Target } from './targets.ts';
import { isSlot, poolsOf, withPools, type Template } from '../template/template.ts';
import type { ClusterView } from './view.ts';

/** A Service that feeds a pool by pod, as the readiness gate needs to know it. */
export interface Feed {
  pool: string;
  service: Service;
  byPod: PodRoute[];
  /** The targets whose pods are not Ready until the appliance has them. */
  gated: Target[];
}

export interface PoolReport {
  pool: string;
  services: string[];
  members: number;
  /** Why a pool has no members. */
  empty?: Pick<Problem, 'reason' | 'message'> | undefined;
}

export interface Rendered {
  template: Template;
  body: JsonObject;
  /** The pools that have slots. */
  pools: PoolReport[];
  feeds: Feed[];
  feeders: Feeders;
  /** The endpoints behind each pool of pods. */
  endpoints: { pool: string; groups: EndpointGroup[] }[];
  /** The slots in trouble. The others are filled from one of their pool's `services`. */
  slots: { pool: string; service: string | undefined; reason: Reason; frozen: boolean }[];
  problems: Problem[];
}

export interface RenderContext extends FillContext {
  /** Whether the tenant has this address as a node of its own, and may go on doing so. */
  keepsPrivate: (address: string) => boolean;
  /** Whether this address is a shared node already, which the tenant cannot have to itself. */
  mustShare?: (address: string) => boolean;
}

type FilledSlot = Filling & { pool: string; key: string };

export function render(template: Template, context: RenderContext): Rendered {
  const { view } = context;
  const { tenant, source } = template;
  const declared = poolsOf(template.body);
  if (declared.size === 0) {
    return { template, body: template.body, pools: [], feeds: [], feeders: {}, endpoints: [], slots: [], problems: [] };
  }
  const claims = findClaims(template, declared, view);
  const fill = (pool: string, slot: JsonObject): FilledSlot => {
    const filler = new SlotFiller(template, claims, context, [pool, slot]);
    return { ...filler.fill(), pool, key: filler.key };
  };
  const filled = [...declared]
    .filter(([, entries]) => entries.some(isSlot))
    .map(([pool, entries]) => ({
      pool,
      entries,
      fillings: entries.map((entry) => (isSlot(entry) ? fill(pool, entry) : undefined)),
    }));
  const all = filled.flatMap(({ fillings }) => fillings.filter((each) => each !== undefined));

  if (all.length > 0) holdWatches(template, all, context);
  const shares = sharingRule(all, context);
  const members = new Map(filled.map(({ pool, entries, fillings }) => [pool, expand(entries, fillings, shares)]));
  const problems = [...claims.problems, ...all.flatMap((slot) => slotProblem(slot, view) ?? []), ...notesOf(all)];
  return {
    template,
    body: withPools(template.body, members),
    pools: filled.map(({ pool, fillings }) => report(pool, members.get(pool) ?? [], fillings)),
    feeds: all.flatMap(({ pool, service, byPod, gated = [] }) =>
      service && byPod ? { pool, service, byPod, gated } : [],
    ),
    feeders: Object.fromEntries(all.flatMap(({ key, feeder }) => (feeder ? [[key, feeder]] : []))),
    endpoints: all.flatMap(({ pool, groups, onNodes }) => (groups && !onNodes ? { pool, groups } : [])),
    slots: all.flatMap(({ pool, service, empty, frozen = false }) =>
      empty ? [{ pool, service: service && idOf(service), reason: empty.reason, frozen }] : [],
    ),
    problems: problems.map((problem) => ({ ...problem, configMap: source, tenant })),
  };
}

/** The pod behind each address of a pool. */
export function podsIn({ endpoints }: Rendered, pool: string): Map<unknown, string | undefined> {
  const groups = endpoints.flatMap((each) => (each.pool === pool ? each.groups : []));
  // While an address is listed twice, the pod that is not on its way out has it.
  const all = groups.flatMap((group) => group.endpoints).sort((a, b) => Number(b.terminating) - Number(a.terminating));
  return new Map(all.map(({ address, pod }) => [address, pod]));
}

/** What `podsIn` has for one address, without a map of the whole pool. */
export function podAt({ endpoints }: Rendered, pool: string, address: string): string | undefined {
  const groups = endpoints.flatMap((each) => (each.pool === pool ? each.groups : []));
  const listed = groups.flatMap((group) => group.endpoints.filter((each) => each.address === address));
  return (listed.findLast(({ terminating }) => !terminating) ?? listed.at(-1))?.pod;
}

/** Keeps endpoints and pods watched wherever the tenant's Services are looked for, even if this render read none. */
function holdWatches({ settings }: Template, slots: FilledSlot[], { view, options }: RenderContext): void {
  const { lookup } = settings;
  const namespaces = lookup === 'any' ? slots.flatMap(({ service }) => service?.namespace ?? []) : lookup;
  for (const namespace of new Set(namespaces)) {
    if (options.memberType !== 'nodeport') view.watch('endpoints', namespace);
    if (options.readinessGate) view.watch('pods', namespace);
  }
  // Whether an unready pod leaves depends on the nodes, and it must not have to wait for their list.
  if (slots.some(({ service, onNodes }) => service && !onNodes)) view.watch('nodes', '');
}

/** What holds for several pools, as is usual with nodes, is said once. */
function notesOf(slots: FilledSlot[]): Problem[] {
  const problems = new Map<string, Problem>();
  for (const { pool, notes = [] } of slots) {
    for (const note of notes) {
      problems.set(note.message, { ...note, pool: problems.has(note.message) ? undefined : pool });
    }
  }
  return [...problems.values()];
}

/**
 * Says which slots get `shareNodes`. An address is one node on the whole appliance, so nodes that every tenant uses
 * must be shared. A tenant that already has them to itself, as CIS leaves it, is not disturbed until another tenant
 * needs them.
 */
function sharingRule(slots: FilledSlot[], context: RenderContext): (filling: Filling) => boolean {
  const { options, keepsPrivate, mustShare } = context;
  // Most pools of nodes have one and the same list.
  const lists = new Set(slots.flatMap(({ onNodes, targets }) => (onNodes ? targets.map((set) => set.addresses) : [])));
  const someNode = (test: (address: string) => boolean): boolean => [...lists].some((list) => list.some(test));
  const shareOnNodes = !someNode(keepsPrivate) || (mustShare !== undefined && someNode(mustShare));
  return ({ onNodes }) => options.shareNodes || (onNodes && shareOnNodes);
}

function slotProblem({ pool, service, empty, onNodes }: FilledSlot, view: ClusterView): Problem | undefined {
  if (empty) {
    const blamed = service && (empty.reason === 'NoPortMatch' || empty.reason === 'NoNodePort');
    return { ...empty, pool, cause: blamed ? refTo('Service', service) : undefined };
  }
  if (!service || onNodes || !view.endpoints(service).some(({ truncated }) => truncated)) return undefined;
  const message = `the Endpoints of ${idOf(service)} list only 1,000 of its pods; use --endpoint-source=endpointslices`;
  return { reason: 'EndpointsTruncated', pool, message, cause: refTo('Service', service) };
}

function report(pool: string, entries: JsonObject[], fillings: (Filling | undefined)[]): PoolReport {
  const services = [...new Set(fillings.flatMap((each) => (each?.service ? [idOf(each.service)] : [])))];
  const members = countMembers(entries);
  return { pool, services, members, empty: members === 0 ? fillings.find((each) => each?.empty)?.empty : undefined };
}
