// Whether one appliance's live state can be read. A read that fails means unknown, and the agent works without it.
import { backoffMs } from '../../util/time.ts';
import { ApplianceFault } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';

/** A restart can look like a refusal. And a role can be granted, or a release upgraded, while the agent runs. */
const FORBIDDEN_RETRY_MS = [2000, 300_000] as const;
/** One failure is a passing moment, and not worth a word. */
const QUIET_FAILURES = 1;

/** Whoever waits for a reading does without once reads have failed for this long. A post may turn them away for longer. */
const BLIND_AFTER_MS = { failing: 10_000, busy: 60_000 };

export type ReadKind = 'pools' | 'virtuals' | 'nodes' | 'members' | 'statistics' | 'version' | 'tasks';

/** `subject` is the tenant or pool that is read. */
export interface Read {
  kind: ReadKind;
  subject?: string;
}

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
  /** The reads of one tenant or pool can keep failing while all others work, as when it is too large. */
  readonly #bySubject = new Map<ReadKind, Map<string, Failure>>();
  #reported = false;

  constructor(appliance: string, problems: ProblemBoard) {
    this.#appliance = appliance;
    this.#problems = problems;
  }

  /** Why the last read of this kind failed, if it did. */
  failure(kind: ReadKind): Readonly<Failure> | undefined {
    return this.#failures.get(kind);
  }

  /** Whether whoever waits for this read should do without it. */
  isBlind({ kind, subject = '' }: Read): boolean {
    const own = this.#subjects(kind).get(subject);
    if (own && own.at - own.since >= BLIND_AFTER_MS.failing) return true;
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
  async read<T>({ kind, subject = '' }: Read, call: () => Promise<T>, giveUp?: AbortSignal): Promise<T | undefined> {
    const askedAt = performance.now();
    const earlier = this.#failures.get(kind);
    if (
      earlier?.fault.kind === 'forbidden' &&
      askedAt < earlier.at + backoffMs(earlier.count, ...FORBIDDEN_RETRY_MS, 1)
    ) {
      return undefined;
    }
    const subjects = this.#subjects(kind);
    try {
      const value = await call();
      this.#failures.delete(kind);
      subjects.delete(subject);
      return value;
    } catch (fault) {
      if (!(fault instanceof ApplianceFault)) throw fault;
      if (giveUp?.aborted) return undefined;
      const after = (last: Failure | undefined, since = askedAt): Failure => {
        return { fault, since, at: performance.now(), count: (last?.count ?? 0) + Number(fault.kind !== 'busy') };
      };
      const [last, own] = [this.#failures.get(kind), subjects.get(subject)];
      // A failure of long ago says nothing of the time in between.
      this.#failures.set(kind, after(last, last && askedAt - last.at < BLIND_AFTER_MS.failing ? last.since : askedAt));
      if (fault.kind !== 'busy') subjects.set(subject, after(own, own?.since));
      return undefined;
    } finally {
      this.#report();
    }
  }

  /** Forgets the failures of subjects that are no longer read. */
  retain(kind: ReadKind, isRead: (subject: string) => boolean): void {
    const subjects = this.#subjects(kind);
    for (const subject of subjects.keys()) if (!isRead(subject)) subjects.delete(subject);
    this.#report();
  }

  /** The appliance as a whole is down, which is reported by itself. */
  reset(): void {
    for (const failures of [this.#failures, ...this.#bySubject.values()] as Map<string, Failure>[]) {
      for (const [key, { fault }] of failures) if (fault.kind !== 'forbidden') failures.delete(key);
    }
    this.#report();
  }

  #subjects(kind: ReadKind): Map<string, Failure> {
    const subjects = this.#bySubject.get(kind) ?? new Map<string, Failure>();
    this.#bySubject.set(kind, subjects);
    return subjects;
  }

  /**
   * Only the sweep's reads are made often enough to tell when they work again. The first cause stands until every tenant
   * whose read failed has been read.
   */
  #report(): void {
    const failing = [this.#subjects('pools'), this.#subjects('virtuals')].filter(({ size }) => size > 0);
    if (this.#reported) {
      this.#reported = failing.length > 0;
      if (!this.#reported) this.#problems.set(this, []);
      return;
    }
    const lasting = failing
      .flatMap((subjects) => [...subjects.values()])
      .find(({ fault, count }) => fault.kind === 'forbidden' || count > QUIET_FAILURES);
    if (!lasting) return;
    this.#reported = true;
    const message =
      `${lasting.fault.message}; syncing goes on, but edits by hand and monitors' verdicts are not seen; ` +
      'run "hubsync check"';
    this.#problems.set(this, [{ reason: 'DeviceUnreadable', appliance: this.#appliance, message }]);
  }
}
