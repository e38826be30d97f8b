// One tenant as its ConfigMap declares it, with its slots still empty.
import { digestOf } from '../digest.ts';
import { child, childrenOfClass, isObject, listOf, type Json, type JsonObject } from '../json.ts';
import type { Envelope } from './read/declaration.ts';

/** The namespaces in which a tenant's Services are looked for. */
export type Lookup = string[] | 'any';

/** What annotations name for a tenant. Objects are `namespace/name`. */
export interface References {
  /** By `application/pool`, which may be followed by `/` and a priority group. */
  services?: Record<string, string[]>;
  /** The Secret of each Certificate, by `application/name`. */
  certificates?: Record<string, string>;
  /** The clusters that feed the tenant's pools. If absent, only the local cluster does. */
  clusters?: Record<string, 'active' | 'drain'>;
}

/** Everything outside the tenant's own JSON that decides what is posted for it. */
export interface Settings extends Envelope, References {
  lookup: Lookup;
  /** Deployments whose pods are disabled. */
  disabled?: string[];
  /** Override ConfigMaps that are merged into the body. */
  overrides?: string[];
}

export interface Template {
  tenant: string;
  /** `namespace/name` of the ConfigMap. */
  source: string;
  body: JsonObject;
  settings: Settings;
  /**
   * The digest of the source, body and settings, secrets included. Once Certificates are filled from Secrets, a dot and
   * the digest of the certificates follow. A transitional template of Common has `<edit>+<kept>` before that dot.
   */
  digest: string;
  /** The template was recovered from a stored copy that the appliance masked in part, so it must not be posted. */
  incomplete?: boolean;
}

/** The member entries of each pool, by `application/pool`. */
export type Pools = Map<string, JsonObject[]>;

export function makeTemplate(parts: Omit<Template, 'digest'>): Template {
  // Parsed strings are slices that keep the whole ConfigMap text alive; a copy lets go of it.
  const { tenant, source, body, settings } = JSON.parse(JSON.stringify(parts)) as typeof parts;
  return { tenant, source, body, settings, digest: digestOf([source, body, settings as unknown as Json]) };
}

/** A template's digest without the part that a renewal changes. */
export function declaredDigest(digest: string): string {
  return digest.split('.', 1).join();
}

/** The Services that are named for a slot. Undefined if labels decide. */
export function namedServices({ services }: References, pool: string, priorityGroup: number): string[] | undefined {
  return services?.[`${pool}/${priorityGroup}`] ?? services?.[pool];
}

/** The Services that are named for any slot of a pool. */
export function namedFor({ services = {} }: References, pool: string): string[] {
  return Object.entries(services).flatMap(([key, ids]) => (key === pool || key.startsWith(`${pool}/`) ? ids : []));
}

export function wantsSave(template: Template | undefined): boolean {
  return template?.settings.persist !== false;
}

/** A member entry that is filled from a Service. */
export function isSlot(member: JsonObject): boolean {
  return Array.isArray(member.serverAddresses) && member.serverAddresses.length === 0 && !listOf(member.servers).length;
}

export function poolsOf(tenant: JsonObject | undefined): Pools {
  const pools: Pools = new Map();
  for (const [app, application] of childrenOfClass(tenant ?? {}, 'Application')) {
    for (const [name, pool] of childrenOfClass(application, 'Pool')) {
      pools.set(`${app}/${name}`, listOf(pool.members).filter(isObject));
    }
  }
  return pools;
}

/** A copy of `tenant` with these pools' members replaced. It shares everything else. */
export function withPools(tenant: JsonObject, pools: Iterable<[string, JsonObject[]]>): JsonObject {
  const copy = { ...tenant };
  for (const [path, members] of pools) {
    const [app = '', name = ''] = path.split('/');
    const pool = child(child(tenant, app), name);
    if (!pool) continue;
    if (copy[app] === tenant[app]) copy[app] = { ...child(tenant, app) };
    (copy[app] as JsonObject)[name] = { ...pool, members };
  }
  return copy;
}

/** The transport protocols of the virtual servers that name this pool. */
export function protocolsUsing({ tenant, body }: Template, path: string): Set<string> {
  const protocols = new Set<string>();
  for (const [app, application] of childrenOfClass(body, 'Application')) {
    for (const item of Object.values(application).filter(isObject)) {
      const pointer = child(item, 'pool')?.use ?? item.pool;
      if (typeof pointer !== 'string' || ![`${app}/${pointer}`, pointer.replace(`/${tenant}/`, '')].includes(path)) {
        continue;
      }
      const byClass = /^Service_(UDP|SCTP)$/.exec(typeof item.class === 'string' ? item.class : '')?.[1];
      protocols.add(typeof item.layer4 === 'string' ? item.layer4.toUpperCase() : (byClass ?? 'TCP'));
    }
  }
  return protocols;
}
