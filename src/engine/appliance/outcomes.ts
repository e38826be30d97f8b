// Takes the appliance's answer to a batch into the lane: what is confirmed, what is refused, and who is to blame.
import type { Queued } from '../../core/batch/batch.ts';
import type { Action } from '../../core/plan/plan.ts';
import type { Reconciler } from './reconciler.ts';
import type { PostReport, PostResult, TenantResult } from '../ports.ts';

/** How long an address that AS3 refused stays out before it is tried again. */
const NODE_RETRY_MS = 30_000;

/** Posts in a row without a result, the last of them alone. */
const SILENCES_TO_BLAME = 4;

export interface Recorded extends Pick<PostReport, 'outcome' | 'detail' | 'latenciesMs'> {
  /** The stored copy is not what it was thought to be. */
  reread: boolean;
}

export class Outcomes {
  readonly #lane: Reconciler;
  readonly #appliance: string;
  #lastGroup = 0;
  #answers = 0;

  constructor(lane: Reconciler, appliance: string) {
    this.#lane = lane;
    this.#appliance = appliance;
  }

  /**
   * A post ended without a result. If that keeps happening, one tenant may be crashing AS3 or timing it out, and must
   * not hold up the rest. Returns whether the fault has been pinned on one.
   */
  recordSilence(batch: Queued[], cause: string, durationMs: number): boolean {
    const counts = batch.map(({ action: { tenant } }) => {
      this.#lane.inventory.outcomeUnknown.add(tenant);
      const memory = this.#lane.memory(tenant);
      if (!memory) return 0;
      if (memory.silences === 0) memory.answersBeforeSilence = this.#answers;
      return ++memory.silences;
    });
    if (this.#failedWithCommon(batch, cause, undefined, durationMs)) return true;
    const [only, other] = batch;
    const most = Math.max(...counts);
    if (other && most > 1) this.#split(batch);
    if (!only || other) return false;
    // The count starts again whenever the template before a silent edit is posted in its place.
    const again = most === 1 && only.group < 0 && only.action.edit;
    if (most < SILENCES_TO_BLAME && !again) return false;
    // Unless other posts have been answered meanwhile, this may be an outage, and its end should be noticed soon.
    const itsFault = again || this.#lane.memory(only.action.tenant)?.answersBeforeSilence !== this.#answers;
    this.#reject(
      only.action,
      `its posts keep ending without a result (${cause}); see the appliance's restnoded log, or split the tenant`,
      itsFault ? durationMs : 0,
    );
    return true;
  }

  record(batch: Queued[], result: PostResult): Recorded {
    this.#answers++;
    for (const { action } of batch) {
      const memory = this.#lane.memory(action.tenant);
      if (!memory) continue;
      memory.silences = 0;
      if (action.edit && result.kind === 'results') {
        memory.failedOnDevice = result.tenants.get(action.tenant)?.kind === 'failed';
      }
    }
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
    const { tenant } = action;
    if (result.kind === 'lockKeyRefused') lane.inventory.refuseKey(tenant);
    else if (result.kind === 'failed') {
      // AS3 rolls a failed tenant back as best it can. What a new one leaves behind is found like any other partition.
      if (lane.inventory.get(tenant)) lane.inventory.outcomeUnknown.add(tenant);
      this.#reject(action, quoting(result.message));
    } else {
      lane.confirm(action, result.lockKey);
      if (tenant !== 'Common' || !action.edit) return;
      // What other tenants were refused for may have just appeared.
      for (const memory of lane.memories()) if (memory.retryNow()) lane.touch(memory.tenant);
    }
  }

  /** AS3 refuses a whole request for one tenant. Narrows down which; returns whether to read the appliance again. */
  #refused(batch: Queued[], { message, suspect, node }: Extract<PostResult, { kind: 'refused' }>): boolean {
    const { inventory } = this.#lane;
    const actions = batch.map(({ action }) => action);
    // AS3 compares, and names, an address as it is written: without the tenant's route domain.
    const named = actions
      .flatMap(({ change }) => change.added)
      .flatMap((member) => (member.node === node || member.item === node ? (member.node ?? []) : []));
    const refused = node === undefined ? [] : [...new Set(named)].filter((each) => inventory.refuseNode(each));
    for (const each of refused) setTimeout(() => inventory.forgiveNode(each), NODE_RETRY_MS).unref();
    if (refused.length > 0) return true;
    if (this.#failedWithCommon(batch, message, suspect)) return false;
    const [only] = actions;
    if (only && actions.length === 1) {
      this.#reject(only, quoting(message));
      return false;
    }
    this.#split(batch, suspect);
    return false;
  }

  /** Such a batch is not split, as its parts have failed alone. It waits, and then goes without the tenant named. */
  #failedWithCommon(batch: Queued[], text: string, suspect: string | undefined, durationMs = 0): boolean {
    const [common, ...others] = batch;
    if (common?.action.tenant !== 'Common' || !common.action.edit || others.length === 0) return false;
    this.#reject(common.action, quoting(text), durationMs);
    const spoiler = others.find(({ action }) => action.tenant === suspect)?.action;
    const memory = spoiler && this.#lane.memory(spoiler.tenant);
    if (memory) memory.spoilsCommon = spoiler.template?.digest;
    return true;
  }

  /** Sets apart the tenant that the reply names, else the edits (member changes are rarely at fault), else one half. */
  #split(batch: Queued[], suspect?: string): void {
    const actions = batch.map(({ action }) => action);
    const named = actions.filter(({ tenant }) => tenant === suspect);
    const rest = actions.filter((action) => !named.includes(action));
    const edits = rest.filter(({ edit }) => edit);
    // A name may be wrong every time, so from the second round on the rest is divided as well.
    const trusted = named.length > 0 && batch[0]?.group === 0;
    const some = new Set(
      trusted ? [] : edits.length > 0 && edits.length < rest.length ? edits : rest.slice(0, rest.length / 2),
    );
    for (const part of [named, [...some], rest.filter((action) => !some.has(action))]) {
      const group = ++this.#lastGroup;
      for (const { tenant } of part) this.#lane.memory(tenant)?.isolate(group);
    }
  }

  #reject(action: Action, message: string, durationMs = 0): void {
    const memory = this.#lane.memory(action.tenant);
    const where = { configMap: memory?.source, tenant: action.tenant, appliance: this.#appliance };
    memory?.rejected(action, { reason: 'Rejected', ...where, message }, durationMs);
  }
}

function quoting(text: string): string {
  return `the appliance says: ${text}; correct the template, or create what it refers to`;
}
