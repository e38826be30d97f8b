// Converts between stored objects and iControl REST's JSON, with the defaults that a device fills in.
import { createHash } from 'node:crypto';
import { nodeOf } from './integrity.ts';

/** Text even when it looks like a number. */
const TEXT = new Set(['description', 'data', 'value', 'send', 'recv', 'rateLimit', 'throughputCapacity', 'username']);
const NAME_LISTS = new Set(['vlans', 'securityLogProfiles', 'members']);
const COMMON = {
  connectionLimit: 0,
  dynamicRatio: 1,
  ephemeral: 'false',
  logging: 'disabled',
  monitor: 'default',
  rateLimit: 'disabled',
  ratio: 1,
};

const linkOf = (kind, path) => `https://localhost/mgmt/tm/${kind.replaceAll(' ', '/')}/${path.replaceAll('/', '~')}`;
export const kindOf = (kind, suffix = 'state') => `tm:${kind.replaceAll(' ', ':')}:${kind.split(' ').at(-1)}${suffix}`;

function namesOf(path) {
  if (!path.startsWith('/')) return { name: path, fullPath: path };
  const [, partition, ...folders] = path.split('/');
  return { name: folders.pop(), partition, ...(folders.length > 0 && { subPath: folders.join('/') }), fullPath: path };
}

function plain(object) {
  const convert = (key, value) => {
    if (value instanceof Map)
      return [...value].map(([name, item]) => (NAME_LISTS.has(key) ? name : { name, ...plain(item) }));
    if (typeof value === 'object' && !Array.isArray(value)) return plain(value);
    return typeof value === 'string' && /^\d+$/.test(value) && !TEXT.has(key) ? Number(value) : value;
  };
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(key, value)]));
}

/** A device reads back the monitor's verdict in `state`, and "monitor-enabled" in `session`. */
function statusOf({ session, state }, monitored, verdict = 'up') {
  return {
    session: session === 'user-disabled' ? session : `${monitored ? 'monitor' : 'user'}-enabled`,
    state: state === 'user-down' ? state : monitored ? verdict : 'unchecked',
  };
}

export function memberToRest({ config, monitorStates }, poolPath, path) {
  const pool = config.get('ltm pool', poolPath);
  const member = pool.members.get(path);
  const address = config.get('ltm node', nodeOf(path))?.address ?? 'any6';
  return {
    kind: kindOf('ltm pool members'),
    ...namesOf(path),
    selfLink: `${linkOf('ltm pool', poolPath)}/members/${path.replaceAll('/', '~')}`,
    address,
    ...COMMON,
    fqdn: { autopopulate: 'disabled' },
    inheritProfile: 'enabled',
    priorityGroup: 0,
    ...plain(member),
    ...statusOf(member, pool.monitor || (member.monitor ?? 'default') !== 'default', monitorStates.get(address)),
  };
}

const withChecksum = ({ device }, file) => {
  const content = device.uploads.get(file.sourcePath?.split('/').at(-1)) ?? '';
  return { ...plain(file), checksum: `SHA1:${content.length}:${createHash('sha1').update(content).digest('hex')}` };
};

const SHAPES = {
  'auth partition': (_, partition) => ({ defaultRouteDomain: 0, ...plain(partition) }),
  'sys file ssl-cert': withChecksum,
  'sys file ssl-key': withChecksum,
  'ltm node'(_, { fqdn: { name, ...fqdn } = {}, ...node }) {
    const defaults = { addressFamily: 'ipv4', autopopulate: 'disabled', downInterval: 5, interval: '3600' };
    const own = { ...plain(fqdn), ...(name && { tmName: name, interval: fqdn.interval }) };
    return { address: 'any6', ...COMMON, fqdn: { ...defaults, ...own }, ...plain(node), ...statusOf(node, false) };
  },
  'ltm pool': ({ device, path, subcollection }, { members, ...pool }) => ({
    ...plain(pool),
    membersReference: subcollection('members', members, (member) => memberToRest(device, path, member)),
  }),
  'ltm virtual': ({ subcollection }, { profiles, policies, persist, ...virtual }) => ({
    ...plain(virtual),
    ...(persist && { persist: [...persist].map(([path, item]) => ({ ...namesOf(path), tmDefault: item.default })) }),
    profilesReference: subcollection('profiles', profiles, (path) => ({
      ...namesOf(path),
      context: 'all',
      ...profiles.get(path),
    })),
    policiesReference: subcollection('policies', policies, namesOf),
  }),
  'ltm virtual-address': inheritingTrafficGroup,
  'ltm snat-translation': inheritingTrafficGroup,
};

function inheritingTrafficGroup(_, { trafficGroup = 'default', ...object }) {
  const inherited = trafficGroup === 'default';
  return {
    ...plain(object),
    inheritedTrafficGroup: String(inherited),
    trafficGroup: inherited ? '/Common/traffic-group-1' : trafficGroup,
  };
}

export function toRest(device, kind, path, expand) {
  const object = device.config.require(kind, path);
  const selfLink = linkOf(kind, path);
  const subcollection = (name, items, view) => ({
    link: `${selfLink}/${name}`,
    isSubcollection: true,
    ...(expand && items?.size > 0 && { items: [...items.keys()].map(view) }),
  });
  const properties = SHAPES[kind]?.({ device, path, subcollection }, object) ?? plain(object);
  return { kind: kindOf(kind), ...namesOf(path), selfLink, ...properties };
}

/** The path that a creating request names. */
export function pathIn({ name, partition = 'Common', subPath, fullPath }) {
  return (
    fullPath ??
    (String(name).startsWith('/')
      ? name
      : ['', partition, subPath, name].filter((part) => part !== undefined).join('/'))
  );
}

/** A request's properties as edits. */
export function editsIn({ name, partition, subPath, fullPath, ...properties }) {
  return Object.entries(properties).map(([key, value]) => {
    if (Array.isArray(value) && value.every((item) => typeof item === 'object')) {
      const items = value.map((item) => [key === 'members' ? pathIn(item) : String(item.name), editsIn(item)]);
      return { key, operation: 'replace-all-with', items };
    }
    if (Array.isArray(value)) return { key, value };
    // F5's own clients remove a description by sending an empty one.
    if (key === 'description' && value === '') return { key, value: 'none' };
    return typeof value === 'object'
      ? { key, edits: editsIn(value) }
      : { key: key === 'tmName' ? 'name' : key, value: String(value) };
  });
}
