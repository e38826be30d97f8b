// Wires the hub, the cache and one lane per appliance together, and answers for their state.
import type { Stored } from '../core/plan/marker.ts';
import type { Plan } from '../core/plan/plan.ts';
import type { MemberOptions } from '../core/resolve/targets.ts';
import { messageOf } from '../util/text.ts';
import { sleep } from '../util/time.ts';
import { Listers } from './informers/listers.ts';
import type { DeletionOptions } from './appliance/deletions.ts';
import { As3Writer, type DeliveryOptions } from './appliance/as3-writer.ts';
import { Gate, type GateContext } from './readiness-gate.ts';
import { Hub, type HubOptions } from './informers/hub.ts';
import { Reconciler } from './appliance/reconciler.ts';
import type { Cluster, Leadership, LoadBalancer, Reporter, Status } from './ports.ts';
import { ProblemBoard } from './problems.ts';
import { Informers } from './informers/informer.ts';

export interface EngineOptions extends HubOptions, MemberOptions, DeletionOptions, DeliveryOptions {
  nodeSelector: string | undefined;
  /** How long a silent appliance holds up the readiness gate while another answers. */
  gateTimeoutMs: number;
}

export interface Ports {
  cluster: Cluster;
  balancers: LoadBalancer[];
  reporter: Reporter;
  /** Without it, this process is the only writer. */
  leadership?: Leadership | undefined;
}

export interface Preview {
  balancer: LoadBalancer;
  tenants: { tenant: string; plan: Plan; stored: Stored | undefined }[];
}

const SOLE_WRITER: Leadership = { term: () => 0, onChange: () => undefined };
const PREVIEW_POLL_MS = 5;

export class Engine {
  readonly problems: ProblemBoard;
  readonly hub: Hub;
  readonly #context: GateContext & { options: EngineOptions };
  readonly #informers: Informers;
  readonly #deliveries: As3Writer[];

  constructor(options: EngineOptions, { cluster, balancers, reporter, leadership = SOLE_WRITER }: Ports) {
    const problems = (this.problems = new ProblemBoard(reporter));
    const informers = (this.#informers = new Informers(cluster, reporter, problems));
    const hub = (this.hub = new Hub(options, informers, problems));
    const listers = new Listers(informers, options.nodeSelector);
    const context = (this.#context = { hub, listers, problems, reporter, options, cluster, leadership });
    this.#deliveries = balancers.map((balancer) => new As3Writer(balancer, new Reconciler(context), context));
    hub.onChange = (tenants) => {
      for (const { lane } of this.#deliveries) lane.hubChanged(tenants);
    };
  }

  /** Keeps the appliances in step until `signal` aborts, then lets the requests under way end. */
  async run(signal: AbortSignal): Promise<void> {
    const { listers, cluster, leadership } = this.#context;
    const gate = new Gate(this.#context, this.#deliveries);
    listers.onGated = () => gate.wakeUp.notify();
    for (const { lane, wakeUp } of this.#deliveries) {
      lane.onPlanned = () => {
        wakeUp.notify();
        gate.wakeUp.notify();
      };
      leadership.onChange(lane.onPlanned);
    }
    try {
      const loops = this.#deliveries.map((delivery) => delivery.run(signal));
      await Promise.all([this.hub.start(cluster, signal), gate.run(signal), ...loops]);
    } finally {
      this.#stop();
    }
  }

  /** Saves what was posted and not yet saved. */
  async save(): Promise<void> {
    await Promise.all(this.#deliveries.flatMap(({ saver }) => (saver.owed ? [saver.save()] : [])));
  }

  /** Plans every tenant as `run` would, and writes nothing. Throws if the hub or an appliance cannot be read. */
  async preview(): Promise<Preview[]> {
    const stop = new AbortController();
    try {
      for (const delivery of this.#deliveries) {
        await delivery.read().catch((error: unknown) => {
          throw new Error(`appliance ${delivery.balancer.name}: ${messageOf(error)}`);
        });
      }
      void this.hub.start(this.#context.cluster, stop.signal);
      await this.#settle(stop.signal);
      for (const delivery of this.#deliveries) await delivery.findPartitions(delivery.lane.queued());
      await this.#settle(stop.signal);
      return this.#deliveries.map(({ balancer, lane }) => ({
        balancer,
        tenants: [...lane.memories()].map(({ tenant, plan }) => ({ tenant, plan, stored: lane.inventory.get(tenant) })),
      }));
    } finally {
      stop.abort();
      this.#stop();
    }
  }

  /** What keeps the agent from being ready. One appliance of a pair is enough: the agent serves it. */
  missing(): string[] {
    const down = this.#deliveries.filter((delivery) => !isUp(delivery));
    const silent = down.map(
      ({ balancer, outage }) => `appliance ${balancer.name}: ${outage?.message ?? 'no answer yet'}`,
    );
    return [...this.hub.missing(), ...(down.length === this.#deliveries.length ? silent : [])];
  }

  status(): Status {
    const leader = this.#context.leadership.term() !== undefined;
    return {
      leader,
      leaderName: this.#context.leadership.leaderName?.(),
      missing: this.missing(),
      watches: this.#informers.counts(),
      problems: this.problems.all(),
      appliances: this.#deliveries.map((delivery) => ({
        appliance: delivery.balancer.name,
        up: isUp(delivery),
        oldestUndeliveredSeconds: leader ? Math.round(delivery.lane.oldestUndeliveredMs()) / 1000 : 0,
        tenants: delivery.lane.status(),
      })),
    };
  }

  /** Waits until every watch that the plans need has synced or failed. */
  async #settle(signal: AbortSignal): Promise<void> {
    for (;;) {
      const fatal = this.problems
        .all()
        .find(({ reason, tenant }) => reason === 'ApiServerUnavailable' || (reason === 'Forbidden' && !tenant));
      if (fatal) throw new Error(fatal.message);
      const syncing = Object.values(this.#informers.counts()).some((count) => count.syncing > 0);
      if (!syncing && this.hub.owner !== undefined) {
        if (this.#deliveries.every(({ lane }) => lane.isClean())) return;
        for (const { lane } of this.#deliveries) await lane.flush();
      } else await sleep(PREVIEW_POLL_MS, signal);
    }
  }

  #stop(): void {
    for (const { lane } of this.#deliveries) lane.stop();
    this.#informers.closeAll();
  }
}

function isUp({ lane, outage }: As3Writer): boolean {
  return lane.inventory.known && !outage;
}
