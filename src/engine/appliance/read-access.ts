// Whether one appliance's live state can be read. A read that fails means unknown, and the agent works without it.
import { ApplianceFault } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';

/** A role can be granted, and a release upgraded, while the agent runs. */
const FORBIDDEN_RETRY_MS = 300_000;
/** One failure is a passing moment, and not worth a word. */
const QUIET_FAILURES = 1;

/** Whoever waits for a reading does without once reads have failed for this long. A post may turn them away for longer. */
const BLIND_AFTER_MS = { failing: 10_000, busy: 60_000 };

export type ReadKind = 'pools' | 'virtuals' | 'members' | 'statistics' | 'version';

interface Failure {
  fault: ApplianceFault;
  /** When the first of the failures in a row was asked. */
  since: number;
  at: number;
  /** Not counting the 503s that reads get during a post or a save. */
  count: number;
}

export class ReadAccess {
  readonly #appliance: string;
  readonly #problems: ProblemBoard;
  readonly #failures = new Map<ReadKind, Failure>();
  #reported = false;

  constructor(appliance: string, problems: ProblemBoard) {
    this.#appliance = appliance;
    this.#problems = problems;
  }

  /** Why the last read of this kind failed, if it did. */
  failure(kind: ReadKind): Readonly<Failure> | undefined {
    return this.#failures.get(kind);
  }

  isBlind(kind: ReadKind): boolean {
    const failure = this.#failures.get(kind);
    if (!failure) return false;
    const { fault, since, at } = failure;
    if (fault.kind === 'forbidden') return true;
    return (
      performance.now() - at < BLIND_AFTER_MS.failing &&
      at - since >= BLIND_AFTER_MS[fault.kind === 'busy' ? 'busy' : 'failing']
    );
  }

  /** Undefined if the read fails or is known to be forbidden. One that `giveUp` ends counts as no failure. */
  async read<T>(kind: ReadKind, call: () => Promise<T>, giveUp?: AbortSignal): Promise<T | undefined> {
    const askedAt = performance.now();
    const earlier = this.#failures.get(kind);
    if (earlier?.fault.kind === 'forbidden' && askedAt < earlier.at + FORBIDDEN_RETRY_MS) return undefined;
    try {
      const value = await call();
      if (this.#failures.delete(kind)) this.#report();
      return value;
    } catch (fault) {
      if (!(fault instanceof ApplianceFault)) throw fault;
      if (giveUp?.aborted) return undefined;
      const last = this.#failures.get(kind);
      const count = last?.count ?? 0;
      // A failure of long ago says nothing of the time in between.
      const since = last && askedAt - last.at < BLIND_AFTER_MS.failing ? last.since : askedAt;
      this.#failures.set(kind, { fault, since, at: performance.now(), count: count + Number(fault.kind !== 'busy') });
      this.#report();
      return undefined;
    }
  }

  /** The appliance as a whole is down, which is reported by itself. */
  reset(): void {
    for (const [kind, { fault }] of this.#failures) if (fault.kind !== 'forbidden') this.#failures.delete(kind);
    this.#report();
  }

  /** Only the sweep's reads are made often enough to tell when they work again. The first cause stands until then. */
  #report(): void {
    const lasting = [this.#failures.get('pools'), this.#failures.get('virtuals')].find(
      (failure) => failure && (failure.fault.kind === 'forbidden' || failure.count > QUIET_FAILURES),
    );
    if (this.#reported === Boolean(lasting)) return;
    this.#reported = Boolean(lasting);
    const message =
      `${lasting?.fault.message ?? ''}; syncing goes on, but edits by hand and monitors' verdicts are not seen; ` +
      'run "hubsync check"';
    this.#problems.set(this, lasting ? [{ reason: 'DeviceUnreadable', appliance: this.#appliance, message }] : []);
  }
}
