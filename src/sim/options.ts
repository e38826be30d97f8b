// The simulated appliance's settings, and the waiting that its costs turn into.

export interface ApplianceOptions {
  username: string;
  password: string;
  /** The installed AS3 version. */
  version: string;
  /** Spent under the lock by every write to `/declare`. Reads of it are free. */
  requestMs: number;
  /** Spent on every posted tenant, changed or not. */
  tenantMs: number;
  saveMs: number;
  /** Spent on every plain iControl REST call. Such calls do not wait for each other. */
  restMs: number;
  /** When plain calls get 503: never, while a tenant's script or a save runs, or also throughout every post. */
  restBusy: 'never' | 'script' | 'post';
  /** How long a new member of a monitored pool is `checking`. */
  monitorMs: number;
  /** How long AS3 waits for a script, under the fault `script-late`. */
  scriptLimitMs: number;
  /** How long a synchronous write may run before it is answered with 202. */
  syncLimitMs: number;
  tokenTimeoutS: number;
  /** How long a new token is refused, as on TMOS releases with F5's bug 1108181. */
  tokenDelayMs: number;
  /** How many entries each log keeps. */
  logLimit: number;
}

const DEFAULTS: ApplianceOptions = {
  username: 'admin',
  password: 'admin',
  version: '3.56.0',
  requestMs: 0,
  tenantMs: 0,
  saveMs: 0,
  restMs: 0,
  restBusy: 'script',
  monitorMs: 0,
  scriptLimitMs: 30_000,
  syncLimitMs: 45_000,
  tokenTimeoutS: 1200,
  tokenDelayMs: 0,
  logLimit: 5000,
};

export function withDefaults(options: Partial<ApplianceOptions>): ApplianceOptions {
  const given = Object.entries<unknown>(options).filter(([, value]) => value !== undefined);
  return { ...DEFAULTS, ...Object.fromEntries(given) };
}

/** Uses the global timer so that fake timers drive it, and none for a cost of 0. */
export async function spend(costMs: number): Promise<void> {
  if (costMs > 0) await new Promise((resolve) => setTimeout(resolve, costMs));
}

export function appendCapped<T>(log: T[], entry: T, limit: number): void {
  log.push(entry);
  if (log.length > limit) log.splice(0, log.length - limit);
}
