// Logs how far the first sync has come, until it is done.
import type { Logger } from 'pino';
import type { Status } from '../engine/ports.ts';
import { sleep } from '../util/time.ts';

const FIRST_LOOK_MS = 1000;
const INTERVAL_MS = 5000;

export async function logFirstSync(log: Logger, getStatus: () => Status, signal: AbortSignal): Promise<void> {
  for (let waitMs = FIRST_LOOK_MS; ; waitMs = INTERVAL_MS) {
    await sleep(waitMs, signal);
    if (signal.aborted) return;
    const { leader, missing, watches, appliances } = getStatus();
    const counts = Object.values(watches);
    const sum = (state: 'syncing' | 'synced'): number => counts.reduce((total, count) => total + count[state], 0);
    const tenants = appliances.flatMap((appliance) => appliance.tenants);
    const pending = leader ? tenants.filter(({ state }) => state === 'pending').length : 0;
    const fields = { watchesSynced: sum('synced'), tenants: appliances[0]?.tenants.length };
    if (missing.length + pending + sum('syncing') === 0) {
      log.info(fields, 'first sync complete');
      return;
    }
    // While something is failing there is no progress to tell, and its problem has been logged.
    if (sum('syncing') > 0 || (pending > 0 && appliances.every(({ up }) => up))) {
      log.info({ ...fields, watchesSyncing: sum('syncing'), tenantsPending: pending }, 'first sync in progress');
    }
  }
}
