// One Service with very many endpoints.
import { declaration, hubConfigMap, namespace, podAddresses, tenant } from '../../support/builders.ts';
import { HUB, poolAt, poolService } from '../fleet.ts';
import { withRun } from '../run.ts';
import { peakMemory, typicalChange } from './figures.ts';
import { slicesOf, TENANT } from './one-tenant.ts';

async function measure(bench, fleet, count) {
  const addresses = podAddresses(count);
  const configMap = hubConfigMap(HUB, TENANT, declaration(tenant(TENANT)), { namespaces: TENANT });
  await fleet.cluster.api.createAll([namespace(TENANT), configMap, poolService(0), ...slicesOf(0, addresses)]);
  return withRun(bench, fleet, {}, async (run) => {
    const change = () => {
      const address = fleet.newAddress();
      const [slice] = slicesOf(0, addresses.with(0, address));
      return run.timeChange(
        poolAt(0),
        () => fleet.put(slice),
        (held) => held.includes(address),
      );
    };
    return [
      ['cold start', await run.filled(1, (held) => held.length === count), 'ms'],
      await typicalChange(run, 'pod change', change),
      peakMemory(run),
    ];
  });
}

export const ENDPOINTS = {
  name: 'endpoints',
  about: 'one large Service',
  sizes: [5000, 50_000],
  unit: 'endpoints',
  measure,
};
