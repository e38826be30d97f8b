// An earlier leader's last post may still be running, and may change the appliance after the new leader has read it.
// Direct updates, the readiness gate and the status `synced` therefore wait for a read from after that post's end.
import { LONGEST_POST_MS } from '../../core/batch/costs.ts';
import type { LoadBalancer } from '../ports.ts';
import type { ReadAccess } from './read-access.ts';
import type { Reconciler } from './reconciler.ts';

const ASK_AGAIN_MS = 5000;

export class Predecessor {
  readonly #balancer: LoadBalancer;
  readonly #access: ReadAccess;
  readonly #reconciler: Reconciler;
  /** When this process became the leader. Undefined once the earlier post is taken to have ended. */
  #since: number | undefined;

  constructor(balancer: LoadBalancer, access: ReadAccess, reconciler: Reconciler) {
    this.#balancer = balancer;
    this.#access = access;
    this.#reconciler = reconciler;
  }

  get isPosting(): boolean {
    return this.#since !== undefined;
  }

  /**
   * Whether anything still waits for the earlier post. Direct updates have no time limit, and wait until AS3 is idle.
   */
  get isAwaited(): boolean {
    return this.isPosting || this.#reconciler.knowledge.direct.awaitsIdleAs3;
  }

  /** When to ask AS3 for its tasks, and read the stored copy, again. */
  get dueAt(): number {
    return this.isPosting ? performance.now() + ASK_AGAIN_MS : Infinity;
  }

  /**
   * Asks whether AS3 is idle. Call this before a leader reads the stored copy, and call the function that it returns
   * after that read. `hasApplied` says that AS3 has applied a post of ours, and so has ended any earlier one.
   */
  async ask({ newTerm, hasApplied }: { newTerm: boolean; hasApplied: boolean }): Promise<() => Promise<void>> {
    if (newTerm) {
      this.#since = performance.now();
      // The task list is not read between terms, so a failure from an earlier one would seem to have lasted until now.
      this.#access.retain('tasks', () => false);
    }
    if (!this.isAwaited) return () => Promise.resolve();
    const isIdle =
      (hasApplied && !newTerm) || (await this.#access.read({ kind: 'tasks' }, () => this.#balancer.isIdle()));
    // One failed read of the task list is no sign that AS3 is idle.
    const mayBePosting = isIdle === undefined ? !this.#access.isBlind({ kind: 'tasks' }) : !isIdle;
    return async () => {
      if (isIdle) this.#reconciler.knowledge.direct.open();
      if (mayBePosting && performance.now() < (this.#since ?? -Infinity) + LONGEST_POST_MS) return;
      // The plans must first take in what the read has found.
      await this.#reconciler.flush();
      this.#since = undefined;
    };
  }
}
