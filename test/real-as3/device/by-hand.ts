// What an administrator does on the stub device, under the same names as the simulator's `byHand`.
import { splitMember } from '../../../src/sim/member.ts';
import { notFound } from './errors.ts';
import { nodeOf } from './integrity.ts';
import { editsIn } from './rest-shapes.ts';

/** AS3 neither reads nor writes this kind. */
const UNKNOWN_KIND = 'sys icall script';

export function byHand(config) {
  const edit = (pool, operation, paths, properties = {}) => {
    const items = paths.map((path) => [path, editsIn(properties)]);
    config.modify('ltm pool', pool, [{ key: 'members', operation, items }]);
  };
  const change = (operation, properties) => (pool, member) => {
    const { address, port } = splitMember(member);
    const paths = [...(config.require('ltm pool', pool).members?.keys() ?? [])].filter(
      (path) =>
        config.get('ltm node', nodeOf(path)).address === address && (!port || path.match(/\d+$/)[0] === String(port)),
    );
    if (paths.length === 0) throw notFound(`Pool Member (${pool} ${member})`);
    edit(pool, operation, paths, properties);
  };

  return {
    addMember(pool, member) {
      const { address, port = 80 } = splitMember(member);
      const home = pool.startsWith('/Common/') ? '/Common/Shared' : `/${pool.split('/')[1]}`;
      const [node = `${home}/${address}`] =
        [...config.all('ltm node')].find(([, one]) => one.address === address) ?? [];
      edit(pool, 'add', [`${node}${node.includes(':') ? '.' : ':'}${port}`]);
    },
    deleteMember: change('delete'),
    disableMember: change('modify', { session: 'user-disabled', state: 'user-up' }),
    forceOffline: change('modify', { session: 'user-disabled', state: 'user-down' }),
    enableMember: change('modify', { session: 'user-enabled', state: 'user-up' }),
    deletePool(path) {
      for (const [virtual, { pool }] of config.all('ltm virtual')) {
        if (pool === path) config.modify('ltm virtual', virtual, editsIn({ pool: 'none' }));
      }
      config.delete('ltm pool', path);
    },
    deleteVirtual: (path) => config.delete('ltm virtual', path),
    addObject: (path) => config.create(UNKNOWN_KIND, path),
    deleteObject: (path) => config.delete(UNKNOWN_KIND, path),
  };
}
