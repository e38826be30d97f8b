// The cluster of the model: what people have declared and which pods run, and so what an appliance must hold.
import {
  condition,
  declaration,
  endpointSlice,
  hubConfigMap,
  pod,
  READINESS_GATE,
  service,
} from '../../support/builders.ts';

export const TENANTS = ['t0', 't1', 't2', 't3', 't4'];
export const CONFIG_MAPS = ['a', 'b', 'c'];
export const POOLS = ['web', 'api'];
/** An object that no appliance has. */
export const MISSING = '/Common/missing';

export const poolPath = (tenant, pool) => `/${tenant}/app/${pool}`;

/** The virtual server that shows which version of its template a tenant has. */
export const frontOf = (tenant, version) => ({
  class: 'Service_TCP',
  virtualAddresses: [`192.0.2.${TENANTS.indexOf(tenant) + 10}`],
  virtualPort: 8000 + version,
  pool: 'web',
});

/** `version` is also the ratio of one pool's members, so a new one edits members. `uses` names a pool of Common. */
function tenantBody(tenant, { version, flaw, uses }) {
  const slot = { servicePort: 80, serverAddresses: [] };
  const front = frontOf(tenant, version);
  const app = {
    class: 'Application',
    front: flaw === 'rejected' ? { ...front, profileTCP: { bigip: MISSING } } : front,
    sorry: uses && { ...front, virtualPort: 9000, pool: { use: `/Common/Shared/${uses}` } },
    web: { class: 'Pool', members: flaw === 'shape' ? slot : [{ ...slot, ratio: version + 1 }] },
    api: { class: 'Pool', members: [slot] },
  };
  return { class: 'Tenant', app };
}

/** As the kubelet reports it. Without the reason, a pod whose gate has just opened would look as if its node were lost. */
function gatedPod({ tenant, name, pool, address }) {
  const manifest = pod(tenant, name, { app: pool, address, gate: true });
  manifest.status.conditions.find(({ type }) => type === 'Ready').reason = 'ReadinessGatesNotReady';
  return manifest;
}

export class World {
  /** Name to `{ tenants, version, flaw, uses }`. A flaw other than syntax is in the first tenant. */
  configMaps = new Map();
  /** Address to `{ address, tenant, pool, state, name, since }`. The state is `ready`, `gated` or `terminating`. */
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
  #store;
  #podCount = 0;
  /** Tenant to the start and end of its latest spell without a declaration. */
  #undeclared = new Map();

  /** Each pool starts with a pod that stays for good. */
  constructor(store) {
    this.#store = store;
    for (const [t, tenant] of TENANTS.entries()) {
      for (const [p, pool] of POOLS.entries()) {
        store.put(service(tenant, pool, { tenant, pool }));
        this.place(`10.2.${t}.${p + 1}`, { tenant, pool, state: 'ready' });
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
    const after = placement && { ...placement, address, name: `pod-${++this.#podCount}`, since: performance.now() };
    if (after) this.pods.set(address, after);
    else this.pods.delete(address);
    if (after?.state === 'gated') this.#store.put(gatedPod(after));
    // The new place is written first, which is the order that risks a node conflict.
    for (const each of [after, before]) if (each) this.#writeSlice(each);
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

  /** As `address state`, sorted. */
  members(tenant, pool) {
    const pods = this.podsIn(tenant, pool);
    return pods.map(({ address, state }) => `${address} ${state === 'terminating' ? 'offline' : 'enable'}`).sort();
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

  #writeSlice({ tenant, pool }) {
    const endpoints = this.podsIn(tenant, pool).map(({ address, name, state }) => ({
      address,
      pod: name,
      ready: state === 'ready',
      terminating: state === 'terminating',
    }));
    this.#store.put(endpointSlice(tenant, pool, endpoints));
  }

  /** The kubelet and the endpoint controller: a moment after its gate opens, a pod is Ready. */
  #followGate(object) {
    const gate = object.status.conditions.find(({ type }) => type === READINESS_GATE);
    const placed = this.pods.get(object.status.podIP);
    if (gate?.status !== 'True' || placed?.state !== 'gated') return;
    this.onGateOpened(placed, gate.reason);
    const conditions = [condition('ContainersReady', true), condition('Ready', true), gate];
    setTimeout(() => {
      if (this.pods.get(placed.address) !== placed) return;
      placed.state = 'ready';
      this.#store.put({ ...object, status: { ...object.status, conditions } });
      this.#writeSlice(placed);
    }, 100);
  }
}
