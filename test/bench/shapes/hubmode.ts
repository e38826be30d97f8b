// Discovery with --hubmode: 200 pools whose ConfigMaps name no namespace, among Services that feed none.
import { namespace, range, service } from '../../support/builders.ts';
import { HUB } from '../fleet.ts';
import { withRun } from '../run.ts';
import { scattered } from '../sampling.ts';
import { peakMemory, remark, typicalChange } from './figures.ts';

const POOLS = 200;
const SERVICES_PER_NAMESPACE = 50;

async function measure(bench, fleet, count) {
  const { api } = fleet.cluster;
  await fleet.growTo(POOLS);
  const metadata = { labels: { isTenantNameServiceNamespace: null } };
  await Promise.all(fleet.tenants.map((tenant) => api.patch(`ConfigMap/${HUB}/${tenant}`, { metadata })));
  const others = range(count / SERVICES_PER_NAMESPACE).map((index) => `other${index}`);
  const servicesIn = (name) =>
    range(SERVICES_PER_NAMESPACE).map((index) => service(name, `web${index}`, { clusterIP: 'None' }));
  await api.createAll(others.flatMap((name) => [namespace(name), ...servicesIn(name)]));
  return withRun(bench, fleet, { args: ['--hubmode=true'] }, async (run) => [
    ['cold start', await run.filled(), 'ms'],
    await typicalChange(run, 'pod change', (number) => run.changePod(scattered(number, POOLS))),
    remark('watches', run.openWatches()),
    peakMemory(run),
  ]);
}

export const HUBMODE = {
  name: 'hubmode',
  about: 'discovery of 200 pools with --hubmode',
  sizes: [500, 5000],
  unit: 'unrelated Services',
  measure,
};
