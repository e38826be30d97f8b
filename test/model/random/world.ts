// The cluster of the model: what people have declared and which pods run, and so what an appliance must hold.
import { declaration, hubConfigMap, READINESS_GATE } from '../../support/builders.ts';
import { Backends, EDGE } from './backends.ts';

export const TENANTS = ['t0', 't1', 't2', 't3', 't4'];
export const CONFIG_MAPS = ['a', 'b', 'c'];
export const POOLS = ['web', 'api'];
/** The tenants that also have a pool of nodes. */
export const ON_NODES = ['t1', 't3'];
/** An object that no appliance has. */
export const MISSING = '/Common/missing';

export const poolPath = (tenant, pool) => `/${tenant}/app/${pool}`;

/** The address of the pod that a pool starts with, and that stays for good. */
export const lastingPod = (tenant, pool) => `10.2.${TENANTS.indexOf(tenant)}.${POOLS.indexOf(pool) + 1}`;

/** The virtual server that shows which version of its template a tenant has. */
export const frontOf = (tenant, version) => ({
  class: 'Service_TCP',
  virtualAddresses: [`192.0.2.${TENANTS.indexOf(tenant) + 10}`],
  virtualPort: 8000 + version,
  pool: 'web',
});

/** `version` is also the ratio of one pool's members, so a new one edits members, and it describes the other's. `uses` names a pool of Common. */
function tenantBody(tenant, { version, flaw, uses }) {
  const slot = { servicePort: 80, serverAddresses: [] };
  const front = frontOf(tenant, version);
  const app = {
    class: 'Application',
    front: flaw === 'rejected' ? { ...front, profileTCP: { bigip: MISSING } } : front,
    sorry: uses && { ...front, virtualPort: 9000, pool: { use: `/Common/Shared/${uses}` } },
    web: { class: 'Pool', members: flaw === 'shape' ? slot : [{ ...slot, ratio: version + 1 }] },
    api: { class: 'Pool', members: [{ ...slot, ...(version > 0 && { remark: `version ${version}` }) }] },
    [EDGE]: ON_NODES.includes(tenant) ? { class: 'Pool', members: [slot] } : undefined,
  };
  return { class: 'Tenant', app };
}

export class World {
  /** Name to `{ tenants, version, flaw, uses }`. A flaw other than syntax is in the first tenant. */
  configMaps = new Map();
  /** Address to `{ address, tenant, pool, state, name, node, gate, listedAt }`. The state is `ready`, `gated` or `terminating`. */
  pods = new Map();
  /** The name of Common's one pool, once Common has been declared. */
  sharedPool;
  /** How often that pool has been renamed. */
  renames = 0;
  /** Tenants that have been declared empty. */
  emptied = new Set();
  /** How often a tenant has ceased to be declared. */
  vanishings = 0;
  /** Called with a gated pod and the condition's reason, at the moment that its gate opens. */
  onGateOpened = () => {};
  backends;
  #store;
  #podCount = 0;
  /** Tenant to the start and end of its latest spell without a declaration. */
  #undeclared = new Map();

