// Events of which nine in ten change nothing that a pool depends on: annotations, and endpoints in another order.
import pLimit from 'p-limit';
import { range } from '../../support/builders.ts';
import { poolService } from '../fleet.ts';
import { withRun } from '../run.ts';
import { scattered } from '../sampling.ts';
import { cpuDuring } from './figures.ts';

function write(run, number, count) {
  const { fleet, contender } = run;
  const index = scattered(number, fleet.pools);
  if (number % 10 === 0) return run.changePod(index);
  const annotations = { touched: `${number} of ${count}` };
  if (number % 2 === 0) return fleet.cluster.api.patch(poolService(index), { metadata: { annotations } });
  const slice = fleet.endpointsOf(contender.kind, index, fleet.addressesOf(contender.kind, index).reverse());
  return fleet.put({ ...slice, metadata: { ...slice.metadata, annotations } });
}

export const NOISE = {
  name: 'noise',
  about: 'events of which one in ten matters, at 2,000 pools',
  sizes: [200, 2000],
  unit: 'events',
  pools: () => 2000,
  measure: (bench, fleet, count) =>
    withRun(bench, fleet, {}, async (run) => {
      await run.filled();
      await run.settle();
      const writeAll = () => pLimit(4).map(range(count), (number) => write(run, number, count));
      const cpu = await run.counting(`${count} writes, one in ten a pod change`, () => cpuDuring(run, writeAll));
      return [['CPU', cpu, 'ms']];
    }),
};
