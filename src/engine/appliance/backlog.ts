// The actions that wait for one appliance, each with what the scheduler needs to know of its tenant.
import type { Queued } from '../../core/batch/batch.ts';
import { waitsForCommon } from '../../core/batch/common-order.ts';
import { isolationOf } from '../../core/batch/isolation.ts';
import { COMMON } from '../../core/common.ts';
import { oneForEachNode } from '../../core/members.ts';
import { versionOf } from '../../core/plan/marker.ts';
import { subjectOf, type Action } from '../../core/plan/plan.ts';
import { rejectionOf } from '../../core/plan/tenant-state.ts';
import type { Knowledge } from './knowledge.ts';
import type { Reconciler } from './reconciler.ts';

export function backlogOf(reconciler: Reconciler): Queued[] {
  const { knowledge } = reconciler;
  const ready = reconciler.ready();
  const [common, commonExists] = [reconciler.get(COMMON)?.plan, knowledge.observed.get(COMMON) !== undefined];
  return ready.flatMap(({ plan: { action, interim }, since }) => {
    const main = action && !waitsForCommon(action, common, commonExists) ? [describe(action, since, knowledge)] : [];
    const mayWait = main.every(({ isolation }) => isolation.kind === 'quarantined');
    const meanwhile = interim && mayWait ? describe(interim, since, knowledge) : undefined;
    if (meanwhile?.isolation.kind === 'healthy') return [...main, meanwhile];
    // A tenant in quarantine has few turns. An edit that keeps being refused must not take them all from its members.
    return meanwhile && action && wasJustRefused(action, knowledge) ? [meanwhile] : main;
  });
}

function wasJustRefused(action: Action, { states }: Knowledge): boolean {
  const state = states.get(action.tenant);
  return state.sent?.action.changesTemplate === true && rejectionOf(state, subjectOf(action)) !== undefined;
}

function describe(action: Action, since: number, { states, observed, nodes, costs }: Knowledge): Queued {
  const [state, stored] = [states.get(action.tenant), observed.get(action.tenant)];
  const lacksObject = action.next !== undefined && states.missingObjectOf(action.template) !== undefined;
  const isolation = isolationOf(state, action, {
    slow: costs.isSlow(state.costMs),
    likelyRefused: lacksObject || oneForEachNode(action.change.added).some((member) => nodes.wasRefused(member)),
    awaited: states.isAwaited(action, stored),
  });
  // If a fresh read shows the tenant unchanged since its lock key was refused, nobody else has written it. AS3 then
  // hands out keys that it does not accept, so the tenant is posted without one.
  const keyIsUseless = state.lockKeyRefused && state.lockKeyRefused.version === versionOf(stored);
  const { notBefore, costMs } = state;
  return { action, since, isolation, notBefore, costMs, lockKey: keyIsUseless ? undefined : stored?.lockKey };
}
