// Whether one appliance takes direct updates at present. Whenever it does not, pod changes go by post.
import type { MemberWrite } from '../../core/direct/writes.ts';
import type { PlanInput } from '../../core/plan/plan.ts';
import { backoffMs } from '../../util/time.ts';
import type { ApplianceFault, MemberUpdates } from '../ports.ts';
import type { ProblemBoard } from '../problems.ts';

type Kind = MemberWrite['kind'];

/** After writes have failed, at first and at most. A restart can look like a refusal, and a role can be granted. */
const PAUSE_MS = [2000, 300_000] as const;
/** A failure now and then is a passing moment, and not worth a word. */
const QUIET_FAILURES = 2;
/** Once is no proof, since a device that is restarting may call anything missing. */
const UNSHOWN_WRITES = 2;
/** Nor is one catch-up that changes the device, since it also undoes whatever someone has changed by hand. */
const CHANGING_CATCH_UPS = 3;

export class DirectMode {
  /** Whether the agent was asked for direct updates. */
  readonly isWanted: boolean;
  /** How long a call usually takes. It starts from an assumption. */
  callMs = 20;
  /** When the device last turned a direct update away. */
  turnedAwayAt = -Infinity;
  readonly #appliance: string;
  readonly #problems: ProblemBoard;
  readonly #onClosed: () => void;
  /** Each counts how often in a row. A `fault` is the appliance's, and ends with a write of any kind. */
  readonly #failures = new Map<Kind | 'fault', number>();
  readonly #unshown = new Map<Kind, number>();
  readonly #changingCatchUps = new Map<string, number>();
  #hasCaughtUp = false;
  /** Undefined while a post of an earlier leader may still be running, which would undo a direct write. */
  #opensAt: number | undefined;
  #abandoned = false;

  constructor(appliance: string, wanted: MemberUpdates, problems: ProblemBoard, onClosed: () => void) {
    this.isWanted = wanted === 'direct';
    this.#appliance = appliance;
    this.#problems = problems;
    this.#onClosed = onClosed;
  }

  get isOn(): boolean {
    return this.isWanted && !this.#abandoned && performance.now() >= (this.#opensAt ?? Infinity);
  }

  get awaitsIdleAs3(): boolean {
    return this.isWanted && this.#opensAt === undefined;
  }

  stateOf(tenant: string): PlanInput['direct'] {
    if (!this.isWanted) return 'off';
    if ((this.#changingCatchUps.get(tenant) ?? 0) >= CHANGING_CATCH_UPS && !this.#abandoned) return 'rewritten';
    return this.isOn ? 'on' : 'paused';
  }

  termChanged(): void {
    this.#opensAt = undefined;
  }

  /** No post from before this term is running. */
  open(): void {
    this.#opensAt = 0;
  }

  forget(tenant: string): void {
    this.#changingCatchUps.delete(tenant);
  }

  succeeded(writes: MemberWrite[], callMs: number): void {
    this.callMs += (callMs - this.callMs) / 10;
    for (const key of ['fault' as const, ...writes.map(({ kind }) => kind)]) this.#failures.delete(key);
    const isWell = [...this.#failures.values()].every((count) => count <= QUIET_FAILURES);
    if (isWell && !this.#abandoned) this.#problems.set(this, []);
  }

  failed({ kind, message }: ApplianceFault): void {
    const count = increment(this.#failures, 'fault');
    this.#pause(count, kind === 'forbidden' || count > QUIET_FAILURES ? message : undefined);
  }

  /** The device would not make a write. That is usually for a reason of that one member's. */
  refused(kind: Kind, message: string): void {
    const count = increment(this.#failures, kind);
    if (count > QUIET_FAILURES) this.#pause(count, `direct updates keep failing, last since ${message}`);
  }

  readBack(kind: Kind, shown: boolean): void {
    if (shown) this.#unshown.delete(kind);
    else if (increment(this.#unshown, kind) >= UNSHOWN_WRITES) {
      this.#abandon('the device answers a change to a member with success, and then does not show it');
    }
  }

  /** One tenant may have a cause of its own, and then goes back to posts alone. */
  caughtUp(tenant: string, changed: boolean): void {
    this.#hasCaughtUp ||= !changed;
    if (changed) increment(this.#changingCatchUps, tenant);
    else this.forget(tenant);
    const rewritten = [...this.#changingCatchUps.values()].filter((count) => count >= CHANGING_CATCH_UPS);
    if (rewritten.length > 1 && !this.#hasCaughtUp) {
      this.#abandon('AS3 changes the device again after every direct update');
    }
  }

  #pause(failures: number, reason: string | undefined): void {
    if (!this.isOn) return;
    this.#opensAt = performance.now() + backoffMs(failures, ...PAUSE_MS);
    this.#close(reason && `${reason}, so members are changed by AS3 posts until a direct update works again`);
  }

  #abandon(reason: string): void {
    if (!this.isWanted || this.#abandoned) return;
    this.#abandoned = true;
    this.#close(`${reason}, so members are changed by AS3 posts until the agent restarts`);
  }

  #close(reason: string | undefined): void {
    const message = `${reason ?? ''}; run "hubsync check"`;
    if (reason) this.#problems.set(this, [{ reason: 'DirectUpdatesOff', appliance: this.#appliance, message }]);
    this.#onClosed();
  }
}

function increment<K>(counts: Map<K, number>, key: K): number {
  const count = (counts.get(key) ?? 0) + 1;
  counts.set(key, count);
  return count;
}
