// Whether one appliance takes direct updates at present. Whenever it does not, pod changes go by post.
import type { MemberWrite } from '../../core/direct/writes.ts';
import type { PlanInput } from '../../core/plan/plan.ts';
import { backoffMs } from '../../util/time.ts';
import type { ApplianceFault, MemberUpdates } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';

/** That the device shows a write of this kind, or that a catch-up changes nothing. */
type Assumption = MemberWrite['kind'] | 'catchUp';

/** After a write has failed, at first and at most. A restart can look like a refusal, and a role can be granted. */
const PAUSE_MS = [2000, 300_000] as const;
/** A failure now and then is a passing moment, and not worth a word. */
const QUIET_FAILURES = 2;

/**
 * How many times in a row the device must contradict an assumption. Once is not enough: a device that is restarting may
 * call anything missing, and a catch-up also undoes whatever someone has changed by hand.
 */
const PROOF: Record<Assumption, number> = { add: 2, change: 2, remove: 2, catchUp: 3 };

export class DirectMode {
  /** Whether the agent was asked for direct updates. */
  readonly isWanted: boolean;
  readonly #appliance: string;
  readonly #problems: ProblemBoard;
  readonly #onClosed: () => void;
  readonly #contradictions: Record<Assumption, number> = { add: 0, change: 0, remove: 0, catchUp: 0 };
  /** Undefined while a post of an earlier leader may still be running, which would undo a direct write. */
  #opensAt: number | undefined;
  #failures = 0;
  #abandoned = false;

  constructor(appliance: string, wanted: MemberUpdates, problems: ProblemBoard, onClosed: () => void) {
    this.isWanted = wanted === 'direct';
    this.#appliance = appliance;
    this.#problems = problems;
    this.#onClosed = onClosed;
  }

  get state(): PlanInput['direct'] {
    if (!this.isWanted) return 'off';
    return !this.#abandoned && performance.now() >= (this.#opensAt ?? Infinity) ? 'on' : 'paused';
  }

  get awaitsIdleAs3(): boolean {
    return this.isWanted && this.#opensAt === undefined;
  }

  termChanged(): void {
    this.#opensAt = undefined;
  }

  /** No post from before this term is running. */
  open(): void {
    this.#opensAt = 0;
  }

  succeeded(): void {
    this.#failures = 0;
    if (!this.#abandoned) this.#problems.set(this, []);
  }

  failed({ kind, message }: ApplianceFault): void {
    if (this.state !== 'on') return;
    this.#opensAt = performance.now() + backoffMs(++this.#failures, ...PAUSE_MS);
    if (kind === 'forbidden' || this.#failures > QUIET_FAILURES) {
      this.#report(`${message}, so members are changed by AS3 posts until a direct update works again`);
    }
    this.#onClosed();
  }

  confirmed(assumption: Assumption): void {
    this.#contradictions[assumption] = 0;
  }

  contradicted(assumption: Assumption, how: string): void {
    if (!this.isWanted || this.#abandoned || ++this.#contradictions[assumption] < PROOF[assumption]) return;
    this.#abandoned = true;
    this.#report(`${how}, so members are changed by AS3 posts until the agent restarts`);
    this.#onClosed();
  }

  #report(what: string): void {
    const message = `${what}; run "hubsync check"`;
    this.#problems.set(this, [{ reason: 'DirectUpdatesOff', appliance: this.#appliance, message }]);
  }
}
