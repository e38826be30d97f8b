// An action that waits to be posted, and which of them can share one request.
import { canonical } from '../digest.ts';
import type { Action } from '../plan/plan.ts';

/** With whom an action may be posted. `alone` gives it a request of its own, though it is in no trouble. */
export type Isolation =
  /** Healthy work: in the shared batch. */
  | { kind: 'healthy'; alone?: boolean }
  /** Was in a request that went wrong, or has just had an obstacle removed: only with the others of its group. */
  | { kind: 'suspect'; group: string; alone?: boolean }
  /** Has failed alone, gone unanswered or proved slow: alone, and within the budget of `quarantine.ts`. */
  | { kind: 'quarantined'; failures: number };

export interface Queued {
  action: Action;
  /** When the oldest change that it carries was seen. */
  since: number;
  isolation: Isolation;
  /** The end of its back-off. */
  notBefore: number;
  /** How long the appliance last took for this tenant, if this process has seen it. */
  costMs: number | undefined;
  lockKey: string | undefined;
}

/** Both keep a request, and the time to build it, far below the appliance's limits. */
const MAX_TENANTS = 100;
const MAX_MEMBER_CHANGES = 20_000;

/** Tenants can share a request only if this is the same for them. */
export function envelopeOf({ template }: Pick<Action, 'template'>): string {
  const { syncToGroup = '', constants = null } = template?.settings ?? {};
  return `${syncToGroup} ${canonical(constants)}`;
}

/** Actions with the same company may be posted together. */
function companyOf({ action, isolation }: Queued): string {
  if (isolation.kind === 'quarantined' || isolation.alone) return `alone ${action.tenant}`;
  return `${isolation.kind === 'suspect' ? `group ${isolation.group}` : 'shared'} ${envelopeOf(action)}`;
}

export interface Capacity {
  /** How long the appliance may spend on the tenants of one request. */
  budgetMs: number;
  /** The estimate for a tenant that has not been measured. */
  usualMs: number;
  maxTenants?: number;
}

/** One request, while it is being filled. */
export class Batch {
  readonly members = new Set<Queued>();
  readonly #capacity: Capacity;
  /** The nodes that the request introduces, and whether each is shared. */
  readonly #introduced = new Map<string | undefined, boolean>();
  #company: string | undefined;
  #costMs = 0;
  #memberChanges = 0;

  constructor(capacity: Capacity) {
    this.#capacity = capacity;
  }

  get isFull(): boolean {
    const { maxTenants = MAX_TENANTS } = this.#capacity;
    const full = this.members.size >= maxTenants || this.#memberChanges > MAX_MEMBER_CHANGES;
    return full || (this.members.size > 0 && !this.#hasTimeFor(this.#capacity.usualMs));
  }

  /** Returns whether it was taken. The first always is. */
  add(queued: Queued): boolean {
    const { added } = queued.action.change;
    const [company, costMs] = [companyOf(queued), queued.costMs ?? this.#capacity.usualMs];
    // Two tenants that introduce one node pass validation, and then the second fails halfway.
    const clashes = added.some(
      ({ node, shared }) => this.#introduced.has(node) && !(shared && this.#introduced.get(node)),
    );
    if (this.members.size > 0 && (clashes || company !== this.#company || !this.#hasTimeFor(costMs))) return false;
    for (const { node, shared } of added) if (node) this.#introduced.set(node, shared);
    this.#company = company;
    this.#costMs += costMs;
    this.#memberChanges += added.length;
    this.members.add(queued);
    return true;
  }

  /** Rounds to the nearest tenant, so that a millisecond of noise does not cost the request a place. */
  #hasTimeFor(costMs: number): boolean {
    return this.#costMs + costMs / 2 <= this.#capacity.budgetMs;
  }
}
