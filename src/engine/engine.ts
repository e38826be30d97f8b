// Wires the hub, the listers, the readiness gate and one controller per appliance together, and answers for their state.
import type { NetworkOptions } from '../core/network/entries.ts';
import type { Stored } from '../core/plan/marker.ts';
import type { Plan } from '../core/plan/plan.ts';
import type { MemberOptions } from '../core/resolve/targets.ts';
import { messageOf } from '../util/text.ts';
import { Signal, sleep } from '../util/time.ts';
import { Controller } from './appliance/controller.ts';
import type { DeletionOptions } from './appliance/deletions.ts';
import { Parts, type ApplianceOptions } from './appliance/parts.ts';
import { DisabledMembers } from './disabled-members.ts';
import { applianceHealth } from './health.ts';
import { Hub, type HubOptions } from './informers/hub.ts';
import { Informers } from './informers/informer.ts';
import { Listers } from './informers/listers.ts';
import { Topology } from './network/topology.ts';
import type { NetworkPreview } from './network/writer.ts';
import type {
  Cluster,
  Health,
  Leadership,
  LiveStatus,
  LoadBalancer,
  MemberUpdates,
  Reporter,
  Status,
} from './ports.ts';
import { ProblemBoard } from './problems.ts';
import { ReadinessGate } from './readiness-gate.ts';
import { StatusWriter } from './status-writer.ts';
import { applianceStatus, isUp } from './status.ts';

export interface EngineOptions extends HubOptions, MemberOptions, DeletionOptions, ApplianceOptions {
  /** How long a silent appliance holds up the readiness gate while another answers. */
  gateTimeoutMs: number;
  /** Undefined if the appliance reaches its members without hubsync's help. */
  network: NetworkOptions | undefined;
  memberUpdates: MemberUpdates;
  /** The name under which templates list the agent's own cluster. */
  localCluster: string;
  certificateSecrets: boolean;
}

export interface Ports {
  cluster: Cluster;
  /** The other clusters, by name. */
  remotes?: Map<string, Cluster>;
  balancers: LoadBalancer[];
  reporter: Reporter;
  /** Undefined without leader election. This process is then the only writer. */
  leadership?: Leadership | undefined;
}

export interface Preview {
  balancer: LoadBalancer;
  network: NetworkPreview | undefined;
  tenants: {
    tenant: string;
    plan: Plan;
    stored: Stored | undefined;
    /** How the device differs from the stored copy. Filled for the tenants that the preview has read live. */
    deviations: string[];
  }[];
}

const SOLE_WRITER: Leadership = { term: () => 0, onChange: () => undefined };
const PREVIEW_POLL_MS = 5;
/** Long enough for several retries, or for one after the second that an API server usually asks for. */
const PREVIEW_OUTAGE_MS = 4000;

export class Engine {
  readonly problems: ProblemBoard;
  readonly hub: Hub;
  readonly #cluster: Cluster;
  readonly #leadership: Leadership;
  /** The informers of every cluster. */
  readonly #informers: Informers[] = [];
  readonly #appliances: Parts[];
  readonly #controllers: Controller[];
  readonly #gates: ReadinessGate[];
  readonly #statuses: StatusWriter;
  readonly #disabledMembers: DisabledMembers;

