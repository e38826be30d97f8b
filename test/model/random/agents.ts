// One or two running agents, the Lease that they share, and the rule that only its holder writes.
import { range } from '../../support/builders.ts';
import { startRig } from '../rig.ts';
import { directlyWritten, isWrite } from './device.ts';
import { Silence } from './silence.ts';

/** A leader's term runs out by the clock. It is told only at its next attempt to renew. */
const NOTICE_MS = 2000;

export class Agents {
  /** Called as a direct write is about to leave. */
  onDirectWrite;
  /** Whether the first leader has been killed, or has lost the Lease. */
  hasNewLeader = false;
  #settings;
  #violate;
  /** Each is `{ rig, listeners, silences }`. */
  #replicas;
  /** The index of the replica that leads, or that will once the Lease is free. */
  #leader = 0;
  #term = 1;
  #vacant = false;
  #takeOver;

  /** `settings` go to `startRig`. */
  constructor(count, settings, violate) {
    this.#settings = settings;
    this.#violate = violate;
    this.#replicas = range(count).map((index) => this.#start(index));
  }

  status() {
    return this.#replicas[this.#leader].rig.engine.status();
  }

  /** For how long an appliance has owed the leader an answer that this tenant depends on. */
  silenceMs(appliance, tenant) {
    return this.#replicas[this.#leader].silences.get(appliance).lengthMs(tenant);
  }

  /** The leader loses the Lease and runs on. After `gapMs` the other agent has it, or the only one has it again. */
  handOver(gapMs) {
    const former = this.#leader;
    this.hasNewLeader = true;
    this.#vacant = true;
    this.#leader = (former + 1) % this.#replicas.length;
    setTimeout(() => this.#notify(former), NOTICE_MS);
    clearTimeout(this.#takeOver);
    this.#takeOver = setTimeout(() => {
      this.#vacant = false;
      this.#term++;
      this.#notify(this.#leader);
    }, gapMs);
  }

  /** Kills the leader and starts it again. If there is another agent, that one takes over. */
  restart() {
    this.hasNewLeader = true;
    this.#replicas[this.#leader].rig.crash();
    this.#replicas[this.#leader] = this.#start(this.#leader);
    if (this.#replicas.length > 1) this.handOver(0);
  }

  /** Kills every agent and starts it again, so that none remembers anything. `options` replace the last. */
  restartAll(options = this.#settings.options) {
    this.#settings = { ...this.#settings, options };
    this.hasNewLeader = true;
    this.crash();
    this.#replicas = this.#replicas.map((_, index) => this.#start(index));
  }

  crash() {
    for (const { rig } of this.#replicas) rig.crash();
  }

  #notify(index) {
    for (const listener of this.#replicas[index].listeners) listener();
  }

  #start(index) {
    const listeners = [];
    const silences = new Map(this.#settings.appliances.map((appliance) => [appliance, new Silence(appliance)]));
    const leads = () => !this.#vacant && this.#leader === index;
    const writes = (path) => leads() || this.#violate(`agent ${index} wrote to ${path} without the Lease`);
    const rig = startRig({
      ...this.#settings,
      leadership: { term: () => (leads() ? this.#term : undefined), onChange: (listener) => listeners.push(listener) },
      onRequest: (request, appliance) => {
        if (isWrite(request)) writes(request.path);
        silences.get(appliance).asked(request);
        if (directlyWritten(request)) this.onDirectWrite?.();
      },
      onReply: (request, reply, appliance) => silences.get(appliance).answered(request, reply),
      onApiRequest: ({ verb, path }) => verb === 'patch' && writes(path),
      onProblem: ({ reason, message }) => reason === 'InternalError' && this.#violate(message),
    });
    rig.running.catch((error) => this.#violate(error.stack));
    return { rig, listeners, silences };
  }
}
