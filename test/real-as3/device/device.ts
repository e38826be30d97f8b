// The stub device: its state, its logs, and the iControl REST routes that are not configuration objects.
import { byHand } from './by-hand.ts';
import { Config } from './config.ts';
import { DeviceError } from './errors.ts';
import { handleObject } from './rest-objects.ts';
import { runScript } from './script.ts';
import { runShell } from './shell.ts';

const VERSION = { product: 'BIG-IP', version: '17.1.1', build: '0.0.4' };

export class Device {
  config = new Config();
  uploads = new Map();
  /** Each cli script that was run: `{ commands, errors }`. */
  scripts = [];
  /** Each member that came or went: `{ pool, member, event }`, where `event` is "added" or "removed". */
  memberEvents = [];
  byHand = byHand(this.config);
  /** By address: `checking` or `down`. Other monitored members are `up`. */
  monitorStates = new Map();
  /** By address. */
  connections = new Map();

  #settings = { fileWhitelistPathPrefix: '' };
  #loadedScript;
  #failedTasks = new Set();
  #transactions = new Map();
  #lastId = 0;
  /** The script that is held back: `{ id, source }` once AS3 has started it. */
  #held;

  constructor() {
    this.config.create('auth partition', 'Common');
    this.config.onCommit = (changes) =>
      changes.filter(({ kind }) => kind === 'ltm pool').forEach((change) => this.#noteMembers(change));
  }

  /** A pool's members by path, each with its stored properties; undefined if there is no such pool. */
  members(pool) {
    const object = this.config.get('ltm pool', pool);
    return object && Object.fromEntries(object.members ?? []);
  }

  /** Keeps the next script running, with nothing applied, until the returned function is called. */
  holdScript() {
    const held = (this.#held = {});
    return () => {
      this.#held = undefined;
      if (held.id && !this.#run(held.source)) this.#failedTasks.add(held.id);
    };
  }

  /** Whether AS3 has started the script that is held back. */
  get holdsScript() {
    return this.#held?.id !== undefined;
  }

  /** Takes `{ method, path, headers, body }` and gives `{ status, body }`, both bodies as text. */
  handle(request) {
    try {
      const result = this.#route(request);
      return { status: result?.code ?? 200, body: JSON.stringify(result) ?? '' };
    } catch (error) {
      const code = error.status ?? (error instanceof SyntaxError ? 400 : 500);
      const message = code === 500 ? error.stack : error.message;
      return { status: code, body: JSON.stringify({ code, message, errorStack: [], apiError: 3 }) };
    }
  }

  #route({ method, path, headers, body }) {
    const { pathname, searchParams: query } = new URL(path.replace(/^\/mgmt/, ''), 'http://device');
    const [, upload] = /^\/shared\/file-transfer\/uploads\/(.+)/.exec(pathname) ?? [];
    if (upload) {
      this.uploads.set(upload, body);
      return {};
    }

    const json = body ? JSON.parse(body) : {};
    const [, task, taskId] = /^\/tm\/task\/(cli\/script|sys\/config)(?:\/(\d+))?$/.exec(pathname) ?? [];
    if (task) return this.#task(method, task, Number(taskId));
    if (pathname.startsWith('/tm/transaction')) return this.#transaction(method, Number(pathname.split('/')[3]), json);

    switch (pathname) {
      case '/shell':
        return { commandResult: runShell(this.config, json.command, json.file) };
      case '/tm/util/bash':
        return { commandResult: runShell(this.config, json.utilCmdArgs) };
      case '/tm/util/available':
        return {};
      case '/tm/sys/provision':
        return { items: [{ name: 'ltm', level: 'nominal' }] };
      case '/tm/sys/global-settings':
        return Object.assign(this.#settings, json);
      case '/tm/sys/config':
        if (json.command !== 'save') this.#loadedScript = this.uploads.get(json.options[0].file.split('/').at(-1));
        return json;
      case '/tm/cm':
        return json;
      case '/shared/identified-devices/config/device-info':
        return { ...VERSION, hostname: 'stub.invalid', slots: [{ ...VERSION, isActive: true }] };
    }
    if (method === 'GET' && pathname === '/shared/service-discovery/task') return { items: [] };
    if (!pathname.startsWith('/tm/')) throw new DeviceError(404, `Public URI path not registered: ${pathname}`);

    const work = () => handleObject(this, { method, pathname: pathname.slice('/tm'.length), query, json });
    const transId = Number(headers['x-f5-rest-coordination-id']);
    return transId ? { transId, evalOrder: this.#queueOf(transId).push(work) } : work();
  }

  #task(method, type, id) {
    if (method === 'POST') {
      return {
        _taskId: ++this.#lastId,
        _taskState: 'STARTED',
        selfLink: `https://localhost/mgmt/tm/task/${type}/${this.#lastId}`,
      };
    }
    if (method === 'GET' && id === this.#held?.id) return { _taskId: id, _taskState: 'VALIDATING' };
    if (method === 'GET') return { _taskId: id, _taskState: this.#failedTasks.has(id) ? 'FAILED' : 'COMPLETED' };
    if (type === 'cli/script') {
      if (this.#held && !this.#held.id) Object.assign(this.#held, { id, source: this.#loadedScript });
      else if (!this.#run(this.#loadedScript)) this.#failedTasks.add(id);
    }
    return { code: 202, message: 'Task will execute asynchronously.' };
  }

  /** Tells whether the script ran to its end. */
  #run(source) {
    try {
      this.scripts.push(runScript(this.config, source));
      return true;
    } catch (error) {
      this.scripts.push({ commands: [], errors: [error.message] });
      return false;
    }
  }

  #transaction(method, transId, { state }) {
    if (method === 'POST') {
      this.#transactions.set(++this.#lastId, []);
      return { transId: this.#lastId, state: 'STARTED' };
    }
    const queue = this.#queueOf(transId);
    if (method !== 'DELETE' && state !== 'VALIDATING') return { transId, state: 'STARTED' };
    this.#transactions.delete(transId);
    if (method === 'DELETE') return undefined;
    this.config.transact(() => queue.forEach((work) => work()));
    return { transId, state: 'COMPLETED' };
  }

  #queueOf(transId) {
    const queue = this.#transactions.get(transId);
    if (!queue) throw new DeviceError(404, `Transaction ${transId} not found`);
    return queue;
  }

  #noteMembers({ path: pool, before, after }) {
    for (const [event, here, there] of [
      ['removed', before, after],
      ['added', after, before],
    ]) {
      for (const member of here?.members?.keys() ?? []) {
        if (!there?.members?.has(member)) this.memberEvents.push({ pool, member, event });
      }
    }
  }
}
