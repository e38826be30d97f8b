// Builds all that serves one appliance, and connects the parts to each other. `Controller` drives them.
import { isDeepStrictEqual } from 'node:util';
import type { Note } from '../../core/problem.ts';
import { Signal } from '../../util/time.ts';
import { NetworkWriter, type Network, type NetworkHost } from '../network/writer.ts';
import type { Leadership, LoadBalancer } from '../ports.ts';
import type { GateView } from '../readiness-gate.ts';
import type { StatusWriter } from '../status-writer.ts';
import { As3Writer, type WriterContext } from './as3-writer.ts';
import { Contact, type Phase } from './contact.ts';
import { Details } from './details.ts';
import { DirectLane } from './direct-lane.ts';
import { createGateView } from './gate-view.ts';
import { HealthPoller } from './health-poller.ts';
import { LiveReader, LOOK_MS } from './live-reader.ts';
import { Predecessor } from './predecessor.ts';
import { ReadAccess } from './read-access.ts';
import { Reconciler, type ReconcilerContext } from './reconciler.ts';
import { Saver } from './saver.ts';
import { Standings } from './standings.ts';
import { StoredReader } from './stored-reader.ts';

export interface ApplianceOptions {
  /** Infinity turns periodic reads off. */
  verifyIntervalMs: number;
  postDelayMs: number;
}

export type ApplianceContext = Omit<ReconcilerContext, 'ways'> &
  WriterContext & {
    options: ApplianceOptions;
    leadership: Leadership;
    network: Network | undefined;
    statuses: StatusWriter;
  };

export class Parts {
  readonly name: string;
  readonly balancer: LoadBalancer;
  readonly contact: Contact;
  readonly reconciler: Reconciler;
  readonly saver: Saver;
  readonly writer: As3Writer;
  readonly lane: DirectLane;
  readonly stored: StoredReader;
  readonly predecessor: Predecessor;
  readonly liveReader: LiveReader;
  readonly health: HealthPoller;
  readonly details: Details;
  readonly standings: Standings;
  readonly gateView: GateView;
  /** Undefined unless the agent keeps routes or a tunnel. */
  readonly network: NetworkWriter | undefined;
  /** Notified when the controller may have something to do. */
  readonly wakeUp = new Signal();
  readonly #context: ApplianceContext;
  readonly #access: ReadAccess;

  constructor(balancer: LoadBalancer, context: ApplianceContext, onPlanned: () => void) {
    const { name, device } = balancer;
    const { verifyIntervalMs: intervalMs } = context.options;
    const wake = (): void => {
      this.lane.wake();
      this.wakeUp.notify();
      this.liveReader.wake();
      onPlanned();
    };
    this.name = name;
    this.balancer = balancer;
    this.#context = context;
    const contact = (this.contact = new Contact(name, context, (phase, before) => this.#entered(phase, before)));
    const access = (this.#access = new ReadAccess(name, context.problems));
    this.network = this.#networkWriter();
    const reconciler = (this.reconciler = new Reconciler(
      balancer,
      { ...context, ways: this.network?.ways },
      {
        isLeading: () => contact.phase.term !== undefined,
        onPlanned: wake,
        onOutcome: (tenant) => context.statuses.changed(this.standings.update(tenant)),
      },
    ));
    this.standings = new Standings(context.hub, reconciler, () => this.#obstacle());
    this.saver = new Saver(balancer, context.problems, wake);
    this.writer = new As3Writer(balancer, reconciler, this.saver, context);
    this.predecessor = new Predecessor(balancer, access, reconciler);
    this.stored = new StoredReader(balancer, access, reconciler.knowledge.observed, intervalMs);
    const term = (): number | undefined => (contact.phase.kind === 'leading' ? contact.phase.term : undefined);
    this.liveReader = new LiveReader({ device, access, reconciler, intervalMs, term });
    this.health = new HealthPoller(device, access, {
      onReading: onPlanned,
      onDeviation: (tenant) => this.liveReader.request(tenant, LOOK_MS),
    });
    this.lane = this.#directLane();
    this.gateView = createGateView(reconciler, this.health, {
      hasRead: () => contact.term() !== undefined && !this.predecessor.isPosting,
      silentSince: () => contact.silentSince,
    });
    this.details = new Details(device, reconciler);
    context.leadership.onChange(wake);
  }

  #entered(phase: Phase, before: Phase): void {
    if (phase.kind === 'down') this.#access.reset();
    else if (before.kind === 'down') this.network?.readAgain();
    if (!isDeepStrictEqual(phase, before)) this.#context.statuses.wake();
    this.lane.wake();
    this.liveReader.wake();
  }

  /** Why the plans for this appliance may not be true of the device, if there is a reason. */
  #obstacle(): Note | undefined {
    const { phase } = this.contact;
    if (phase.kind === 'down') return phase.problem;
    if (this.contact.term() === undefined) return { reason: 'NotSynced', message: 'it has not been read yet' };
    const message = 'AS3 is still working on a post from before this leader took over';
    return this.predecessor.isPosting ? { reason: 'NotSynced', message } : undefined;
  }

  #directLane(): DirectLane {
    const { balancer, reconciler, liveReader, saver, contact, stored } = this;
    return new DirectLane({
      balancer,
      reconciler,
      liveReader,
      saver,
      reporter: this.#context.reporter,
      term: () => contact.term(),
      isDown: () => contact.phase.kind === 'down',
      isPosting: () => this.writer.isPosting,
      onWritten: () => stored.wroteDirectly(),
      // The read that follows writes also shows whether the appliance has gone silent, which the gate must know.
      onHang: () => {
        stored.wroteDirectly();
        this.wakeUp.notify();
      },
    });
  }

  #networkWriter(): NetworkWriter | undefined {
    const { network } = this.#context;
    const host: NetworkHost = {
      name: this.name,
      device: this.balancer.network,
      knowledge: () => this.reconciler.knowledge,
      knowsTenants: () =>
        this.contact.phase.kind === 'leading' && this.contact.term() !== undefined && this.reconciler.knowsAllTenants(),
      enqueue: (tenant) => this.reconciler.enqueue(tenant),
      written: () => {
        this.saver.changed(false);
        this.wakeUp.notify();
      },
    };
    return network && new NetworkWriter(host, { ...this.#context, network });
  }
}
