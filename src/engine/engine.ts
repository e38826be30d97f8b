// Wires the hub, the cache and one lane per appliance together, and answers for their state.
import type { Stored } from '../core/marker.ts';
import type { Plan } from '../core/plan.ts';
import type { MemberOptions } from '../core/targets.ts';
import { messageOf } from '../util/text.ts';
import { sleep } from '../util/time.ts';
import { Cache } from './cache.ts';
import type { DeletionOptions } from './deletions.ts';
import { Delivery, type DeliveryOptions } from './delivery.ts';
import { Gate, type GateContext } from './gate.ts';
import { Hub, type HubOptions } from './hub.ts';
import { Lane } from './lane.ts';
import type { Cluster, Leadership, LoadBalancer, Reporter, Status } from './ports.ts';
import { ProblemBoard } from './problems.ts';
import { Watches } from './watches.ts';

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
  readonly #watches: Watches;
  readonly #deliveries: Delivery[];

  constructor(options: EngineOptions, { cluster, balancers, reporter, leadership = SOLE_WRITER }: Ports) {
    const problems = (this.problems = new ProblemBoard(reporter));
    const watches = (this.#watches = new Watches(cluster, reporter, problems));
    const hub = (this.hub = new Hub(options, watches, problems));
    const cache = new Cache(watches, options.nodeSelector);
    const context = (this.#context = { hub, cache, problems, reporter, options, cluster, leadership });
    this.#deliveries = balancers.map((balancer) => new Delivery(balancer, new Lane(context), context));
    hub.onChange = (tenants) => {
      for (const { lane } of this.#deliveries) lane.hubChanged(tenants);
    };
  }

  /** Keeps the appliances in step until `signal` aborts, then lets the requests under way end. */
  async run(signal: AbortSignal): Promise<void> {
    const { cache, cluster, leadership } = this.#context;
    const gate = new Gate(this.#context, this.#deliveries);
    cache.onGated = () => gate.alarm.ring();
    for (const { lane, alarm } of this.#deliveries) {
      lane.onPlanned = () => {
        alarm.ring();
        gate.alarm.ring();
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
      watches: this.#watches.counts(),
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
      const syncing = Object.values(this.#watches.counts()).some((count) => count.syncing > 0);
      if (!syncing && this.hub.owner !== undefined) {
        if (this.#deliveries.every(({ lane }) => lane.isClean())) return;
        for (const { lane } of this.#deliveries) await lane.flush();
      } else await sleep(PREVIEW_POLL_MS, signal);
    }
  }

  #stop(): void {
    for (const { lane } of this.#deliveries) lane.stop();
    this.#watches.closeAll();
  }
}

function isUp({ lane, outage }: Delivery): boolean {
  return lane.inventory.known && !outage;
}
