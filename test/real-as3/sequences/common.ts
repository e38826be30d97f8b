// Sequences with Common, which AS3 processes first, for additions and edits, and last, for removals.
import { app, common, EMPTY, member, pool, post, tenant, virtual } from './steps.ts';

const P1 = { '/Common/Shared/p1': [] };
const P2 = { '/Common/Shared/p2': [] };
const CHECK = { class: 'Monitor', monitorType: 'http' };
const user = (name) => app({ vs: virtual('192.0.2.1', { pool: `/Common/Shared/${name}` }) });
const start = post({ Common: common({ p1: pool() }) }, '200 Common: success, Common: no change', { pools: P1 });
const use = post({ T: user('p1') }, '200 Common: no change, T: success, Common: no change');

const filled = (...addresses) => ({ Common: common({ p1: pool(member(addresses)) }) });
const holds = (...addresses) => ({
  pools: { '/Common/Shared/p1': addresses.map((address) => `/Common/Shared/${address}:80`) },
});

export const COMMON = {
  'Common is created, added to, and found unchanged': [
    start,
    post({ Common: common({ p1: pool(), p2: pool() }) }, '200 Common: success, Common: no change', {
      pools: { ...P1, ...P2 },
    }),
    post({ Common: common({ p1: pool(), p2: pool() }) }, '200 Common: no change, Common: no change'),
  ],
  'Common goes round the other tenants, wherever it stands in the request': [
    post({ T: user('p1'), Common: common({ p1: pool() }) }, '200 Common: success, T: success, Common: no change', {
      pools: P1,
    }),
  ],
  'only a tenant that mentions Common pulls it in': [
    start,
    use,
    post({ U: tenant() }, '200 U: success', { pools: { ...P1, '/U/A/web': [] } }),
  ],
  'a pointer into Common fails under the path of a tenant that is not stored': [
    start,
    post({ T: user('p1') }, '422 names T', { suffix: '/T', says: 'non-existent object' }),
  ],
  'an object of Common is edited': [
    post({ Common: common({ check: CHECK }) }, '200 Common: success, Common: no change'),
    post({ Common: common({ check: { ...CHECK, interval: 7 } }) }, '200 Common: success, Common: success'),
    post({ Common: common({ check: { ...CHECK, interval: 7 } }) }, '200 Common: no change, Common: no change'),
  ],
  'an object of Common is removed, and then all of it': [
    post({ Common: common({ p1: pool(), p2: pool() }) }, '200 Common: success, Common: no change', {
      pools: { ...P1, ...P2 },
    }),
    post({ Common: common({ p1: pool() }) }, '200 Common: success, Common: success', { pools: P1 }),
    post({ Common: EMPTY }, '200 Common: success, Common: success', { pools: {}, stored: [] }),
  ],
  'members of a pool of Common come and go': [
    post(filled('10.0.0.1'), '200 Common: success, Common: no change', holds('10.0.0.1')),
    post(filled('10.0.0.1', '10.0.0.2'), '200 Common: success, Common: no change', holds('10.0.0.1', '10.0.0.2')),
    post(filled('10.0.0.2'), '200 Common: success, Common: success', holds('10.0.0.2')),
    post(filled('10.0.0.3'), '200 Common: success, Common: success', holds('10.0.0.3')),
  ],
  'a pool of Common that is in use stays, and so do the additions of that request': [
    start,
    use,
    post({ Common: common({ p2: pool() }) }, '207 Common: success, Common: failed', {
      says: 'cannot be deleted because it is in use',
      pools: { ...P1, ...P2 },
    }),
    post({ T: user('p2') }, '422 names T', { says: 'non-existent object' }),
    post({ T: user('p1') }, '200 Common: success, T: no change, Common: success', { pools: P1 }),
  ],
  'a monitor of Common that is in use stays until its user is gone': [
    post(
      { Common: common({ check: CHECK }), T: app({ web: { ...pool(), monitors: [{ use: '/Common/Shared/check' }] } }) },
      '200 Common: success, T: success, Common: no change',
      { pools: { '/T/A/web': [] } },
    ),
    post({ Common: EMPTY }, '207 Common: success, Common: failed', { says: 'is in use', stored: ['Common', 'T'] }),
    post({ Common: EMPTY, T: EMPTY }, '200 Common: success, T: success, Common: success', { pools: {}, stored: [] }),
  ],
  'a pool of Common is renamed together with its user': [
    start,
    use,
    post({ Common: common({ p2: pool() }), T: user('p2') }, '200 Common: success, T: success, Common: success', {
      pools: P2,
    }),
  ],
};
