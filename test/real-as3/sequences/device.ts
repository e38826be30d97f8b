// Sequences in which the device is changed outside AS3, by iControl REST or by hand, and what AS3 then does.
import { app, at, byHand, DRAINED, EMPTY, member, pool, post, send, SHARED, tenant, virtual, web } from './steps.ts';

const LTM = '/mgmt/tm/ltm';
const MEMBERS = `${LTM}/pool/~T~A~web/members`;
const [ONE, TWO] = ['10.0.0.1', '10.0.0.2'];
const [FIRST, SECOND] = [`/T/${ONE}:80`, `/T/${TWO}:80`];

const holds = (...members) => ({ pools: { '/T/A/web': members } });
const start = post({ T: tenant(ONE) }, '200 T: success', holds(FIRST));
const startTwo = post({ T: tenant(ONE, TWO) }, '200 T: success', holds(FIRST, SECOND));
const addNode = (address, gives, expected = {}, name = address) =>
  send(`POST ${LTM}/node`, { name, partition: 'T', address }, gives, expected);
const add = (name, gives, expected, more = {}) =>
  send(`POST ${MEMBERS}`, { name, partition: 'T', ...more }, gives, expected);
const patch = (body, gives, expected) => send(`PATCH ${MEMBERS}/~T~${ONE}:80`, body, gives, expected);
const drop = (path, gives, expected) => send(`DELETE ${path}`, undefined, gives, expected);
const read = (path, says, gives = '200') => send(`GET ${LTM}/${path}`, undefined, gives, { says });
const served = app({ web: pool(member([ONE])), front: virtual('192.0.2.1', { pool: 'web' }) });

