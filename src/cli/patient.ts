// An appliance for a command that runs once and writes nothing: each request is repeated after a passing fault.
import { ApplianceFault, type DeviceReader, type LoadBalancer } from '../engine/ports.ts';
import { backoffMs, sleep } from '../util/time.ts';

const MAX_RETRIES = 3;
/** AS3 is busy for as long as a running agent's post takes. No other fault is retried for longer either. */
const PATIENCE_MS = 60_000;

export interface RetryOptions {
  /** Once it aborts, no further request is made. */
  stop?: AbortSignal | undefined;
  /** The request changes something, so it is repeated only if the appliance was too busy to begin. */
  writes?: boolean;
}

export async function retried<T>(request: () => Promise<T>, { stop, writes }: RetryOptions = {}): Promise<T> {
  const retries = writes ? 0 : MAX_RETRIES;
  const deadline = performance.now() + PATIENCE_MS;
  for (let failures = 1; ; failures++) {
    stop?.throwIfAborted();
    try {
      return await request();
    } catch (error) {
      const passing = error instanceof ApplianceFault && error.kind !== 'login' && error.kind !== 'forbidden';
      if (!passing || performance.now() > deadline || (error.kind !== 'busy' && failures > retries)) throw error;
      await sleep(backoffMs(failures, 250, 2000), stop);
    }
  }
}

/** Every method is wrapped, so it must be given no post but a dry run. */
export function patient<T extends LoadBalancer | DeviceReader>(balancer: T): T {
  return new Proxy(balancer, {
    get(target, key): unknown {
      const value: unknown = Reflect.get(target, key);
      if (key === 'device' || key === 'network') return patient(value as DeviceReader);
      if (typeof value !== 'function') return value;
      return (...args: unknown[]) => retried(() => value.apply(target, args) as Promise<unknown>);
    },
  });
}
