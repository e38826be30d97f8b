// The model's Services, endpoints, pods and nodes as manifests, and the accidents that befall them. No accident here
// harms a pod, so none may cost a pool a member.
import { condition, endpointSlice, namespace, node, pod, service } from '../../support/builders.ts';
import { createdIn, withMetadata } from '../../support/view.ts';

/** The last node never goes silent. */
export const NODES = ['192.0.2.101', '192.0.2.102', '192.0.2.103'];
const SILENT = [0, 1];
/** A pool of nodes, which has the pods of `web` behind it. */
export const EDGE = 'edge';
const NODE_PORT = { ports: [{ name: 'http', port: 80, targetPort: 8080, nodePort: 30080 }] };
const RIVAL = 'rival';
const STEP_MS = 3000;

export const TYPOS = {
  pool: { pool: 'next' },
  app: { app: 'ap' },
  tenant: { tenant: 'nobody' },
  priority: { labels: { 'cis.f5.com/as3-pool-member-priorityGroup': '5' } },
};

/** What each kind of gap takes away. */
export const GAPS = { service: ['Service'], slice: ['EndpointSlice'], both: ['Service', 'EndpointSlice'], labels: [] };

export class Backends {
  /** The UID of kube-system. */
  cluster = 'cluster-0';
  /** Whether any accident has happened. */
  eventful = false;
  #store;
  #podsIn;
  /** By `tenant pool`: `{ tenant, pool, typo, gap }`, where `gap` is the timer that ends one. */
  #services = new Map();
  /** Nodes that are Unknown, and nodes whose pods the node controller has marked unready. */
  #unknown = new Set();
  #overruled = new Set();
  #recovery = [];

  constructor(store, podsIn) {
    this.#store = store;
    this.#podsIn = podsIn;
    this.#writeIdentity();
    for (const index of NODES.keys()) this.#writeNode(index, '1960-01-01T00:00:00Z');
  }

  get wasRebuilt() {
    return this.cluster.endsWith('+');
  }

  add(tenant, pool) {
    this.#services.set(`${tenant} ${pool}`, { tenant, pool });
    this.#restore({ tenant, pool });
  }

  /** Where a new pod runs. */
  nodeFor(number) {
    return this.#overruled.size > 0 ? NODES.length - 1 : number % NODES.length;
  }

  isDisturbed({ tenant, pool }) {
    const { gap, typo, rival } = this.#services.get(`${tenant} ${pool}`);
    return Boolean(gap ?? typo) || rival !== undefined;
  }

  isSilent({ node }) {
    return this.#overruled.has(node);
  }

  writePod(placed) {
    const { tenant, name, pool, address, state, gate } = placed;
    const manifest = pod(tenant, name, { app: pool, address, gate: state === 'gated' || gate !== undefined });
    // The kubelet gives this reason, and the node controller none.
    const reason = state === 'gated' ? 'ReadinessGatesNotReady' : undefined;
    manifest.status.conditions = [
      condition('ContainersReady', state !== 'terminating'),
      { ...condition('Ready', this.#isReady(placed)), reason },
      ...(gate ? [gate] : []),
    ];
    if (state === 'terminating') manifest.metadata.deletionTimestamp = '1970-01-01T00:00:00Z';
    this.#store.put(manifest);
  }

  /** Nobody writes endpoints during a gap. */
  writeSlices({ tenant, pool }) {
    for (const name of pool === 'web' ? [pool, EDGE] : [pool]) {
      const state = this.#services.get(`${tenant} ${name}`);
      if (!state || state.gap) continue;
      for (const each of this.#podsIn(tenant, name)) each.listedAt = Math.min(each.listedAt, performance.now());
      const endpoints = this.#podsIn(tenant, name === EDGE ? 'web' : name).map((each) => ({
        address: each.address,
        pod: each.name,
        nodeName: `n${each.node}`,
        ready: this.#isReady(each),
        terminating: each.state === 'terminating',
      }));
      this.#store.put(endpointSlice(tenant, name, endpoints));
    }
  }

