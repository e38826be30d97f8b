// The rules of mcpd that the stub enforces. Their wording approximates a real device's.
import { isIP } from 'node:net';
import { DeviceError, notFound } from './errors.ts';

const STOCK =
  /^\/Common\/(https?|https_443|tcp|udp|gateway_icmp|icmp|tcp_half_open|inband|fastL4|oneconnect|clientssl|serverssl|websocket|httpcompression|cookie|source_addr|dest_addr|f5-tcp-\w+|default\.(crt|key)|ca-bundle\.crt|_sys_\w+)$/;

/** Objects that every device has. They can be referred to, but are not listed. */
export const isStock = (path) => STOCK.test(path);

/** `/T/10.0.0.1:80` and `/T/2001:db8::1.80` give their node's path. */
export const nodeOf = (member) => member.replace(/[:.](\d+|any)$/, '');

const refuse = (message) => {
  throw new DeviceError(400, message);
};
const monitorsOf = ({ monitor = '' }) => monitor.match(/\/\S+/g) ?? [];

export function checkWritten(config, kind, path) {
  if (kind === 'auth partition') return;
  const object = config.get(kind, path);
  const folder = path.slice(0, path.lastIndexOf('/'));
  if (!config.get('sys folder', folder) && !config.get('auth partition', folder.slice(1)))
    throw notFound(`folder (${folder})`);

  if (['ltm node', 'ltm virtual-address'].includes(kind) && object.address) {
    for (const [other, { address }] of config.all(kind)) {
      if (other !== path && address === object.address)
        refuse(`0107176c:3: Invalid ${kind}, the IP address ${address} already exists.`);
    }
  }
  if (kind === 'ltm virtual' && object.pool && object.pool !== 'none') config.require('ltm pool', object.pool);
  if (kind === 'ltm pool') checkPool(config, path, object);
}

function checkPool(config, path, pool) {
  const members = pool.members ?? new Map();
  for (const monitor of [pool, ...members.values()].flatMap(monitorsOf)) {
    const exists =
      isStock(monitor) || config.kinds().some((kind) => kind.startsWith('ltm monitor') && config.get(kind, monitor));
    if (!exists) refuse(`01070022:3: The monitor template ${monitor} was not found.`);
  }
  for (const [member, { address }] of members) {
    const node = nodeOf(member);
    if (!['Common', path.split('/')[1]].includes(node.split('/')[1]))
      refuse(`01070726:3: Pool ${path} cannot reference node ${node} in another partition.`);
    if (config.get('ltm node', node)) continue;
    // A member brings its node into being if it has, or is named by, an address.
    const implied = address ?? node.split('/').at(-1);
    if (!isIP(implied.split('%')[0])) throw notFound(`node (${node})`);
    if ([...config.all('ltm node').values()].some((other) => other.address === implied))
      refuse(
        `0107003a:3: Pool member node (${node}) and an existing node cannot use the same IP Address (${implied}).`,
      );
    config.create('ltm node', node, [{ key: 'address', value: implied }]);
  }
}

export function checkRemoved(config, kind, path) {
  if (kind === 'ltm node') {
    for (const [pool, { members }] of config.all('ltm pool')) {
      for (const member of members?.keys() ?? []) {
        if (nodeOf(member) === path)
          refuse(`01070110:3: Node address '${path}' is referenced by a member of pool '${pool}'.`);
      }
    }
  } else if (kind === 'ltm pool') {
    for (const [virtual, { pool }] of config.all('ltm virtual')) {
      if (pool === path)
        refuse(
          `01070265:3: The Pool (${path}) cannot be deleted because it is in use by a Virtual Server (${virtual}).`,
        );
    }
  } else if (kind.startsWith('ltm monitor')) {
    for (const pool of config.all('ltm pool').values()) {
      if (monitorsOf(pool).includes(path)) refuse(`01070083:3: Monitor ${path} is in use.`);
    }
  } else if (kind === 'sys folder' || kind === 'auth partition') {
    const prefix = kind === 'sys folder' ? `${path}/` : `/${path}/`;
    const used = config.kinds().some((other) => [...config.all(other).keys()].some((name) => name.startsWith(prefix)));
    const place = kind === 'sys folder' ? 'folder' : 'partition';
    if (used)
      refuse(`0107082a:3: All objects must be removed from a ${place} (${path}) before the ${place} may be removed`);
  }
}
