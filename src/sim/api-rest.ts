// The stand-in API server's one-shot verbs: get, paged list, create, update, patch and delete.

import { randomUUID } from 'node:crypto';
import { parseSelector } from './api-selectors.ts';
import { ApiError, mergePatch, RESOURCES, type ApiStore, type KubeObject } from './api-store.ts';
import { asObject, isObject, type Json } from './wire.ts';

/** Abandoned lists past this number expire, oldest first. */
const MAX_PAGED_LISTS = 1000;
const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/v1))(?:\/namespaces\/([^/]+))?\/([a-z]+)(?:\/([^/]+)(\/status)?)?$/;

export interface Target {
  kind: string;
  apiVersion: string;
  namespace: string | undefined;
  name: string | undefined;
  /** Whether the path ends in the `status` subresource. */
  status: boolean;
}

export function parseTarget(path: string): Target {
  const [, core, group, namespace, plural, name, status] = PATH.exec(path) ?? [];
  const resource = RESOURCES.find((one) => one.plural === plural && one.apiVersion === (core ?? group));
  if (!resource) throw new ApiError(404, 'NotFound', 'the server could not find the requested resource');
  return { kind: resource.kind, apiVersion: resource.apiVersion, namespace, name, status: status !== undefined };
}

export class ApiRest {
  readonly #store: ApiStore;
  /** The rest of each paged list, so that all its pages show one moment. */
  readonly #continuations = new Map<string, { version: number; items: KubeObject[] }>();

  constructor(store: ApiStore) {
    this.#store = store;
  }

  list(target: Target, query: URLSearchParams): Json {
    const token = query.get('continue');
    const rest = token
      ? this.#continuations.get(token)
      : {
          version: this.#store.version,
          items: this.#store.list(target.kind, target.namespace).filter(parseSelector(query)),
        };
    if (!rest || !this.#store.since(rest.version)) throw new ApiError(410, 'Expired', 'the continue token is too old');
    const limit = Math.max(0, Number(query.get('limit'))) || Infinity;
    const metadata: Json = { resourceVersion: String(rest.version) };
    if (rest.items.length > limit) {
      const next = randomUUID();
      metadata.continue = next;
      this.#continuations.set(next, { version: rest.version, items: rest.items.slice(limit) });
      const [oldest = ''] = this.#continuations.keys();
      if (this.#continuations.size > MAX_PAGED_LISTS) this.#continuations.delete(oldest);
    }
    // As on a real server, the items of a list do not repeat their kind.
    const items = rest.items.slice(0, limit).map(({ kind, apiVersion, ...item }) => item);
    return { kind: `${target.kind}List`, apiVersion: target.apiVersion, metadata, items };
  }

  get({ kind, namespace, name = '' }: Target): KubeObject {
    const object = this.#store.get(kind, namespace, name);
    if (!object) throw new ApiError(404, 'NotFound', `${kind} "${name}" not found`);
    return object;
  }

  create({ kind, namespace }: Target, body: unknown): KubeObject {
    const metadata = asObject(requireObject(body).metadata);
    const generated = typeof metadata.generateName === 'string' ? metadata.generateName + randomUUID().slice(0, 5) : '';
    const name = typeof metadata.name === 'string' ? metadata.name : generated;
    if (this.#store.get(kind, namespace, name)) throw new ApiError(409, 'AlreadyExists', `${kind} "${name}" exists`);
    return this.#store.put({ ...asObject(body), kind, metadata: { ...metadata, namespace, name } });
  }

  update(target: Target, body: unknown): KubeObject {
    const present = this.get(target);
    const wanted = requireObject(body);
    const metadata = asObject(wanted.metadata);
    const { kind, namespace, name } = target;
    for (const key of ['resourceVersion', 'uid']) {
      if (metadata[key] && metadata[key] !== present.metadata[key]) {
        throw new ApiError(409, 'Conflict', `${kind} "${present.metadata.name}" has been modified`);
      }
    }
    if (target.status) return this.#store.put({ ...present, status: wanted.status });
    return this.#store.put({ ...wanted, kind, metadata: { ...metadata, namespace, name } });
  }

  patch(target: Target, body: unknown, contentType: string): KubeObject {
    if (!contentType.includes('merge-patch+json')) {
      throw new ApiError(415, 'UnsupportedMediaType', 'only merge and strategic merge patches are served');
    }
    return this.update(target, mergePatch(this.get(target), requireObject(body), contentType.includes('strategic')));
  }

  delete(target: Target): KubeObject {
    const present = this.get(target);
    this.#store.remove(target.kind, target.namespace, present.metadata.name);
    return present;
  }
}

function requireObject(body: unknown): Json {
  if (!isObject(body)) throw new ApiError(400, 'BadRequest', 'the body is not a JSON object');
  return body;
}
