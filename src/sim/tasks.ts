// The task records that every write leaves behind.

import { randomUUID } from 'node:crypto';
import { AS3_ROOT, errorReply, jsonReply, type Json, type SimReply } from './wire.ts';

const KEPT_FINISHED = 25;

export interface Task {
  id: string;
  results: Json[];
  declaration: Json;
  selfLink: string;
}

export function placeholder(message: string): Json[] {
  return [{ message, tenant: '', host: '', runTime: 0, code: 0 }];
}

export class Tasks {
  readonly #records = new Map<string, Task>();
  readonly #running = new Set<Task>();

  start(): Task {
    const finished = [...this.#records.values()].filter((task) => !this.#running.has(task));
    for (const { id } of finished.slice(0, -KEPT_FINISHED)) this.#records.delete(id);
    const id = randomUUID();
    const selfLink = `https://localhost${AS3_ROOT}/task/${id}`;
    const task = { id, results: placeholder('in progress'), declaration: {}, selfLink };
    this.#records.set(id, task);
    this.#running.add(task);
    return task;
  }

  finish(task: Task, results: Json[], declaration: Json = {}): void {
    if (this.#running.delete(task)) Object.assign(task, { results, declaration });
  }

  forget(task: Task): void {
    this.#running.delete(task);
    this.#records.delete(task.id);
  }

  cancelRunning(): void {
    for (const task of this.#running) this.finish(task, placeholder('task cancelled'));
  }

  read(id: string | undefined): SimReply {
    if (!id) return jsonReply(200, { items: [...this.#records.values()].reverse() });
    const task = this.#records.get(id);
    return task ? jsonReply(200, task) : errorReply(404, `No record found with ID of ${id}`);
  }
}
