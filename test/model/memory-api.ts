// List and watch without sockets, so that fake timers can drive the real reflector through faults.
import { PassThrough, Readable } from 'node:stream';
import { ApiError } from '../../src/kube/api.ts';
import { ApiStore, RESOURCES } from '../../src/sim/api-store.ts';

export class MemoryApi {
  store = new ApiStore();
  /** Gives the status with which a request fails: 0 cuts the connection. */
  fault = () => undefined;
  #watches = new Set();

  async stream({ verb, path, signal }) {
    const url = new URL(path, 'http://memory');
    const [, namespace, plural] = /(?:namespaces\/([^/]+)\/)?([^/]+)$/.exec(url.pathname);
    const status = this.fault(namespace);
    if (status !== undefined) throw status ? new ApiError(status, 'injected') : new Error('connection refused');
    const { kind } = RESOURCES.find((resource) => resource.plural === plural);
    if (verb === 'list') {
      const list = {
        metadata: { resourceVersion: String(this.store.version) },
        items: this.store.list(kind, namespace),
      };
      return Readable.from([Buffer.from(JSON.stringify(list))]);
    }

    const missed = this.store.since(Number(url.searchParams.get('resourceVersion')));
    if (!missed) throw new ApiError(410, 'too old');
    const watch = new PassThrough();
    const send = ({ version, before, after }) => {
      const object = after ?? { ...before, metadata: { ...before.metadata, resourceVersion: String(version) } };
      if (object.kind !== kind || object.metadata.namespace !== namespace) return;
      watch.write(`${JSON.stringify({ type: after ? 'MODIFIED' : 'DELETED', object })}\n`);
    };
    missed.forEach(send);
    const cut = () => {
      this.store.listeners.delete(send);
      this.#watches.delete(cut);
      signal.removeEventListener('abort', cut);
      watch.on('error', () => {}).destroy(new Error('connection cut'));
    };
    this.store.listeners.add(send);
    this.#watches.add(cut);
    signal.addEventListener('abort', cut);
    return watch;
  }

  cutWatches() {
    for (const cut of this.#watches) cut();
  }
}