  /** Takes a pool's Service, its slice, both or its labels away for a while. */
  gap({ tenant, pool, kind, forMs }) {
    const state = this.#disturb(tenant, pool);
    if (!state) return;
    for (const each of GAPS[kind]) this.#store.remove(each, tenant, each === 'Service' ? pool : `${pool}-0`);
    if (kind === 'labels') this.#store.put(service(tenant, pool, pool === EDGE ? NODE_PORT : {}));
    state.gap = setTimeout(() => this.#restore(state), forMs);
  }

  /** Without a `typo`, corrects the labels. */
  relabel({ tenant, pool, typo }) {
    const state = this.#disturb(tenant, pool);
    if (state) this.#restore(Object.assign(state, { typo }));
  }

  /** An older Service claims the pool. It may not have pods while the pool's own Service is mislabelled. */
  rival({ tenant, pool, address }) {
    const state = this.#disturb(tenant, pool);
    if (!state) return;
    state.rival = address ?? false;
    this.#restore(state);
  }

  /** Most nodes stop reporting. */
  silence() {
    this.eventful = true;
    for (const timer of this.#recovery.splice(0)) clearTimeout(timer);
    for (const index of SILENT.filter((each) => !this.#unknown.has(each))) {
      this.#unknown.add(index);
      this.#writeNode(index);
    }
    this.#overruled = new Set(SILENT);
    this.#writeAllPods();
  }

  /** They report again one by one, and on their pods after that. */
  recover() {
    if (this.#overruled.size === 0 || this.#recovery.length > 0) return;
    const steps = [
      ...SILENT.map((index) => () => (this.#unknown.delete(index), this.#writeNode(index))),
      () => (this.#overruled.clear(), this.#writeAllPods()),
    ];
    this.#recovery = steps.map((step, at) => setTimeout(step, (at + 1) * STEP_MS));
  }

  /** The cluster is another from now on. One tenant's Services, or only its pods, get there late. */
  rebuild({ tenant, late, forMs }) {
    this.#mendServices();
    this.eventful = true;
    this.cluster += '+';
    this.#store.remove('Namespace', '', 'kube-system');
    this.#writeIdentity();
    for (const state of [...this.#services.values()].filter((each) => each.tenant === tenant)) {
      this.gap({ ...state, kind: late === 'pods' ? 'slice' : 'both', forMs });
      if (late === 'pods') this.#store.put(endpointSlice(tenant, state.pool, []));
    }
  }

  /** Ends every accident. */
  calm() {
    this.#mendServices();
    this.recover();
  }

  #mendServices() {
    for (const state of this.#services.values()) {
      if (state.gap || state.typo || state.rival !== undefined) {
        this.#restore(Object.assign(state, { typo: undefined, rival: undefined }));
      }
    }
  }

  /** A pool in a gap meets no other accident. */
  #disturb(tenant, pool) {
    this.eventful = true;
    const state = this.#services.get(`${tenant} ${pool}`);
    return state?.gap ? undefined : state;
  }

  #restore(state) {
    const { tenant, pool, typo, rival } = state;
    clearTimeout(state.gap);
    state.gap = undefined;
    this.#writeRival(state, typo ? false : rival);
    this.#store.put(service(tenant, pool, { tenant, pool, ...(pool === EDGE && NODE_PORT), ...TYPOS[typo] }));
    this.writeSlices(state);
  }

  #writeRival({ tenant, pool, rival }, address) {
    const name = `${RIVAL}-${pool}`;
    if (rival === undefined) this.#store.remove('Service', tenant, name);
    else {
      this.#store.put(endpointSlice(tenant, name, address ? [address] : []));
      this.#store.put(createdIn(1960, service(tenant, name, { tenant, pool })));
    }
  }

  #isReady(placed) {
    return placed.state === 'ready' && !this.isSilent(placed);
  }

  #writeAllPods() {
    for (const state of this.#services.values()) {
      for (const placed of this.#podsIn(state.tenant, state.pool)) this.writePod(placed);
      this.writeSlices(state);
    }
  }

  #writeNode(index, lastTransitionTime = new Date().toISOString()) {
    const manifest = node(`n${index}`, { address: NODES[index] });
    manifest.status.conditions = [
      { type: 'Ready', status: this.#unknown.has(index) ? 'Unknown' : 'True', lastTransitionTime },
    ];
    this.#store.put(manifest);
  }

  #writeIdentity() {
    this.#store.put(withMetadata(namespace('kube-system'), { uid: this.cluster }));
  }
}
