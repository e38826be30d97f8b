// A small keep-alive client for the Kubernetes API. It shares no code with the agent's, so it can check that one.
// A `target` is a manifest, or text such as 'Service/shop/web' or 'Node/node-1'.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { Pool } from 'undici';

const GROUPS = {
  'apps/v1': ['Deployment', 'ReplicaSet'],
  'authorization.k8s.io/v1': ['SubjectAccessReview'],
  'coordination.k8s.io/v1': ['Lease'],
  'discovery.k8s.io/v1': ['EndpointSlice'],
  'policy/v1': ['PodDisruptionBudget'],
  'rbac.authorization.k8s.io/v1': ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'],
};
const CLUSTER_SCOPED = ['Namespace', 'Node', 'ClusterRole', 'ClusterRoleBinding', 'SubjectAccessReview'];
const MERGE = 'application/merge-patch+json';
const STRATEGIC_MERGE = 'application/strategic-merge-patch+json';
const MAX_RETRIES = 5;

function collectionPath(kind, namespace) {
  const group = Object.keys(GROUPS).find((name) => GROUPS[name].includes(kind));
  const scope = namespace && !CLUSTER_SCOPED.includes(kind) ? `/namespaces/${namespace}` : '';
  return `${group ? `/apis/${group}` : '/api/v1'}${scope}/${kind.toLowerCase().replace(/s?$/, 's')}`;
}

export function objectPath(target) {
  if (typeof target !== 'string') {
    return `${collectionPath(target.kind, target.metadata.namespace)}/${target.metadata.name}`;
  }
  const [kind, ...rest] = target.split('/');
  return `${collectionPath(kind, rest.at(-2))}/${rest.at(-1)}`;
}

function unlessMissing(error) {
  if (error.status !== 404) throw error;
}

export class ApiClient {
  #pool;
  #token;

  constructor({ url, ca, token }) {
    this.#pool = new Pool(url, { connect: { ca }, bodyTimeout: 0 });
    this.#token = token;
  }

  /** Resolves to the reply, parsed if it is JSON. A refusal throws an error that has its `status`. */
  async request(method, path, options = {}) {
    const { headers, body } = await this.#send(method, path, options);
    return headers['content-type']?.includes('json') ? body.json() : body.text();
  }

  create(manifest, query) {
    return this.request('POST', collectionPath(manifest.kind, manifest.metadata?.namespace), { body: manifest, query });
  }

  /** Server-side apply: creates or updates. */
  apply(manifest) {
    const query = { fieldManager: 'test', force: true, fieldValidation: 'Strict' };
    return this.request('PATCH', objectPath(manifest), { body: manifest, query, type: 'application/apply-patch+yaml' });
  }

  /** Creates the Namespaces among the manifests, then the rest. */
  async createAll(manifests, { concurrency = 16 } = {}) {
    const limit = pLimit(concurrency);
    const create = (list) => limit.map(list, (manifest) => this.create(manifest));
    const namespaces = await create(manifests.filter(({ kind }) => kind === 'Namespace'));
    return [...namespaces, ...(await create(manifests.filter(({ kind }) => kind !== 'Namespace')))];
  }

  /** Resolves to undefined if there is no such object. */
  get(target) {
    return this.request('GET', objectPath(target)).catch(unlessMissing);
  }

  async list(kind, { namespace, ...query } = {}) {
    const { items } = await this.request('GET', collectionPath(kind, namespace), { query });
    return items.map((item) => ({ kind, ...item }));
  }

  /** A JSON merge patch: lists are replaced, and null removes a key. */
  patch(target, patch) {
    return this.request('PATCH', objectPath(target), { body: patch, type: MERGE });
  }

  /** A strategic merge patch: conditions are merged by type, so those of other writers stay. */
  patchStatus(target, status) {
    return this.request('PATCH', `${objectPath(target)}/status`, { body: { status }, type: STRATEGIC_MERGE });
  }

  /** `options` are DeleteOptions. An object that is already gone is no error. */
  delete(target, options = {}) {
    return this.request('DELETE', objectPath(target), { body: options }).catch(unlessMissing);
  }

  /** Yields `{ type, object }` until the watch ends. Without a `resourceVersion`, what exists comes first, as ADDED. */
  async *watch(kind, { namespace, signal, ...query } = {}) {
    const { body } = await this.#send('GET', collectionPath(kind, namespace), {
      // On etcd 3.4, a watch with no version at all times out waiting for the server's cache to catch up.
      query: { resourceVersion: '0', ...query, watch: true },
      signal,
    });
    const decoder = new TextDecoder();
    let partial = '';
    try {
      for await (const chunk of body) {
        const lines = (partial + decoder.decode(chunk, { stream: true })).split('\n');
        partial = lines.pop();
        for (const line of lines) yield JSON.parse(line);
      }
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
  }

  async serviceAccountToken(namespace, name) {
    const path = `${objectPath(`ServiceAccount/${namespace}/${name}`)}/token`;
    return (await this.request('POST', path, { body: { spec: {} } })).status.token;
  }

  close() {
    return this.#pool.destroy();
  }

  async #send(method, path, { body, query, signal, type = 'application/json' }) {
    const headers = { authorization: `Bearer ${this.#token}`, 'content-type': type };
    for (let retries = 0; ; retries++) {
      const reply = await this.#pool.request({ method, path, query, headers, signal, body: JSON.stringify(body) });
      if (reply.statusCode < 300) return reply;
      const text = await reply.body.text();
      // A server that has just started answers 429 until its watch cache is filled.
      if (reply.statusCode !== 429 || retries === MAX_RETRIES) {
        throw Object.assign(new Error(`${method} ${path}: ${reply.statusCode} ${text}`), { status: reply.statusCode });
      }
      await sleep(1000 * Number(reply.headers['retry-after'] ?? 1));
    }
  }
}
