// Takes the appliance's answer to a batch into the lane: what is confirmed, what is refused, and who is to blame.
import type { Queued } from '../core/batch.ts';
import type { Action } from '../core/plan.ts';
import type { Lane } from './lane.ts';
import type { PostReport, PostResult, TenantResult } from './ports.ts';

/** How long an address that AS3 refused stays out before it is tried again. */
const NODE_RETRY_MS = 30_000;

export interface Recorded extends Pick<PostReport, 'outcome' | 'detail' | 'latenciesMs'> {
  /** The stored copy is not what it was thought to be. */
  reread: boolean;
}

export class Outcomes {
  readonly #lane: Lane;
  readonly #appliance: string;
  #lastGroup = 0;

  constructor(lane: Lane, appliance: string) {
    this.#lane = lane;
    this.#appliance = appliance;
  }

  record(batch: Queued[], result: PostResult): Recorded {
    if (result.kind === 'unsaved') return { outcome: 'partial', detail: result.message, latenciesMs: [], reread: true };
    if (result.kind === 'refused') {
      const reread = this.#refused(batch, result);
      return { outcome: 'rejected', detail: result.message, latenciesMs: [], reread };
    }
    const latenciesMs: number[] = [];
    const failed: string[] = [];
    for (const { action, since } of batch) {
      const outcome = result.tenants.get(action.tenant) ?? {
        kind: 'failed',
        message: 'the reply has no result for it',
      };
      this.#take(action, outcome);
      if (outcome.kind === 'applied') latenciesMs.push(performance.now() - since);
      else failed.push(`${action.tenant} ${outcome.kind}`);
    }
    const outcome = failed.length === 0 ? 'applied' : latenciesMs.length > 0 ? 'partial' : 'rejected';
    return { outcome, detail: failed.join(', ') || undefined, latenciesMs, reread: failed.length > 0 };
  }

  #take(action: Action, result: TenantResult): void {
    const lane = this.#lane;
    const { tenant, next } = action;
    if (result.kind === 'outdated') lane.inventory.refuseKey(tenant);
    else if (result.kind === 'failed') {
      // AS3 rolls a failed tenant back as best it can.
      lane.inventory.doubted.add(tenant);
      this.#reject(action, result.message);
    } else {
      lane.inventory.doubted.delete(tenant);
      lane.inventory.set(tenant, next && { ...next, digest: next.marker.digest, lockKey: result.lockKey });
      lane.memory(tenant)?.applied(action);
      if (!next) lane.deletions.deleted(tenant);
      if (tenant !== 'Common' || !action.edit) return;
      // What other tenants were refused for may have just appeared.
      for (const memory of lane.memories()) if (memory.retryNow()) lane.touch(memory.tenant);
    }
  }

  /** AS3 refuses a whole request for one tenant. Narrows down which; returns whether to read the appliance again. */
  #refused(batch: Queued[], { message, suspect, node }: Extract<PostResult, { kind: 'refused' }>): boolean {
    const { inventory } = this.#lane;
    const actions = batch.map(({ action }) => action);
    const adds = ({ change }: Action): boolean => change.added.some((member) => member.node === node);
    if (node !== undefined && actions.some(adds) && inventory.refuseNode(node)) {
      setTimeout(() => inventory.forgiveNode(node), NODE_RETRY_MS).unref();
      return true;
    }
    const [only] = actions;
    if (only && actions.length === 1) {
      this.#reject(only, message);
      return false;
    }
    // The tenant that the reply names, else the edits (member changes are rarely at fault), else one half.
    const splits = [
      actions.filter(({ tenant }) => tenant === suspect),
      actions.filter(({ edit }) => edit),
      actions.slice(0, actions.length / 2),
    ];
    const suspects = new Set(splits.find(({ length }) => length > 0 && length < actions.length));
    const [theirs, others] = [++this.#lastGroup, ++this.#lastGroup];
    for (const action of actions) this.#lane.memory(action.tenant)?.isolate(suspects.has(action) ? theirs : others);
    return false;
  }

  #reject(action: Action, text: string): void {
    const memory = this.#lane.memory(action.tenant);
    const message = `the appliance says: ${text}; correct the template, or create what it refers to`;
    const where = { configMap: memory?.source, tenant: action.tenant, appliance: this.#appliance };
    memory?.rejected(action, { reason: 'Rejected', ...where, message });
  }
}
