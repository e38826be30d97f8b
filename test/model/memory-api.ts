// An API server without sockets, so that fake timers can drive the real reflector through faults.
import { PassThrough, Readable } from 'node:stream';
import { ApiError } from '../../src/kube/api.ts';
import { ApiRest, parseTarget } from '../../src/sim/api-rest.ts';
import { parseSelector } from '../../src/sim/api-selectors.ts';
import { ApiStore, ApiError as StoreError } from '../../src/sim/api-store.ts';

export class MemoryApi {
  store = new ApiStore();
  /** Given a request's namespace and `{ verb, kind }`, gives the status with which it fails: 0 cuts the connection. */
  fault = () => undefined;
  #rest = new ApiRest(this.store);
  #watches = new Set();

  async stream({ verb, path, body, signal }) {
    const { pathname, searchParams: query } = new URL(path, 'http://memory');
    const target = parseTarget(pathname);
    const status = this.fault(target.namespace, { verb, kind: target.kind });
    if (status !== undefined) throw status ? new ApiError(status, 'injected') : new Error('connection refused');
    if (verb === 'watch') return this.#watch(target, query, signal);
    try {
      const reply = this.#rest[verb](target, verb === 'list' ? query : body, 'application/strategic-merge-patch+json');
      return Readable.from([Buffer.from(JSON.stringify(reply))]);
    } catch (error) {
      throw error instanceof StoreError ? new ApiError(error.code, error.message) : error;
    }
  }

  cutWatches() {
    for (const cut of this.#watches) cut();
  }

  /** It has no bookmarks and no lifetime, so that hours of fake time cost nothing. */
  #watch({ kind, namespace }, query, signal) {
    const missed = this.store.since(Number(query.get('resourceVersion')));
    if (!missed) throw new ApiError(410, 'too old');
    const selects = parseSelector(query);
    const sees = (object) =>
      object?.kind === kind && (!namespace || object.metadata.namespace === namespace) && selects(object);
    const watch = new PassThrough();
    const write = (type, object) => watch.write(`${JSON.stringify({ type, object })}\n`);
    const send = ({ version, before, after }) => {
      if (sees(after)) write(sees(before) ? 'MODIFIED' : 'ADDED', after);
      else if (sees(before)) {
        write('DELETED', { ...before, metadata: { ...before.metadata, resourceVersion: String(version) } });
      }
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
}
