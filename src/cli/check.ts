// `hubsync check`: tries what hubsync assumes of each appliance in a scratch tenant, and prints a verdict for each.
import type { As3 } from '../bigip/as3.ts';
import { messageOf } from '../util/text.ts';
import type { Bench, Trial } from './check-bench.ts';
import { ScratchTenant } from './check-tenant.ts';
import { closingTrials, TRIALS } from './check-trials.ts';
import { AGENT_DEFAULTS, readAccess } from './config.ts';
import { connectAppliances } from './connect.ts';
import type { Values } from './flag-table.ts';
import type { CHECK_FLAGS } from './flags.ts';
import { print } from './output.ts';
import { stopSignal } from './signals.ts';

const row = (verdict: string, name: string, time: string, text: string): string =>
  `  ${verdict.padEnd(8)}${name.padEnd(16)}${time.padStart(9)}  ${text}`;

export async function check(given: Values<typeof CHECK_FLAGS>): Promise<number> {
  const flags = { ...AGENT_DEFAULTS, ...given };
  const { balancers, close } = connectAppliances({ flags, ...readAccess(flags, process.env) });
  const stop = interruption();
  stop.addEventListener('abort', () => {
    print(['Interrupted. Cleaning up once the appliance has answered; interrupt again to skip that.'], process.stderr);
  });
  const failures: string[] = [];
  try {
    // In turn, since the units of a pair may copy each other's configuration.
    for (const as3 of balancers) {
      const failed = stop.aborted ? [] : await checkAppliance(as3, stop);
      if (failed.length > 0) failures.push(`${as3.name} fails: ${failed.join(', ')}.`);
    }
  } finally {
    await close();
  }
  if (stop.aborted) failures.push('The check was interrupted.');
  print(failures.length > 0 ? failures : ['Everything passed.']);
  return failures.length > 0 ? 1 : 0;
}

/** A closed terminal or pipe also ends the check, and must not cut its clean-up short. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  stopSignal().addEventListener('abort', abort);
  process.on('SIGHUP', abort);
  for (const stream of [process.stdout, process.stderr]) stream.on('error', abort);
  return controller.signal;
}

/** Returns the names of the trials that failed. */
async function checkAppliance(as3: As3, stop: AbortSignal): Promise<string[]> {
  const tenant = new ScratchTenant(as3);
  const bench: Bench = { as3, tenant, stop };
  const verdicts = new Map<string, boolean>();
  const attempt = async ({ name, needs, run, meaning }: Trial, isClosing: boolean): Promise<void> => {
    if (needs !== undefined && !verdicts.get(needs)) {
      print([row('skipped', name, '', `needs ${needs}`)]);
      return;
    }
    const startedAt = performance.now();
    const time = (): string => `${Math.round(performance.now() - startedAt)} ms`;
    try {
      const seen = await run(bench);
      verdicts.set(name, true);
      print([row('ok', name, time(), seen)]);
    } catch (error) {
      // A trial that was cut short says nothing about the appliance.
      if (stop.aborted && !isClosing) return;
      verdicts.set(name, false);
      print([row('FAILED', name, time(), messageOf(error)), row('', '', '', meaning)]);
    }
  };

  print([`${as3.name}, in the scratch tenant ${tenant.name}`]);
  for (const trial of TRIALS) if (!stop.aborted) await attempt(trial, false);
  for (const trial of tenant.posted ? closingTrials(tenant) : []) await attempt(trial, true);
  return [...verdicts].flatMap(([name, passed]) => (passed ? [] : [name]));
}
