// Turns what the engine reports into log lines and metrics.
import type { Logger } from 'pino';
import { memberName, type Member } from '../core/members.ts';
import type { Problem } from '../core/problem.ts';
import { idOf } from '../core/records.ts';
import type { PostReport, Reporter } from '../engine/ports.ts';
import type { Metrics } from './metrics.ts';

/** A post's line names this many members, and counts the rest. */
const NAMED_MEMBERS = 10;

export function createReporter(log: Logger, metrics: Metrics, onProblem: Reporter['problem']): Reporter {
  return {
    problem(problem: Problem, active: boolean): void {
      const { message, cause, ...where } = problem;
      const fields = { ...where, ...(cause && { [cause.kind.toLowerCase()]: idOf(cause) }) };
      if (active) log.warn(fields, message);
      else log.info({ ...fields, was: message }, 'problem cleared');
      onProblem(problem, active);
    },

    posted({ appliance, actions, outcome, detail, durationMs, latenciesMs }: PostReport): void {
      metrics.posts.inc({ appliance, outcome });
      metrics.tenantsPosted.inc({ appliance }, actions.length);
      metrics.postDuration.observe({ appliance }, durationMs / 1000);
      for (const ms of latenciesMs) metrics.latency.observe({ appliance }, ms / 1000);

      const counts = { added: 0, removed: 0, edited: 0 };
      const members: string[] = [];
      for (const { tenant, change } of actions) {
        const note = (kind: keyof typeof counts, sign: string, changed: Member[]): void => {
          counts[kind] += changed.length;
          const named = changed.slice(0, NAMED_MEMBERS - members.length);
          members.push(...named.map((member) => `${sign}/${tenant}/${member.pool} ${memberName(member)}`));
        };
        note('removed', '-', change.removed);
        note(
          'edited',
          '~',
          change.edited.map(({ to }) => to),
        );
        note('added', '+', change.added);
      }
      const named = (verb: string): string[] | undefined => {
        const tenants = actions.filter((action) => action.verb === verb).map(({ tenant }) => tenant);
        return tenants.length > 0 ? tenants : undefined;
      };
      const tenants = actions.map(({ tenant }) => tenant);
      const fields = { appliance, tenants, adopted: named('adopt'), deleted: named('delete'), ...counts, members };
      log[outcome === 'applied' ? 'info' : 'warn'](
        { ...fields, ms: Math.round(durationMs), outcome, detail },
        'posted',
      );
    },

    event(kind, relevant): void {
      metrics.events.inc({ kind });
      metrics.eventsFiltered.inc({ kind }, Number(!relevant));
    },

    rendered(tenant): void {
      metrics.tenantsRendered.inc();
      log.debug({ tenant }, 'rendered');
    },
  };
}