  constructor(options: EngineOptions, ports: Ports) {
    const { cluster, remotes = new Map<string, Cluster>(), balancers, reporter, leadership = SOLE_WRITER } = ports;
    this.#cluster = cluster;
    this.#leadership = leadership;
    const problems = (this.problems = new ProblemBoard(reporter));
    const informersFor = (name: string | undefined, each: Cluster): Informers => {
      const made = new Informers(each, reporter, problems, name);
      this.#informers.push(made);
      return made;
    };
    const informers = informersFor(undefined, cluster);
    const others = new Map([...remotes].map(([name, each]) => [name, informersFor(name, each)]));
    const hub = (this.hub = new Hub(options, informers, problems, (change) => {
      for (const { reconciler } of this.#appliances) reconciler.hubChanged(change);
      statuses.hubChanged(change);
      if (change.kind !== 'declarations') return;
      this.#disabledMembers.configMapChanged(change.configMap, hub.catalog.get(change.configMap));
    }));
    const statuses = (this.#statuses = new StatusWriter({ hub, cluster, leadership, reporter }, () =>
      this.#appliances.map(({ standings }) => standings),
    ));
    const sites = [[undefined, cluster] as const, ...remotes].map(([remote, cluster]) => ({
      remote,
      cluster,
      wakeUp: new Signal(),
    }));
    const wakeGate = (): void => sites.forEach(({ wakeUp }) => wakeUp.notify());
    const listers = new Listers(informers, others, options, { informersFor, onGated: wakeGate });
    this.#disabledMembers = new DisabledMembers(listers, problems, options);
    const network = options.network && {
      options: options.network,
      topology: new Topology([[undefined, informers], ...others], problems, options.network, options.nodeSelector),
    };
    const context = { hub, listers, problems, reporter, options, cluster, leadership, network, statuses };
    this.#appliances = balancers.map((balancer) => new Parts(balancer, context, wakeGate));
    this.#controllers = this.#appliances.map((parts) => new Controller(parts, context));
    const gateViews = this.#appliances.map(({ gateView }) => gateView);
    this.#gates = sites.map(({ wakeUp, ...site }) => {
      const cache = site.remote === undefined ? listers.local : listers.remote(site.remote);
      return new ReadinessGate({ ...context, ...site, cache }, gateViews, wakeUp);
    });
  }

  /** Keeps the appliances in step until `signal` aborts, then lets the requests under way end. */
  async run(signal: AbortSignal): Promise<void> {
    try {
      const loops = [...this.#gates, ...this.#controllers, this.#statuses].map((each) => each.run(signal));
      await Promise.all([this.hub.start(this.#cluster, signal), ...loops]);
    } finally {
      this.#stop();
    }
  }

  /** Saves what was posted and not yet saved. */
  async save(): Promise<void> {
    await Promise.all(this.#appliances.map(({ saver }) => saver.flush()));
  }

  /** Plans every tenant as `run` would, and writes nothing. Throws if the hub or an appliance cannot be read. */
  async preview({ live = false } = {}): Promise<Preview[]> {
    const stop = new AbortController();
    try {
      for (const controller of this.#controllers) {
        const { name, network } = controller.parts;
        await Promise.all([network?.beginPreview(), controller.read()]).catch((error: unknown) => {
          throw new Error(`appliance ${name}: ${messageOf(error)}`);
        });
      }
      void this.hub.start(this.#cluster, stop.signal);
      await this.#settle(stop.signal);
      for (const controller of this.#controllers) {
        const { reconciler, liveReader } = controller.parts;
        await controller.findPartitions(reconciler.ready().map(({ tenant }) => tenant));
        if (live) await liveReader.readAll(stop.signal);
        // These tenants may have had direct updates that the stored copy lacks, so the device is read for them.
        const unread = live ? [] : reconciler.all().filter(({ plan }) => plan.direct?.kind === 'read');
        for (const { tenant } of unread) await liveReader.readNow(tenant, stop.signal);
      }
      await this.#settle(stop.signal);
      this.#disabledMembers.flush();
      return this.#appliances.map(({ balancer, reconciler, network }) => ({
        balancer,
        network: network?.preview(),
        tenants: reconciler.all().map(({ tenant, plan }) => ({
          tenant,
          plan,
          stored: reconciler.knowledge.observed.get(tenant),
          deviations: reconciler.knowledge.live.describe(tenant),
        })),
      }));
    } finally {
      stop.abort();
      this.#stop();
    }
  }

  /** What keeps the agent from being ready. One appliance of a pair is enough: the agent serves it. */
  missing(): string[] {
    const down = this.#appliances.some(isUp) ? [] : this.#appliances;
    const reasons = down.map(
      ({ name, contact: { phase } }) =>
        `appliance ${name}: ${phase.kind === 'down' ? phase.problem.message : 'no answer yet'}`,
    );
    return [...this.hub.missing(), ...reasons];
  }

  status(): Status {
    const leader = this.#leadership.term() !== undefined;
    return {
      leader,
      leaderName: this.#leadership.leaderName?.(),
      missing: this.missing(),
      watches: this.#watches(),
      problems: this.problems.all(),
      appliances: this.#appliances.map((parts) => applianceStatus(parts, leader)),
    };
  }

  health(): Health {
    const term = this.#leadership.term();
    return {
      leader: term !== undefined,
      watches: this.#watches(),
      problems: this.problems.all(),
      appliances: this.#appliances.map((parts) => applianceHealth(parts, term, this.hub)),
    };
  }

  /** Asks an appliance about one of its tenants. */
  async liveStatus(appliance: string, tenant: string): Promise<LiveStatus | undefined> {
    return this.#appliances.find((each) => each.name === appliance && isUp(each))?.details.of(tenant);
  }

  /** Waits until every watch that the plans need has synced or failed. */
  async #settle(signal: AbortSignal): Promise<void> {
    for (let answeredAt = performance.now(); ;) {
      const problems = this.problems.all();
      const outage = problems.find(({ reason }) => reason === 'ApiServerUnavailable');
      if (!outage) answeredAt = performance.now();
      const lasting = performance.now() - answeredAt > PREVIEW_OUTAGE_MS ? outage : undefined;
      const fatal = problems.find(({ reason, tenant }) => reason === 'Forbidden' && !tenant) ?? lasting;
      if (fatal) throw new Error(fatal.cluster ? `cluster ${fatal.cluster}: ${fatal.message}` : fatal.message);
      const syncing = Object.values(this.#watches()).some((count) => count.syncing > 0);
      if (!outage && !syncing && this.hub.hasSynced()) {
        if (this.#appliances.every(({ reconciler }) => reconciler.isClean())) return;
        for (const { reconciler } of this.#appliances) await reconciler.flush();
      } else await sleep(PREVIEW_POLL_MS, signal);
    }
  }

  #watches(): Status['watches'] {
    return this.#informers.reduce<Status['watches']>((counts, each) => each.count(counts), {});
  }

  #stop(): void {
    for (const { reconciler } of this.#appliances) reconciler.stop();
    this.#disabledMembers.stop();
    for (const informers of this.#informers) informers.closeAll();
  }
}
