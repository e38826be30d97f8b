// Figures that most shapes report. A figure is `[measure, value, unit]`.
import { cpuMs, peakMiB } from '../proc.ts';
import { median, sample } from '../sampling.ts';

const CHANGES = { count: 9, withinMs: 8000, pauseMs: 100 };

/** A figure that describes the run, and whose growth is not judged. */
export const remark = (measure, value, unit = '') => [measure, value, unit, false];

export const peakMemory = (run) => ['peak memory', peakMiB(run.pid), 'MiB'];

/** `change` makes one change, and resolves to the time that it took. */
export async function typicalChange(run, measure, change) {
  await run.settle();
  return [`${measure}, p50`, median(await sample(CHANGES, change)), 'ms'];
}

export async function cpuDuring(run, work) {
  const before = cpuMs(run.pid);
  await work();
  await run.settle();
  return cpuMs(run.pid) - before;
}
