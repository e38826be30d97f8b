// The loop that talks to one appliance, one post at a time: read, post, save, and back off when the appliance fails.
import type { Queued } from '../../core/batch/batch.ts';
import { wantsSave } from '../../core/template/template.ts';
import { AT_ONCE, backoffMs, sleep, within } from '../../util/time.ts';
import { ApplianceFault } from '../ports.ts';
import { LOOK_MS } from './live-reader.ts';
import type { ApplianceContext, Parts } from './parts.ts';

/** Other clients hold AS3's lock now and then, so a busy AS3 is reported only after this many replies in a row. */
const QUIET_BUSY_REPLIES = 5;

export class Controller {
  readonly parts: Parts;
  readonly #context: Pick<ApplianceContext, 'leadership' | 'statuses'>;

  constructor(parts: Parts, context: Pick<ApplianceContext, 'leadership' | 'statuses'>) {
    this.parts = parts;
    this.#context = context;
  }

  /** Ends after the request under way, once `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { lane, network, liveReader, health } = this.parts;
    await Promise.race([
      Promise.all([this.#loop(signal), lane.run(signal), network?.run(signal)]),
      ...[liveReader, health].map((reader) => reader.run(signal).then(never)),
    ]);
  }

  /** Reads the stored copy, and looks again at partitions that were found outside it. */
  async read(): Promise<void> {
    const { contact, reconciler, stored, saver, network } = this.parts;
    const { partitions, states } = reconciler.knowledge;
    const term = this.#context.leadership.term();
    const newTerm = term !== contact.phase.term;
    const wasRead = await contact.whileReading(() => stored.read({ newTerm }));
    if (newTerm || (term === undefined && wasRead)) reconciler.termChanged();
    if (newTerm && term !== undefined) {
      const anyWantsSave = (): boolean =>
        [...states.entries()].some(([, { accepted }]) => accepted && wantsSave(accepted));
      saver.inherit(() => network !== undefined || anyWantsSave());
    }
    contact.readIn(term);
    await partitions.scan();
    stored.scheduleNext(partitions.retryAt);
  }

  /**
   * Returns whether a partition turns out to exist for one of these tenants that is new. It must then be planned again.
   */
  async findPartitions(tenants: string[]): Promise<boolean> {
    const { observed, states, partitions } = this.parts.reconciler.knowledge;
    // Tenants whose creation was cut short are skipped. There was no partition before that attempt, so any that exists
    // now is ours.
    const found = await partitions.find(
      tenants.filter((name) => !observed.get(name) && !states.get(name).outcomeUnknown),
    );
    // Another AS3 client may have created the partition since the last read.
    if (found) await this.read();
    return found;
  }

  async #loop(signal: AbortSignal): Promise<void> {
    const { contact, writer, wakeUp } = this.parts;
    let failures = 0;
    while (!signal.aborted) {
      try {
        const nextAt = await this.#turn(signal);
        failures = 0;
        contact.answered();
        const { outage } = writer;
        if (outage !== undefined && contact.phase.term !== undefined) contact.down('ApplianceUnavailable', outage);
        else contact.up();
        if (nextAt > performance.now()) await wakeUp.wait(signal, nextAt - performance.now());
      } catch (error) {
        if (!(error instanceof ApplianceFault)) throw error;
        this.#failed(error, ++failures);
        // The session has its own, longer pause for a rejected login. This loop comes round often, to pick up new
        // credentials.
        await sleep(backoffMs(failures, 250, error.kind === 'login' ? 5000 : 30_000), signal);
      }
    }
  }

  /** Does the next thing that is due, and returns when there will be more. */
  async #turn(signal: AbortSignal): Promise<number> {
    const { contact, reconciler, stored, saver, network, lane, writer } = this.parts;
    const { leadership } = this.#context;
    if (performance.now() >= stored.dueAt || leadership.term() !== contact.phase.term) {
      await this.#readAfterPredecessor();
    }
    const { term } = contact.phase;
    const mayWrite = (): boolean => !signal.aborted && term !== undefined && leadership.term() === term;
    if (mayWrite()) await saver.saveIfDue();
    await reconciler.flush();
    if (!mayWrite()) return stored.dueAt;
    if (network) await network.catchUp();

    const { posting, waitUntil } = await lane.giveWay(async () => {
      await reconciler.flush();
      const choice = writer.next();
      if ('waitUntil' in choice) return { waitUntil: Math.min(stored.dueAt, saver.dueAt, choice.waitUntil) };
      return { waitUntil: AT_ONCE, posting: this.#post(choice.batch, mayWrite) };
    }, signal);
    await posting;
    return waitUntil;
  }

  async #readAfterPredecessor({ hasApplied = false } = {}): Promise<void> {
    const { contact, predecessor, stored } = this.parts;
    const term = this.#context.leadership.term();
    const newTerm = term !== contact.phase.term;
    const conclude = term === undefined ? undefined : await predecessor.ask({ newTerm, hasApplied });
    await this.read();
    if (!conclude || term !== contact.phase.term) return;
    await conclude();
    stored.dueBy(predecessor.dueAt);
    this.#context.statuses.wake();
  }

  async #post(batch: Queued[], mayWrite: () => boolean): Promise<void> {
    const { contact, reconciler, liveReader, health, writer, stored, predecessor } = this.parts;
    const tenants = batch.map(({ action }) => action.tenant);
    contact.posting();
    await reconciler.whileWriting(tenants, async () => {
      const isAsPlanned = liveReader.remember(tenants);
      if (await this.findPartitions(tenants)) return;
      await Promise.all([liveReader.look(tenants), within(LOOK_MS, health.catchUp())]);
      // Only tenants that are still as they were planned are posted, and the others are planned again from what the
      // device has.
      const sound = batch.filter(({ action }) => isAsPlanned(action.tenant) && !reconciler.isCalledOff(action));
      if (sound.length === 0 || !mayWrite()) return;
      const written = await writer.write(sound, { schemaVersion: stored.schemaVersion, mayWrite });
      if (written !== 'unanswered') contact.answered();
      if (written === 'failed' || written === 'unanswered') stored.doubt();
      for (const tenant of tenants) liveReader.written(tenant);
      if (written === 'failed' || written === 'refused') await this.#lookForLeftovers(tenants);
      if (written === 'applied' && predecessor.isAwaited) {
        await this.#readAfterPredecessor({ hasApplied: true });
      }
    });
  }

  /**
   * Checks whether an earlier, interrupted attempt to create these tenants left a partition. AS3 has just answered, so
   * that attempt is over.
   */
  async #lookForLeftovers(tenants: string[]): Promise<void> {
    const { observed, states } = this.parts.reconciler.knowledge;
    const unsure = tenants.filter((tenant) => states.get(tenant).outcomeUnknown && !observed.get(tenant));
    const partitions = unsure.length > 0 ? await this.parts.balancer.partitions() : undefined;
    for (const tenant of unsure) if (!partitions?.has(tenant)) states.dispatch(tenant, { kind: 'partitionAbsent' });
  }

  #failed({ kind, message }: ApplianceFault, failures: number): void {
    const { contact, reconciler, stored } = this.parts;
    stored.applianceFailed();
    if (kind === 'busy' && failures <= QUIET_BUSY_REPLIES) return;
    // A reboot takes back the direct updates since the last save.
    reconciler.knowledge.observed.doubtAll();
    contact.down(kind === 'login' ? 'LoginRejected' : 'ApplianceUnavailable', message);
  }
}

/** Never resolves. `run` fails if a reader fails, but does not wait for a reader to finish. */
function never(): Promise<never> {
  return new Promise(() => undefined);
}
