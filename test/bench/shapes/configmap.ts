// All tenants in one ConfigMap, which at the larger size is close to the limit of 1 MiB, and edits to one of them.
import { namespace } from '../../support/builders.ts';
import { configMapOf, poolAt, POOLS_PER_TENANT, tenantTemplate } from '../fleet.ts';
import { withRun } from '../run.ts';
import { peakMemory, remark, typicalChange } from './figures.ts';

const HUB = 'single-hub';

/** The edit is a static member in the first pool, so that it shows among that pool's addresses. */
function allInOne(tenants, staticAddress) {
  const template = (name) => {
    const tenant = tenantTemplate(name);
    const member = { servicePort: 80, serverAddresses: [staticAddress] };
    if (staticAddress && name === tenants[0]) tenant[name].app.pool0.members.push(member);
    return tenant;
  };
  return configMapOf(tenants, { hub: HUB, name: 'all', template });
}

async function measure(bench, fleet, count) {
  const { api } = fleet.cluster;
  const tenants = fleet.tenants.slice(0, count);
  const configMap = allInOne(tenants);
  await api.apply(namespace(HUB));
  await api.create(configMap);
  return withRun(bench, fleet, { hub: HUB }, async (run) => {
    const edit = () => {
      const address = fleet.newAddress();
      const edited = allInOne(tenants, address);
      return run.timeChange(
        poolAt(0),
        () => fleet.put(edited),
        (held) => held.includes(address),
      );
    };
    return [
      remark('template', configMap.data.template.length / 1024, 'KiB'),
      ['cold start', await run.filled(count * POOLS_PER_TENANT), 'ms'],
      await run.counting(`Edits to one of ${count} tenants in a ConfigMap`, () => typicalChange(run, 'edit', edit)),
      await typicalChange(run, 'pod change', (number) => run.changePod(number + 1)),
      peakMemory(run),
    ];
  }).finally(() => api.delete(configMap));
}

export const CONFIGMAP = {
  name: 'configmap',
  about: 'one ConfigMap of up to 1 MiB, with one tenant edited',
  sizes: [50, 500],
  unit: 'tenants',
  pools: (tenants) => (tenants < 100 ? 1000 : 10_000),
  measure,
};
