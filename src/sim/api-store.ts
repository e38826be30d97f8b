// The objects of the stand-in API server, with the history of changes that watches replay.

import { randomUUID } from 'node:crypto';
import { asList, asObject, isObject, type Json } from './wire.ts';

/** Older changes are compacted away, which bounds memory in a long run. */
const MAX_HISTORY = 10_000;

export const RESOURCES = [
  { kind: 'Namespace', plural: 'namespaces', apiVersion: 'v1', namespaced: false },
  { kind: 'Node', plural: 'nodes', apiVersion: 'v1', namespaced: false },
  { kind: 'ConfigMap', plural: 'configmaps', apiVersion: 'v1', namespaced: true },
  { kind: 'Secret', plural: 'secrets', apiVersion: 'v1', namespaced: true },
  { kind: 'Service', plural: 'services', apiVersion: 'v1', namespaced: true },
  { kind: 'Endpoints', plural: 'endpoints', apiVersion: 'v1', namespaced: true },
  { kind: 'Pod', plural: 'pods', apiVersion: 'v1', namespaced: true },
  { kind: 'Event', plural: 'events', apiVersion: 'v1', namespaced: true },
  { kind: 'EndpointSlice', plural: 'endpointslices', apiVersion: 'discovery.k8s.io/v1', namespaced: true },
  { kind: 'Lease', plural: 'leases', apiVersion: 'coordination.k8s.io/v1', namespaced: true },
  { kind: 'BlockAffinity', plural: 'blockaffinities', apiVersion: 'crd.projectcalico.org/v1', namespaced: false },
];

export interface KubeObject extends Json {
  kind: string;
  metadata: Json & {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: string;
    labels?: Record<string, string>;
  };
}

export interface Change {
  version: number;
  before?: KubeObject;
  after?: KubeObject;
}

/** A failure that is answered with a Status object. */
export class ApiError extends Error {
  readonly code: number;
  readonly reason: string;

  constructor(code: number, reason: string, message: string) {
    super(message);
    this.code = code;
    this.reason = reason;
  }

  toJSON(): Json {
    const { message, reason, code } = this;
    return { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Failure', message, reason, code };
  }
}

const keyOf = (namespace: string | undefined, name: string): string => `${namespace ?? ''}/${name}`;

/** Stored objects are never changed in place: the history and paged lists share them. */
export class ApiStore {
  readonly listeners = new Set<(change: Change) => void>();
  version = 0;
  readonly #kinds = new Map(RESOURCES.map(({ kind }) => [kind, new Map<string, KubeObject>()]));
  #history: Change[] = [];

  get(kind: string, namespace: string | undefined, name: string): KubeObject | undefined {
    return this.#kinds.get(kind)?.get(keyOf(namespace, name));
  }

  list(kind: string, namespace?: string): KubeObject[] {
    return [...(this.#kinds.get(kind) ?? [])]
      .filter(([, object]) => namespace === undefined || object.metadata.namespace === namespace)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, object]) => object);
  }

  put(input: object): KubeObject {
    const object = JSON.parse(JSON.stringify(input)) as KubeObject;
    const resource = RESOURCES.find(({ kind }) => kind === object.kind);
    if (!resource) throw new ApiError(400, 'BadRequest', `kind ${object.kind} is not served`);
    if (!asObject(object.metadata).name) throw new ApiError(422, 'Invalid', 'metadata.name is required');
    const { kind, metadata } = object;
    if (resource.namespaced) metadata.namespace ??= 'default';
    else delete metadata.namespace;
    if (kind === 'Namespace') metadata.labels = { ...metadata.labels, 'kubernetes.io/metadata.name': metadata.name };
    const before = this.get(kind, metadata.namespace, metadata.name);
    object.apiVersion = resource.apiVersion;
    metadata.uid ??= before?.metadata.uid ?? randomUUID();
    metadata.creationTimestamp ??= before?.metadata.creationTimestamp ?? new Date().toISOString().replace(/\.\d+/, '');
    metadata.resourceVersion = String(this.version + 1);
    this.#kinds.get(kind)?.set(keyOf(metadata.namespace, metadata.name), object);
    this.#record(before, object);
    return object;
  }

  remove(kind: string, namespace: string | undefined, name: string): void {
    const before = this.get(kind, namespace, name);
    if (!before) return;
    this.#kinds.get(kind)?.delete(keyOf(namespace, name));
    this.#record(before, undefined);
  }

  /** The changes after a version, or undefined when some of them were compacted away. */
  since(version: number): Change[] | undefined {
    const missed = Math.max(0, this.version - version);
    return missed > this.#history.length ? undefined : this.#history.slice(this.#history.length - missed);
  }

  /** Also moves the version on, so that every version handed out so far is too old. */
  compact(): void {
    this.version++;
    this.#history = [];
  }

  #record(before: KubeObject | undefined, after: KubeObject | undefined): void {
    const change = { version: ++this.version, before, after };
    if (this.#history.push(change) > 2 * MAX_HISTORY) this.#history = this.#history.slice(-MAX_HISTORY);
    for (const listener of this.listeners) listener(change);
  }
}

/** A JSON merge patch. A strategic one differs only in merging `conditions` by type. */
export function mergePatch(target: unknown, patch: unknown, strategic: boolean): unknown {
  if (!isObject(patch)) return patch;
  const merged = new Map(Object.entries(asObject(target)));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (strategic && key === 'conditions') merged.set(key, mergeConditions(merged.get(key), value));
    else if (!(strategic && key.startsWith('$'))) merged.set(key, mergePatch(merged.get(key), value, strategic));
  }
  return Object.fromEntries(merged);
}

function mergeConditions(present: unknown, patches: unknown): unknown[] {
  const byType = new Map(asList(present).map((condition) => [asObject(condition).type, condition]));
  for (const patch of asList(patches)) {
    const { type } = asObject(patch);
    byType.set(type, mergePatch(byType.get(type), patch, true));
  }
  return [...byType.values()];
}
