// The problems that hold right now. Each is reported once when it appears and once when it clears.
import type { Problem } from '../core/problem.ts';
import type { Reporter } from './ports.ts';

function keyOf({ reason, message, configMap, tenant, pool, appliance, cluster, cause }: Problem): string {
  return [reason, configMap, tenant, pool, appliance, cluster, cause?.uid, message].join('\n');
}

export class ProblemBoard {
  readonly #reporter: Reporter;
  readonly #byOwner = new Map<unknown, Set<string>>();
  readonly #active = new Map<string, { problem: Problem; owners: number }>();

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
  }

  all(): Problem[] {
    return [...this.#active.values()].map(({ problem }) => problem);
  }

  /** Replaces the problems that `owner` sees. Several owners may see the same one. */
  set(owner: unknown, problems: (Problem | undefined)[]): void {
    const before = this.#byOwner.get(owner);
    const after = new Map(problems.flatMap((problem) => (problem ? [[keyOf(problem), problem] as const] : [])));
    if (after.size > 0) this.#byOwner.set(owner, new Set(after.keys()));
    else this.#byOwner.delete(owner);

    for (const key of before ?? []) {
      const entry = this.#active.get(key);
      if (!entry || after.has(key) || --entry.owners > 0) continue;
      this.#active.delete(key);
      this.#reporter.problem(entry.problem, false);
    }
    for (const [key, problem] of after) {
      if (before?.has(key)) continue;
      const entry = this.#active.get(key) ?? { problem, owners: 0 };
      this.#active.set(key, entry);
      if (entry.owners++ === 0) this.#reporter.problem(problem, true);
    }
  }
}
