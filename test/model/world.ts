// The model: what people have declared, and what the appliance must therefore hold. It shares no code with the agent.
import { declaration, endpointSlice, hubConfigMap, service } from '../support/builders.ts';

export const TENANTS = ['t0', 't1', 't2', 't3'];
export const FOREIGN = ['Owned', 'Legacy', 'Hand'];
export const CONFIG_MAPS = ['a', 'b', 'c'];
export const POOLS = ['web', 'api'];
export const ADDRESSES = ['10.1.0.1', '10.1.0.2', '10.1.0.3', '10.1.0.4', '10.1.0.5', '10.1.0.6'];
export const MISSING = '/Common/missing';

/** A pod that never goes away, so no post may ever leave it out. */
export const anchorOf = (tenant, pool) => `10.2.${TENANTS.indexOf(tenant)}.${POOLS.indexOf(pool) + 1}`;

/** `version` shows in a virtual port and in the ratio of one pool's members, so a new one edits members. */
function tenantBody(tenant, version, flaw) {
  const slot = { servicePort: 80, serverAddresses: [] };
  const front = {
    class: 'Service_TCP',
    virtualAddresses: [`192.0.2.${TENANTS.indexOf(tenant) + 1}`],
    virtualPort: 8000 + version,
    pool: 'web',
  };
  const app = {
    class: 'Application',
    front: flaw === 'rejected' ? { ...front, profileTCP: { bigip: MISSING } } : front,
    web: { class: 'Pool', members: flaw === 'shape' ? slot : [{ ...slot, ratio: version + 1 }] },
    api: { class: 'Pool', members: [slot] },
  };
  return { class: 'Tenant', app };
}

export class World {
  /** Name to `{ tenants, version, flaw }`. A flaw other than syntax is in the first tenant. */
  configMaps = new Map();
  /** Address to `{ tenant, pool, terminating }`. */
  pods = new Map();
  #store;

  constructor(store) {
    this.#store = store;
    for (const tenant of TENANTS) {
      for (const pool of POOLS) {
        store.put(service(tenant, pool, { tenant, pool }));
        this.#writeSlice({ tenant, pool });
      }
    }
  }

  edit(name, content) {
    if (!content) {
      this.configMaps.delete(name);
      this.#store.remove('ConfigMap', 'hub', name);
      return;
    }
    this.configMaps.set(name, content);
    const { tenants, version, flaw } = content;
    const bodies = tenants.map((tenant, index) => ({ [tenant]: tenantBody(tenant, version, index === 0 && flaw) }));
    const text = JSON.stringify(declaration(...bodies));
    const labels = { isTenantNameServiceNamespace: 'true' };
    this.#store.put(hubConfigMap('hub', name, flaw === 'syntax' ? text.slice(0, -1) : text, { labels }));
  }

  place(address, pod) {
    const before = this.pods.get(address);
    if (pod) this.pods.set(address, pod);
    else this.pods.delete(address);
    // The new place is written first, which is the order that risks a node conflict.
    for (const place of [pod, before]) if (place) this.#writeSlice(place);
  }

  declares(tenant) {
    return [...this.configMaps.values()].some(({ tenants }) => tenants.includes(tenant));
  }

  /** As `address state`, sorted. */
  members(tenant, pool) {
    const pods = this.#podsIn(tenant, pool);
    return pods.map(({ address, terminating }) => `${address} ${terminating ? 'disable' : 'enable'}`).sort();
  }

  /** Mends every flaw and leaves each tenant in one ConfigMap. Returns each tenant's version. */
  mend() {
    const versions = new Map();
    for (const [name, content] of [...this.configMaps]) {
      const tenants = content.tenants.filter((tenant) => TENANTS.includes(tenant) && !versions.has(tenant));
      for (const tenant of tenants) versions.set(tenant, content.version);
      this.edit(name, tenants.length > 0 ? { tenants, version: content.version } : undefined);
    }
    return versions;
  }

  #podsIn(tenant, pool) {
    const placed = [...this.pods].filter(([, pod]) => pod.tenant === tenant && pod.pool === pool);
    return [
      { address: anchorOf(tenant, pool) },
      ...placed.map(([address, { terminating }]) => ({ address, terminating })),
    ];
  }

  #writeSlice({ tenant, pool }) {
    this.#store.put(endpointSlice(tenant, pool, this.#podsIn(tenant, pool)));
  }
}
