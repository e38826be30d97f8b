// How this process stands with one appliance: whether it has read it, may write to it, and gets answers from it.
import type { Problem } from '../../core/problem.ts';
import type { Leadership } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';

/** `term` is the leadership term in which the stored copy was last read. Posts leave only while that term lasts. */
export type Phase =
  | { kind: 'unread'; term?: undefined }
  | { kind: 'standby'; term?: undefined }
  | { kind: 'leading'; term: number }
  | { kind: 'down'; term: number | undefined; problem: Problem };

export interface ContactContext {
  leadership: Leadership;
  problems: ProblemBoard;
}

export class Contact {
  readonly #appliance: string;
  readonly #context: ContactContext;
  readonly #onEnter: (phase: Phase, before: Phase) => void;
  #phase: Phase = { kind: 'unread' };
  /** Since when the appliance has owed an answer, and to what. A read that works does not end the silence of a post. */
  #silence: { since: number; endsWith: 'read' | 'post' } | undefined;

  /** `onEnter` is also called when a phase is only confirmed. */
  constructor(appliance: string, context: ContactContext, onEnter: (phase: Phase, before: Phase) => void) {
    this.#appliance = appliance;
    this.#context = context;
    this.#onEnter = onEnter;
  }

  get phase(): Phase {
    return this.#phase;
  }

  get silentSince(): number | undefined {
    return this.#silence?.since;
  }

  /** The present term, if this process leads and has read the appliance in it. */
  term(): number | undefined {
    return this.#phase.term === this.#context.leadership.term() ? this.#phase.term : undefined;
  }

  /** Counts the appliance as silent until `read` succeeds. */
  async whileReading<T>(read: () => Promise<T>): Promise<T> {
    const earlier = this.#silence;
    this.#silence = { since: earlier?.since ?? performance.now(), endsWith: 'read' };
    const result = await read();
    this.#silence = earlier?.endsWith === 'post' ? earlier : undefined;
    return result;
  }

  /** Counts the appliance as silent until `answered`. */
  posting(): void {
    this.#silence ??= { since: performance.now(), endsWith: 'post' };
  }

  answered(): void {
    this.#silence = undefined;
  }

  /** An appliance that reads may still refuse posts, so one that is down stays so until `up`. */
  readIn(term: number | undefined): void {
    this.#enter(this.#phase.kind === 'down' ? { ...this.#phase, term } : phaseIn(term));
  }

  up(): void {
    this.#enter(phaseIn(this.#phase.term));
  }

  down(reason: Problem['reason'], message: string): void {
    this.#enter({ kind: 'down', term: this.#phase.term, problem: { reason, appliance: this.#appliance, message } });
  }

  #enter(phase: Phase): void {
    const before = this.#phase;
    if (phase.kind === 'down' || before.kind === 'down') {
      this.#context.problems.set(this, phase.kind === 'down' ? [phase.problem] : []);
    }
    this.#phase = phase;
    this.#onEnter(phase, before);
  }
}

function phaseIn(term: number | undefined): Phase {
  return term === undefined ? { kind: 'standby' } : { kind: 'leading', term };
}
