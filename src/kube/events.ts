// Writes problems as Kubernetes Events: one Event per problem and object, at a bounded rate, and never in the sync's way.
import { hash } from 'node:crypto';
import type { ObjectRef, Problem } from '../core/problem.ts';
import { Signal, sleep } from '../util/time.ts';
import { call, pathTo, statusOf, type Api } from './api.ts';

/** Problems that clear sooner, as while an application is being applied, are not worth an Event. */
const SETTLE_MS = 1000;
const GAP_MS = 100;
/** A problem that comes and goes is written no more often than this. */
const REPEAT_MS = 60_000;
/** Events expire after an hour, and a problem that lasts should stay in sight. */
const REFRESH_MS = 30 * 60_000;
const MAX_ENTRIES = 5000;

interface Entry {
  object: ObjectRef;
  type: 'Warning' | 'Normal';
  reason: string;
  message: string;
  active: boolean;
  count: number;
  sentAt: number;
  /** When to write it if active, and when to forget it if not. */
  dueAt: number;
}

export interface EventOptions {
  isLeader: () => boolean;
  findConfigMap: (id: string) => ObjectRef | undefined;
  onFailure: (error: unknown) => void;
}

export class EventWriter {
  readonly #api: Api;
  readonly #options: EventOptions;
  /** By the Event's name, which is derived from its content. */
  readonly #entries = new Map<string, Entry>();
  readonly #wakeUp = new Signal();

  constructor(api: Api, options: EventOptions) {
    this.#api = api;
    this.#options = options;
  }

  /** Call when leadership changes. */
  wake(): void {
    this.#wakeUp.notify();
  }

  report({ reason, message, configMap, tenant, pool, appliance, cause }: Problem, active: boolean): void {
    const where = [tenant && `tenant ${tenant}`, pool && `pool ${pool}`, appliance && `appliance ${appliance}`]
      .filter(Boolean)
      .join(', ');
    const objects = [configMap ? this.#options.findConfigMap(configMap) : undefined, cause];
    for (const object of objects.filter((each) => each !== undefined)) {
      const warning = this.#entry({
        object,
        type: 'Warning',
        reason,
        message: where ? `${where}: ${message}` : message,
      });
      if (!warning) continue;
      this.#schedule(warning, active);
      if (warning.count === 0) continue;
      const resolved = this.#entry({
        object,
        type: 'Normal',
        reason: 'Resolved',
        message: `${reason} has cleared${where && ` for ${where}`}`,
      });
      if (resolved) this.#schedule(resolved, !active);
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      let next: [string, Entry] | undefined;
      for (const [name, entry] of this.#entries) {
        const objectGone =
          entry.object.kind === 'ConfigMap' &&
          this.#options.findConfigMap(`${entry.object.namespace}/${entry.object.name}`)?.uid !== entry.object.uid;
        if (objectGone || (!entry.active && entry.dueAt <= performance.now())) this.#entries.delete(name);
        else if (entry.active && entry.dueAt < (next?.[1].dueAt ?? Infinity)) next = [name, entry];
      }
      const waitMs = next && this.#options.isLeader() ? next[1].dueAt - performance.now() : REFRESH_MS;
      if (next && waitMs <= 0) await this.#send(...next);
      else await this.#wakeUp.wait(signal, waitMs);
      await sleep(GAP_MS, signal);
    }
  }

  #entry(content: Pick<Entry, 'object' | 'type' | 'reason' | 'message'>): Entry | undefined {
    const name = `${content.object.name.slice(0, 200).replace(/[.-]+$/, '')}.${hash('sha256', JSON.stringify(content)).slice(0, 16)}`;
    if (!this.#entries.has(name) && this.#entries.size < MAX_ENTRIES) {
      this.#entries.set(name, { ...content, active: false, count: 0, sentAt: -Infinity, dueAt: 0 });
    }
    return this.#entries.get(name);
  }

  #schedule(entry: Entry, active: boolean): void {
    entry.active = active;
    entry.dueAt = active
      ? Math.max(performance.now() + SETTLE_MS, entry.sentAt + REPEAT_MS)
      : entry.sentAt + REFRESH_MS;
    this.#wakeUp.notify();
  }

  async #send(name: string, entry: Entry): Promise<void> {
    const { object, type, reason, message } = entry;
    const now = new Date().toISOString();
    const seen = { count: entry.count + 1, lastTimestamp: now };
    const event = {
      metadata: { namespace: object.namespace, name },
      involvedObject: { apiVersion: 'v1', ...object },
      source: { component: 'hubsync' },
      ...{ type, reason, message: message.slice(0, 1024), firstTimestamp: now, ...seen },
    };
    entry.sentAt = performance.now();
    entry.dueAt = entry.sentAt + REFRESH_MS;
    try {
      await call(this.#api, { verb: 'create', path: pathTo('/api/v1', object.namespace, 'events'), body: event }).catch(
        (error: unknown) => {
          if (statusOf(error) !== 409) throw error;
          return call(this.#api, {
            verb: 'patch',
            path: pathTo('/api/v1', object.namespace, 'events', name),
            body: seen,
          });
        },
      );
      entry.count++;
      if (type === 'Normal') entry.active = false;
    } catch (error) {
      entry.dueAt = entry.sentAt + REPEAT_MS;
      if (type === 'Normal') entry.active = false;
      this.#options.onFailure(error);
    }
  }
}