  constructor(store) {
    this.#store = store;
    this.backends = new Backends(store, (tenant, pool) => this.podsIn(tenant, pool));
    for (const tenant of ON_NODES) this.backends.add(tenant, EDGE);
    for (const tenant of TENANTS) {
      for (const pool of POOLS) {
        this.backends.add(tenant, pool);
        this.place(lastingPod(tenant, pool), { tenant, pool, state: 'ready' });
      }
    }
    store.listeners.add(({ after }) => after?.kind === 'Pod' && this.#followGate(after));
  }

  /** Writes a hub ConfigMap, or without `content` deletes it. */
  edit(name, content) {
    const before = TENANTS.filter((tenant) => this.declares(tenant));
    if (content) this.#writeConfigMap(name, content);
    else {
      this.configMaps.delete(name);
      this.#store.remove('ConfigMap', 'hub', name);
    }
    for (const tenant of TENANTS.filter((each) => this.declares(each) !== before.includes(each))) {
      if (this.declares(tenant))
        this.#undeclared.set(tenant, { ...this.#undeclared.get(tenant), to: performance.now() });
      else {
        this.#undeclared.set(tenant, { from: performance.now(), to: Infinity });
        this.vanishings++;
      }
    }
  }

  /** Declares Common with a pool of this name in place of the last. Its users may be edited along, or left behind. */
  share(name, { withUsers }) {
    if (this.sharedPool && this.sharedPool !== name) this.renames++;
    this.sharedPool = name;
    const Shared = { class: 'Application', template: 'shared', [name]: { class: 'Pool' } };
    this.#store.put(hubConfigMap('hub', 'common', declaration({ Common: { class: 'Tenant', Shared } })));
    if (withUsers) for (const [each, content] of this.configMaps) if (content.uses) this.edit(each, content);
  }

  unshare() {
    this.#store.remove('ConfigMap', 'hub', 'common');
  }

  /** Replaces the pod at an address, or without `placement` removes it. */
  place(address, placement) {
    const before = this.pods.get(address);
    const [name, node] = [`pod-${++this.#podCount}`, this.backends.nodeFor(this.#podCount)];
    const after = placement && { ...placement, address, name, node, listedAt: Infinity };
    if (after) this.pods.set(address, after);
    else this.pods.delete(address);
    if (after) this.backends.writePod(after);
    // The new place is written first, which is the order that risks a node conflict.
    for (const each of [after, before]) if (each) this.backends.writeSlices(each);
    if (before) this.#store.remove('Pod', before.tenant, before.name);
  }

  /** Mends every flaw and leaves each tenant in one ConfigMap. Returns the content that declares each tenant. */
  mend() {
    if (this.sharedPool) this.share(this.sharedPool, { withUsers: false });
    const contents = new Map();
    for (const [name, { tenants: named, version, uses }] of [...this.configMaps]) {
      const tenants = named.filter((tenant) => TENANTS.includes(tenant) && !contents.has(tenant));
      this.edit(name, tenants.length > 0 ? { tenants, version, uses } : undefined);
      for (const tenant of tenants) contents.set(tenant, this.configMaps.get(name));
    }
    return contents;
  }

  /** Confirms the deletion of these tenants. */
  declareEmpty(tenants) {
    this.emptied = new Set(tenants);
    const bodies = tenants.map((tenant) => ({ [tenant]: { class: 'Tenant' } }));
    this.#store.put(hubConfigMap('hub', 'emptied', declaration(...bodies)));
  }

  declares(tenant) {
    return [...this.configMaps.values()].some(({ tenants }) => tenants.includes(tenant));
  }

  /** Whether every ConfigMap that names the tenant has been flawless since `time`, and there is one. */
  declaresSoundly(tenant, time) {
    const contents = [...this.configMaps.values()].filter(({ tenants }) => tenants.includes(tenant));
    return contents.length > 0 && contents.every(({ flaw, since }) => !flaw && since <= time);
  }

  /** For how long the tenant has gone undeclared, if that spell had not ended before `time`. */
  undeclaredForMs(tenant, time) {
    const { from, to } = this.#undeclared.get(tenant) ?? {};
    return from !== undefined && to >= time ? Math.min(to, performance.now()) - from : 0;
  }

  podsIn(tenant, pool) {
    return [...this.pods.values()].filter((each) => each.tenant === tenant && each.pool === pool);
  }

  /** As `address state`, sorted. `byHand` gives the state that someone has set for an address. */
  members(tenant, pool, byHand = () => undefined) {
    const pods = this.podsIn(tenant, pool);
    return pods
      .map(({ address, state }) => `${address} ${state === 'terminating' ? 'offline' : (byHand(address) ?? 'enable')}`)
      .sort();
  }

  /** A ConfigMap that uses Common points to the pool that Common has at this moment. */
  #writeConfigMap(name, { tenants, version, flaw, uses: usesCommon }) {
    const uses = usesCommon ? this.sharedPool : undefined;
    this.configMaps.set(name, { tenants, version, flaw, uses, since: performance.now() });
    const bodies = tenants.map((tenant, index) => ({
      [tenant]: tenantBody(tenant, { version, uses, flaw: index === 0 && flaw }),
    }));
    const text = JSON.stringify(declaration(...bodies));
    const labels = { isTenantNameServiceNamespace: 'true' };
    this.#store.put(hubConfigMap('hub', name, flaw === 'syntax' ? text.slice(0, -1) : text, { labels }));
  }

  /** The kubelet and the endpoint controller: a moment after its gate opens, a pod is Ready. */
  #followGate(object) {
    const gate = object.status.conditions.find(({ type }) => type === READINESS_GATE);
    const placed = this.pods.get(object.status.podIP);
    if (gate?.status !== 'True' || placed?.state !== 'gated' || placed.gate) return;
    this.onGateOpened(placed, gate.reason);
    placed.gate = gate;
    setTimeout(() => {
      if (this.pods.get(placed.address) !== placed) return;
      placed.state = 'ready';
      this.backends.writePod(placed);
      this.backends.writeSlices(placed);
    }, 100);
  }
}
