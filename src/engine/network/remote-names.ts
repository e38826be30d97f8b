// Clusters may name their nodes alike, so another cluster's nodes and blocks are known by its name, "_" and their own.
// No Kubernetes name has that character, and the device allows it in the name of a route.
import type { EndpointGroup } from '../../core/records.ts';
import { memoize } from '../../util/memoize.ts';

export function nameIn(remote: string | undefined, name: string): string {
  return remote === undefined ? name : `${remote}_${name}`;
}

const renamed = memoize<EndpointGroup, { group?: EndpointGroup }>(() => ({}));

/** It is the same object for as long as `group` is. */
export function groupIn(remote: string | undefined, group: EndpointGroup): EndpointGroup {
  if (remote === undefined) return group;
  const rename = (): EndpointGroup['endpoints'] =>
    group.endpoints.map((each) => ({ ...each, node: each.node && nameIn(remote, each.node) }));
  return (renamed(group).group ??= { ...group, endpoints: rename() });
}
