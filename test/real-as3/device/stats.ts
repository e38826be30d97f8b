// The statistics of members and virtual servers.
import { nodeOf } from './integrity.ts';
import { kindOf, memberToRest } from './rest-shapes.ts';

function collection(kind, objects) {
  const stat = ([name, value]) => [name, typeof value === 'number' ? { value } : { description: value }];
  const entries = objects.map((values, at) => [
    `https://localhost/mgmt/tm/${kind.replaceAll(' ', '/')}/${at}/stats`,
    { nestedStats: { entries: Object.fromEntries(Object.entries(values).map(stat)) } },
  ]);
  return { kind: kindOf(kind, 'collectionstats'), entries: Object.fromEntries(entries) };
}

const status = (availability, reason) => ({ 'status.availabilityState': availability, 'status.statusReason': reason });

const membersOf = (device, pool) =>
  [...(device.config.get('ltm pool', pool)?.members?.keys() ?? [])].map((path) => memberToRest(device, pool, path));

export function memberStats(device, pool) {
  const [monitor] = device.config.require('ltm pool', pool).monitor?.match(/\/\S+/) ?? [];
  const statuses = {
    up: status('available', 'Pool member is available'),
    down: status('offline', `${monitor}: No successful responses received before deadline. @2026/01/01 00:00:00. `),
    'user-down': status('offline', 'Forced down'),
  };
  return collection(
    'ltm pool members',
    membersOf(device, pool).map(({ fullPath, address, state }) => ({
      nodeName: nodeOf(fullPath),
      port: Number(fullPath.match(/\d+$/)),
      'serverside.curConns': device.connections.get(address) ?? 0,
      ...(statuses[state] ?? status('unknown', 'Pool member does not have service checking enabled')),
    })),
  );
}

/** Those of every partition: whether a device filters statistics is not known. */
export function virtualStats(device) {
  return collection(
    'ltm virtual',
    [...device.config.all('ltm virtual')].map(([tmName, { destination, pool }]) => {
      const states = device.config.get('ltm pool', pool) ? membersOf(device, pool).map(({ state }) => state) : [''];
      const verdict = states.includes('up')
        ? status('available', 'The virtual server is available')
        : states.every((state) => state.endsWith('down'))
          ? status('offline', 'The children pool member(s) are down')
          : status('unknown', '');
      return { tmName, destination: destination.split('/').at(-1), ...verdict };
    }),
  );
}
