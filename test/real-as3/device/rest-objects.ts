// iControl REST for configuration objects of any kind, and for pool members.
import { DeviceError, notFound } from './errors.ts';
import { isStock } from './integrity.ts';
import { editsIn, kindOf, memberToRest, pathIn, toRest } from './rest-shapes.ts';
import { memberStats, virtualStats } from './stats.ts';

/** Kinds whose objects are also addressed by a bare name. */
const BARE = /^(auth partition|sys folder|ltm node|ltm pool|(?:ltm )?auth radius-server) (\S+)$/;

function locate(pathname) {
  const segments = pathname.split('/').filter(Boolean).map(decodeURIComponent);
  const at = segments.findIndex((segment) => segment.startsWith('~'));
  if (at >= 0) {
    const [path, sub, member] = segments.slice(at).map((segment) => segment.replaceAll('~', '/'));
    return { kind: segments.slice(0, at).join(' '), path, sub, member };
  }
  const [, kind = segments.join(' '), name] = BARE.exec(segments.join(' ')) ?? [];
  return { kind, path: name && (kind === 'auth partition' ? name : `/Common/${name}`) };
}

/** `pathname` is what follows `/mgmt/tm`. */
export function handleObject(device, { method, pathname, query, json }) {
  const { config } = device;
  const { kind, path, sub, member } = locate(pathname);
  const expand = query.get('expandSubcollections') === 'true';
  if (kind === 'ltm virtual stats') return virtualStats(device);
  if (member === 'stats') return memberStats(device, path);
  if (sub) {
    if (kind === 'ltm pool' && sub === 'members') return handleMember(device, { method, pool: path, member, json });
    return { kind: kindOf(`${kind} ${sub}`, 'collectionstate'), items: [] };
  }
  if (!path && method === 'GET') return list(device, kind, query, expand);
  if (!path && method === 'POST') {
    const created = kind === 'auth partition' ? json.name : pathIn(json);
    config.create(kind, created, editsIn(json));
    return toRest(device, kind, created, expand);
  }
  if (!path) throw new DeviceError(405, `${method} needs an object`);
  if (method === 'DELETE') return config.delete(kind, path);
  if (method !== 'GET') config.modify(kind, path, editsIn(json));
  return isStock(path) && !config.get(kind, path)
    ? { kind: kindOf(kind), fullPath: path }
    : toRest(device, kind, path, expand);
}

function list(device, kind, query, expand) {
  const partition = kind !== 'auth partition' && /^partition eq '?([^']+)/.exec(query.get('$filter'))?.[1];
  const selected = query.get('$select')?.split(',');
  const items = [...device.config.all(kind).keys()]
    .filter((path) => !partition || path.startsWith(`/${partition}/`))
    .map((path) => toRest(device, kind, path, expand))
    .map((item) => (selected ? Object.fromEntries(selected.map((key) => [key, item[key]])) : item));
  return { kind: kindOf(kind, 'collectionstate'), items };
}

function handleMember(device, { method, pool, member, json }) {
  const { config } = device;
  for (const key of ['session', 'state']) {
    if (json[key]?.startsWith('user-') === false) throw new DeviceError(400, `invalid property value "${key}"`);
  }
  const { members = new Map() } = config.require('ltm pool', pool);
  if (method === 'GET' && !member) {
    return {
      kind: kindOf('ltm pool members', 'collectionstate'),
      items: [...members.keys()].map((path) => memberToRest(device, pool, path)),
    };
  }
  const path = method === 'POST' ? pathIn(json) : member;
  if (method === 'GET') {
    if (!members.has(path)) throw notFound(`Pool Member (${pool} ${path})`);
  } else {
    const operation = { POST: 'add', DELETE: 'delete' }[method] ?? 'modify';
    config.modify('ltm pool', pool, [{ key: 'members', operation, items: [[path, editsIn(json)]] }]);
  }
  return method === 'DELETE' ? undefined : memberToRest(device, pool, path);
}