export const DEVICE = {
  'a member that iControl REST added is no change, and the old declaration removes it': [
    start,
    addNode(TWO, '200'),
    add(`${TWO}:80`, '200', holds(FIRST, SECOND)),
    post({ T: tenant(ONE, TWO) }, '200 T: no change'),
    start,
    read(`node/~T~${TWO}`, '01020036:3:', '404'),
  ],
  'an added member brings its node, in IPv6 and in a route domain too': [
    start,
    add('2001:db8::2.80', '200', holds(FIRST, '/T/2001:db8::2.80')),
    add(`${TWO}%5:80`, '200', holds(FIRST, `/T/${TWO}%5:80`, '/T/2001:db8::2.80')),
    post({ T: tenant(ONE, '2001:db8::2', `${TWO}%5`) }, '200 T: no change'),
    drop(`${MEMBERS}/~T~${TWO}%255:80`, '200', holds(FIRST, '/T/2001:db8::2.80')),
  ],
  'an added member is no change only with the declared ratio': [
    start,
    add(`${TWO}:80`, '200', holds(FIRST, `${SECOND} ratio 3`), { ratio: 3 }),
    post({ T: web(member([ONE]), member([TWO], { ratio: 3 })) }, '200 T: no change'),
    startTwo,
  ],
  'a member that iControl REST disabled is no change, and the old declaration enables it': [
    start,
    patch({ session: 'user-disabled' }, '200', holds(`${FIRST} disabled`)),
    post({ T: at(ONE, DRAINED) }, '200 T: no change'),
    patch({ session: 'user-disabled', state: 'user-down' }, '200', holds(`${FIRST} offline`)),
    post({ T: at(ONE, { adminState: 'offline' }) }, '200 T: no change'),
    patch({ session: 'user-disabled', state: 'user-up' }, '200', holds(`${FIRST} disabled`)),
    post({ T: at(ONE, DRAINED) }, '200 T: no change'),
    start,
  ],
  'a deleted member leaves its node, which blocks other tenants until the next post': [
    startTwo,
    drop(`${MEMBERS}/~T~${TWO}:80`, '200', holds(FIRST)),
    post({ U: tenant(TWO) }, '422 names U'),
    start,
    post({ U: tenant(TWO) }, '200 U: success', { pools: { '/T/A/web': [FIRST], '/U/A/web': [`/U/${TWO}:80`] } }),
  ],
  'a member deleted with its node is no change': [
    startTwo,
    drop(`${LTM}/node/~T~${TWO}`, '400', { says: '01070110:3:' }),
    drop(`${MEMBERS}/~T~${TWO}:80`, '200', holds(FIRST)),
    drop(`${LTM}/node/~T~${TWO}`, '200'),
    post({ T: tenant(ONE) }, '200 T: no change'),
  ],
  'a shared node leaks when its member is deleted by hand': [
    post({ T: at(ONE, SHARED) }, '200 T: success', holds(`/Common/${ONE}:80`)),
    byHand('deleteMember', ['/T/A/web', ONE], holds()),
    post({ T: tenant() }, '200 T: no change'),
    post({ T: tenant(ONE) }, '422 names T'),
  ],
  'the device refuses what exists, what is missing and what cannot be written': [
    start,
    add(`${ONE}:80`, '409', { says: '01020066:3:' }),
    addNode(ONE, '409', { says: '01020066:3:' }),
    addNode(ONE, '400', { says: '0107176c:3:' }, 'other'),
    add('other:80', '400', { says: '0107003a:3:' }, { address: ONE }),
    patch({ session: 'monitor-enabled' }, '400', { says: 'invalid property value' }),
    drop(`${MEMBERS}/~T~${TWO}:80`, '404', { says: '01020036:3:' }),
    drop(`${LTM}/node/~T~${TWO}`, '404', { says: '01020036:3:' }),
    read('pool/~T~A~gone/members', '01020036:3:', '404'),
  ],
  'a post undoes hand edits of members': [
    startTwo,
    byHand('deleteMember', ['/T/A/web', ONE], holds(SECOND)),
    byHand('addMember', ['/T/A/web', '10.0.0.3:81'], holds(SECOND, '/T/10.0.0.3:81')),
    startTwo,
    byHand('forceOffline', ['/T/A/web', `${ONE}:80`], holds(`${FIRST} offline`, SECOND)),
    byHand('enableMember', ['/T/A/web', ONE], holds(FIRST, SECOND)),
    post({ T: tenant(ONE, TWO) }, '200 T: no change'),
    byHand('disableMember', ['/T/A/web', ONE], holds(`${FIRST} disabled`, SECOND)),
    startTwo,
  ],
  'undoing a disable by hand drops the return of a member to another pool': [
    post({ T: app({ web: pool(member([ONE])), api: pool(member([TWO])) }) }, '200 T: success', {
      pools: { '/T/A/web': [FIRST], '/T/A/api': [SECOND] },
    }),
    byHand('deleteMember', ['/T/A/api', TWO], { pools: { '/T/A/web': [FIRST], '/T/A/api': [] } }),
    byHand('disableMember', ['/T/A/web', ONE], { pools: { '/T/A/web': [`${FIRST} disabled`], '/T/A/api': [] } }),
    post({ T: app({ web: pool(member([ONE])), api: pool(member([TWO])) }) }, '200 T: success', {
      pools: { '/T/A/web': [FIRST], '/T/A/api': [] },
    }),
  ],
  'a post brings back a pool and a virtual server that were deleted by hand': [
    post({ T: served }, '200 T: success', holds(FIRST)),
    byHand('deletePool', ['/T/A/web'], { pools: {} }),
    post({ T: served }, '200 T: success', holds(FIRST)),
    byHand('deleteVirtual', ['/T/A/front']),
    post({ T: served }, '200 T: success'),
    read('virtual', '"/T/A/front"'),
  ],
  'an object made by hand fails a deletion after the applications are gone': [
    start,
    byHand('addObject', ['/T/note']),
    post({ T: tenant(ONE) }, '200 T: no change'),
    post({ T: EMPTY }, '422 T: failed', {
      pools: {},
      stored: ['T'],
      says: 'All objects must be removed from a partition',
    }),
    post({ T: EMPTY }, '422 T: failed', { stored: ['T'] }),
    byHand('deleteObject', ['/T/note']),
    post({ T: EMPTY }, '200 T: success', { stored: [] }),
  ],
  'a monitor shows in the session and state of members': [
    start,
    read('pool/~T~A~web/members', '"session":"user-enabled"'),
    read('pool/~T~A~web/members', '"state":"unchecked"'),
    post({ T: app({ web: { ...pool(member([ONE])), monitors: ['tcp'] } }) }, '200 T: success'),
    read('pool/~T~A~web/members', '"session":"monitor-enabled"'),
    read('pool/~T~A~web/members', '"state":"up"'),
    read('pool/~T~A~web/members/stats', 'Pool member is available'),
  ],
  'a write that stores something makes a new version, and no other does': [
    { ...start, version: 'new' },
    post({ T: { ...tenant(ONE), constants: { class: 'Constants', note: 'a' } } }, '200 T: no change', {
      version: 'new',
    }),
    post({ T: tenant(ONE) }, '200 T: no change', { version: 'new' }),
    post({ U: tenant(ONE) }, '422 names U', { version: 'same' }),
    post({ T: tenant(TWO) }, '200 T: success', { wrapper: { action: 'dry-run' }, version: 'same' }),
    patch({ session: 'user-disabled' }, '200', { ...holds(`${FIRST} disabled`), version: 'same' }),
    post({ T: EMPTY }, '200 T: success', { pools: {}, version: 'new' }),
  ],
};
