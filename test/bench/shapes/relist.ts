// A relist of every watch at once: an API server that has restarted can resume none of them.
import { until } from '../../support/wait.ts';
import { HUB } from '../fleet.ts';
import { PATIENCE_MS, withRun } from '../run.ts';
import { timed } from '../sampling.ts';
import { cpuDuring, peakMemory, remark } from './figures.ts';

async function measure(run) {
  const { cluster, tenants } = run.fleet;
  await run.filled();
  await run.settle();
  const watches = run.openWatches();
  // The server's history begins at the newest write, which must be newer than what the watches have seen.
  await cluster.api.patch(`Namespace/${HUB}`, { metadata: { labels: { tenants: String(tenants.length) } } });
  const since = cluster.audit.mark();
  const lists = () => run.requests({ since, verb: 'list', code: 200 }).filter(({ uri }) => !uri.includes('continue='));
  const recovered = () => lists().length >= watches && run.openWatches(since) >= watches;
  const label = () => `${watches} relists; there were ${lists().length}`;
  let ms;
  const relist = async () => {
    await cluster.restartApiServer();
    ms = await timed(() => until(recovered, { timeoutMs: PATIENCE_MS, intervalMs: 250, label }));
  };
  const cpu = await run.counting(`A relist of ${watches} watches`, () => cpuDuring(run, relist));
  return [
    remark('watches', watches),
    remark('API requests', run.requests({ since }).length),
    ['from a ready server until all watch again', ms, 'ms'],
    ['CPU', cpu, 'ms'],
    ['the next pod change', await run.changePod(0), 'ms'],
    peakMemory(run),
  ];
}

export const RELIST = {
  name: 'relist',
  about: 'every watch lists again after a restart of the API server',
  sizes: [1000, 10_000],
  unit: 'pools',
  pools: (pools) => pools,
  measure: (bench, fleet) => withRun(bench, fleet, {}, measure),
};
