// Keeps the reports on `cis.f5.com/disableMembers` up to date, for each ConfigMap that has the annotation.
import type { MemberOptions } from '../core/resolve/targets.ts';
import { checkDisabled } from '../core/template/disabled-members.ts';
import type { Source } from '../core/template/read/source.ts';
import type { Listers } from './informers/listers.ts';
import type { Subscriber } from './informers/topic-index.ts';
import type { ProblemBoard } from './problems.ts';

/** A check reads every pod of the ConfigMap's pools, so under churn it runs no more often than this. */
const CHECK_DELAY_MS = 500;

interface Checked extends Subscriber {
  source: Source | undefined;
  real: ReadonlySet<string>;
}

export class DisabledMembers {
  readonly #listers: Listers;
  readonly #problems: ProblemBoard;
  readonly #memberType: MemberOptions['memberType'];
  readonly #byConfigMap = new Map<string, Checked>();
  readonly #dirty = new Set<string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(listers: Listers, problems: ProblemBoard, { memberType }: MemberOptions) {
    this.#listers = listers;
    this.#problems = problems;
    this.#memberType = memberType;
  }

  configMapChanged(id: string, next: Source | undefined): void {
    const source = next?.configMap.disableMembers ? next : undefined;
    const known = this.#byConfigMap.get(id);
    if (known) known.source = source;
    else if (source) this.#byConfigMap.set(id, { source, real: new Set(), tenant: '', notify: () => this.#mark(id) });
    else return;
    this.#mark(id);
  }

  /** Runs the checks that are waiting. */
  flush(): void {
    this.stop();
    const ids = [...this.#dirty];
    this.#dirty.clear();
    for (const id of ids) this.#check(id);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #mark(id: string): void {
    this.#dirty.add(id);
    this.#timer ??= setTimeout(() => this.flush(), CHECK_DELAY_MS).unref();
  }

  #check(id: string): void {
    const checked = this.#byConfigMap.get(id);
    if (!checked) return;
    const { source, real } = checked;
    const { value, freshness } = this.#listers.track(checked, (observe) =>
      observe((view) => source && checkDisabled(source, { view, memberType: this.#memberType, real })),
    ).value;
    if (freshness !== 'fresh') return;
    this.#problems.set(checked, value?.problems ?? []);
    if (value) checked.real = value.real;
    else this.#byConfigMap.delete(id);
  }
}
