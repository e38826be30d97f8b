// Sequences in which tenants meet at a node's address: private and shared nodes, and route domains.
import { app, at, common, DRAINED, EMPTY, member, pool, post, SHARED, tenant } from './steps.ts';

const IP = '10.0.0.1';
const PRIVATE_T = { '/T/A/web': [`/T/${IP}:80`] };
const SHARED_T = { '/T/A/web': [`/Common/${IP}:80`] };
const SHARED_U = { '/U/A/web': [`/Common/${IP}:80`] };
const startPrivate = post({ T: at(IP) }, '200 T: success', { pools: PRIVATE_T });
const startShared = post({ T: at(IP, SHARED) }, '200 T: success', { pools: SHARED_T });
const inDomain = (defaultRouteDomain, address = IP) => ({ ...at(address), defaultRouteDomain });

const twoPools = (one, two, fields = {}) => ({ T: app({ one: pool(one), two: pool(member(two, fields)) }) });
const sharedPools = (one, two) => twoPools(one, two, SHARED);

export const NODES = {
  "another tenant's private node fails the whole request": [
    startPrivate,
    post({ V: tenant('10.9.9.9'), U: at(IP) }, '422 names U', { says: `conflicts with bigip node /T/${IP}` }),
    post({ U: at(IP, SHARED) }, '422 names U', { says: `conflicts with bigip node /T/${IP}`, stored: ['T'] }),
  ],
  'an address moves between tenants only in two requests': [
    startPrivate,
    post({ T: tenant(), U: at(IP) }, '422 names U'),
    post({ T: tenant() }, '200 T: success', { pools: { '/T/A/web': [] } }),
    post({ U: at(IP) }, '200 U: success', { pools: { '/T/A/web': [], '/U/A/web': [`/U/${IP}:80`] } }),
  ],
  'the second of two tenants that introduce an address fails alone': [
    post({ T: at(IP), U: at(IP) }, '207 T: success, U: failed', {
      says: 'already exists',
      pools: PRIVATE_T,
      stored: ['T'],
    }),
  ],
  'a shared node serves two tenants, and goes with the last': [
    startShared,
    post({ U: at(IP, SHARED) }, '200 U: success', { pools: { ...SHARED_T, ...SHARED_U } }),
    post({ T: EMPTY }, '200 T: success', { pools: SHARED_U }),
    post({ T: at(IP) }, '422 names T', { says: `/T/${IP} conflicts with /Common/${IP}` }),
    post({ U: EMPTY }, '200 U: success', { pools: {} }),
    startPrivate,
  ],
  'a shared address moves between tenants in one request': [
    startShared,
    post({ T: tenant(), U: at(IP, SHARED) }, '200 T: success, U: success', { pools: { '/T/A/web': [], ...SHARED_U } }),
  ],
  'a private node becomes shared': [startPrivate, startShared, post({ T: at(IP, SHARED) }, '200 T: no change')],
  'a shared node cannot become private in one request': [
    startShared,
    post({ T: at(IP) }, '422 names T', { says: `conflicts with /Common/${IP}` }),
  ],
  'one address is both shared and private in a tenant': [
    post(sharedPools(member([IP]), [IP]), '422 T: failed', { says: 'already exists', stored: [] }),
  ],
  'a shared node whose addition a drain dropped is counted twice, and never goes': [
    post(sharedPools(member(['10.0.1.1'], SHARED), []), '200 T: success', {
      pools: { '/T/A/one': ['/Common/10.0.1.1:80'], '/T/A/two': [] },
    }),
    ...[[], [`/Common/${IP}:80`]].map((added) =>
      post(sharedPools(member(['10.0.1.1'], { ...SHARED, ...DRAINED }), [IP]), '200 T: success', {
        pools: { '/T/A/one': ['/Common/10.0.1.1:80 disabled'], '/T/A/two': added },
      }),
    ),
    post({ T: EMPTY }, '200 T: success', { pools: {} }),
    post({ U: at(IP) }, '422 names U', { says: `conflicts with /Common/${IP}` }),
  ],
  'a private node whose addition a drain dropped is taken until the next post': [
    post(twoPools(member(['10.0.1.1']), []), '200 T: success', {
      pools: { '/T/A/one': ['/T/10.0.1.1:80'], '/T/A/two': [] },
    }),
    post(twoPools(member(['10.0.1.1'], DRAINED), [IP]), '200 T: success', {
      pools: { '/T/A/one': ['/T/10.0.1.1:80 disabled'], '/T/A/two': [] },
    }),
    post({ U: at(IP) }, '422 names U', { says: `conflicts with bigip node /T/${IP}` }),
    post(twoPools(member(['10.0.1.1'], DRAINED), []), '200 T: success'),
    post({ T: EMPTY }, '200 T: success', { pools: {} }),
    post({ U: at(IP) }, '200 U: success', { pools: { '/U/A/web': [`/U/${IP}:80`] } }),
  ],
  'a shared fd00::1 is a change on every post': [
    post({ T: at('fd00::1', SHARED) }, '200 T: success', { pools: { '/T/A/web': ['/Common/fd00::1.80'] } }),
    post({ T: at('fd00::1', SHARED) }, '200 T: success'),
  ],
  'a shared 2001:db8::1 is no change the second time': [
    post({ T: at('2001:db8::1', SHARED) }, '200 T: success', { pools: { '/T/A/web': ['/Common/2001:db8::1.80'] } }),
    post({ T: at('2001:db8::1', SHARED) }, '200 T: no change'),
  ],
  'a shared node with a member monitor is a change on every post': [
    post({ T: at(IP, { ...SHARED, monitors: ['http'] }) }, '200 T: success', { pools: SHARED_T }),
    post({ T: at(IP, { ...SHARED, monitors: ['http'] }) }, '200 T: success'),
  ],
  'a private node with a member monitor is no change the second time': [
    post({ T: at(IP, { monitors: ['http'] }) }, '200 T: success', { pools: PRIVATE_T }),
    post({ T: at(IP, { monitors: ['http'] }) }, '200 T: no change'),
  ],
  'a tenant uses the address of a node of Common': [
    post({ Common: common({ p1: pool(member([IP])) }) }, '200 Common: success, Common: no change', {
      pools: { '/Common/Shared/p1': [`/Common/Shared/${IP}:80`] },
    }),
    post({ T: at(IP) }, '200 T: success', {
      pools: { '/Common/Shared/p1': [`/Common/Shared/${IP}:80`], '/T/A/web': [`/Common/Shared/${IP}:80`] },
    }),
    post({ T: at(IP) }, '200 T: no change'),
  ],
  'a route domain comes from the suffix, else the member, else the tenant': [
    post({ T: inDomain(5) }, '200 T: success', { pools: { '/T/A/web': [`/T/${IP}%5:80`] } }),
    post({ T: { ...at(IP, { routeDomain: 6 }), defaultRouteDomain: 5 } }, '200 T: success', {
      pools: { '/T/A/web': [`/T/${IP}%6:80`] },
    }),
    post({ T: { ...at(`${IP}%7`, { routeDomain: 6 }), defaultRouteDomain: 5 } }, '200 T: success', {
      pools: { '/T/A/web': [`/T/${IP}%7:80`] },
    }),
  ],
  'an address that another tenant has in domain 0 needs its suffix in domain 5': [
    startPrivate,
    post({ U: inDomain(5) }, '422 names U', { says: `conflicts with bigip node /T/${IP}` }),
    post({ U: at(IP, { routeDomain: 5 }) }, '422 names U', { says: `conflicts with bigip node /T/${IP}` }),
    post({ U: at(`${IP}%5`) }, '200 U: success', { pools: { ...PRIVATE_T, '/U/A/web': [`/U/${IP}%5:80`] } }),
  ],
  'two tenants have one address in domain 5': [
    post({ T: inDomain(5) }, '200 T: success', { pools: { '/T/A/web': [`/T/${IP}%5:80`] } }),
    post({ U: inDomain(5) }, '422 U: failed', { says: 'already exists' }),
    post({ U: at(`${IP}%5`) }, '422 names U', { says: `conflicts with bigip node /T/${IP}%5` }),
  ],
  'the suffix %0 is the address without it': [
    startPrivate,
    post({ T: at(`${IP}%0`) }, '200 T: no change'),
    post({ U: at(`${IP}%0`) }, '422 names U', { says: 'conflicts with bigip node' }),
  ],
};
