// A steady stream of pod changes over all tenants.
import { withRun } from '../run.ts';
import { churn, median, percentile } from '../sampling.ts';
import { cpuDuring, peakMemory, remark } from './figures.ts';

const SECONDS = { 20: 15, 200: 60 };

export const CHURN = {
  name: 'churn',
  about: 'pod changes at 2,000 pools, the higher rate for a minute',
  sizes: [20, 200],
  unit: 'changes a second',
  pools: () => 2000,
  measure: (bench, fleet, perSecond) =>
    withRun(bench, fleet, {}, async (run) => {
      const seconds = SECONDS[perSecond];
      await run.filled();
      await run.settle();
      let latencies;
      const cpu = await run.counting(`${perSecond} pod changes a second for ${seconds} s`, () =>
        cpuDuring(run, async () => (latencies = await churn(run, { perSecond, seconds }))),
      );
      return [
        remark('changes made a second', latencies.length / seconds),
        ['pod change, p50', median(latencies), 'ms'],
        ['pod change, p99', percentile(latencies, 0.99), 'ms'],
        ['CPU, share of a core', cpu / seconds / 10, '%'],
        peakMemory(run),
      ];
    }),
};
