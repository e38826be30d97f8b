// Reads the API server's audit log, the independent record of which requests a program made.
import { closeSync, openSync, readSync, statSync } from 'node:fs';

/** The control plane's own requests are left out: they are many, and no test asks about them. */
export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', users: ['system:apiserver', 'controller-manager'] }, { level: 'Metadata' }],
};

export class AuditLog {
  #path;
  #bytesRead = 0;
  #entries = [];
  #serverStart = 0;

  constructor(path) {
    this.#path = path;
  }

  /** The present position, for `since`. */
  mark() {
    this.#readNewLines();
    return this.#entries.length;
  }

  /**
   * The entries after `since` whose fields equal all those given, as in `{ user: 'agent', verb: 'list' }`. A watch has
   * two, at the stages ResponseStarted and ResponseComplete; any other request has only the latter.
   */
  entries({ since = 0, ...fields } = {}) {
    this.#readNewLines();
    const wanted = Object.entries(fields);
    return this.#entries.slice(since).filter((entry) => wanted.every(([key, value]) => entry[key] === value));
  }

  /** As `entries`, with one entry a request. */
  requests(filter) {
    return this.entries(filter).filter(({ verb, stage }) => verb !== 'watch' || stage === 'ResponseStarted');
  }

  openWatches(filter) {
    const watches = this.entries({ since: this.#serverStart, ...filter, verb: 'watch' });
    const ended = new Set(watches.filter(({ stage }) => stage !== 'ResponseStarted').map(({ id }) => id));
    return watches.filter(({ id }) => !ended.has(id));
  }

  /** A killed server logs no end for its watches. */
  noteServerKilled() {
    this.#serverStart = this.mark();
  }

  #readNewLines() {
    const buffer = Buffer.alloc(statSync(this.#path).size - this.#bytesRead);
    const file = openSync(this.#path, 'r');
    readSync(file, buffer, 0, buffer.length, this.#bytesRead);
    closeSync(file);
    const end = buffer.lastIndexOf('\n') + 1;
    this.#bytesRead += end;
    for (const line of buffer.toString('utf8', 0, end).split('\n')) {
      if (line) this.#entries.push(toEntry(JSON.parse(line)));
    }
  }
}

function toEntry(event) {
  const { resource, subresource, namespace, name } = event.objectRef ?? {};
  return {
    id: event.auditID,
    stage: event.stage,
    user: event.user.username,
    verb: event.verb,
    resource,
    subresource,
    namespace,
    name,
    uri: event.requestURI,
    code: event.responseStatus?.code,
    timeMs: Date.parse(event.stageTimestamp),
  };
}
