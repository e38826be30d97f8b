// Manifests for shapes that put everything into the first tenant.
import { endpointSlice, namespace, range } from '../../support/builders.ts';
import { configMapOf, poolAt, tenantName } from '../fleet.ts';

/** What the EndpointSlice controller puts into one slice. */
const SLICE_SIZE = 100;

export const TENANT = tenantName(0);
export const tenantManifests = () => [namespace(TENANT), configMapOf([TENANT])];

export function slicesOf(poolIndex, endpoints) {
  const { name } = poolAt(poolIndex);
  return range(Math.ceil(endpoints.length / SLICE_SIZE)).map((part) =>
    endpointSlice(TENANT, name, endpoints.slice(part * SLICE_SIZE, (part + 1) * SLICE_SIZE), {
      name: `${name}-${part}`,
    }),
  );
}
