// Sequences about whole tenants: creation, deletion, dry runs, the stored copy and lock keys.
import { app, CERTIFICATE, EMPTY, get, member, pool, post, readKeys, remove, tenant, virtual } from './steps.ts';

const T = tenant('10.0.0.1');
const POOL_T = { '/T/A/web': ['/T/10.0.0.1:80'] };
const POOL_U = { '/U/A/web': [] };
const start = post({ T }, '200 T: success', { pools: POOL_T });
const startTwo = post({ T, U: tenant() }, '200 T: success, U: success', { pools: { ...POOL_T, ...POOL_U } });

const MARKER = { constants: { class: 'Constants', hubsync: '{"format":1}' } };
const PASSPHRASE = { ciphertext: btoa('secret'), protected: btoa('{"alg":"dir","enc":"none"}').replace(/=+$/, '') };
const STALE = { keyed: true, says: 'does not match the hash' };
const site = app({
  front: { class: 'Service_HTTP', virtualAddresses: ['192.0.2.1'], pool: 'web' },
  web: { ...pool(member(['10.0.0.1'])), monitors: ['http'] },
});

export const TENANTS = {
  'a tenant is created, found unchanged, and deleted': [
    post({ T: site }, '200 T: success', { pools: POOL_T, stored: ['T'] }),
    post({ T: site }, '200 T: no change'),
    post({ T: EMPTY }, '200 T: success', { pools: {}, stored: [] }),
    post({ T: EMPTY }, '200 T: no change'),
  ],
  'a virtual is edited': [
    post({ T: app({ vs: virtual('192.0.2.1') }) }, '200 T: success'),
    post({ T: app({ vs: virtual('192.0.2.1', { virtualPort: 81 }) }) }, '200 T: success'),
  ],
  'a marker changes the stored copy but not the device': [
    start,
    post({ T: { ...T, ...MARKER } }, '200 T: no change'),
    get('/T', '200', { says: 'hubsync' }),
  ],
  'a tenant with only a marker loses its partition but stays stored': [
    start,
    post({ T: { ...EMPTY, ...MARKER } }, '200 T: success', { pools: {}, stored: ['T'] }),
  ],
  'a tenant with enable: false loses its partition but stays stored': [
    start,
    post({ T: { ...T, enable: false } }, '200 T: success', { pools: {}, stored: ['T'] }),
  ],
  'an application with enable: false is deployed': [
    post({ T: app({ enable: false, web: pool(member(['10.0.0.1'])) }) }, '200 T: success', { pools: POOL_T }),
  ],
  'a path filter drops the other tenants': [
    post({ T, U: tenant() }, '200 T: success', { suffix: '/T', pools: POOL_T }),
    post({ U: tenant() }, '200 none: no change', { suffix: '/T', stored: ['T'] }),
  ],
  'updateMode complete deletes the tenants that are left out': [
    startTwo,
    post({ updateMode: 'complete', T }, '200 T: no change, U: success', { pools: POOL_T, stored: ['T'] }),
  ],
  'DELETE removes one tenant, or all under an empty name': [
    startTwo,
    remove('/U', '200 U: success', { pools: POOL_T }),
    remove('/U', '200 U: no change'),
    remove('/', '200 T: success', { pools: {}, stored: [] }),
  ],
  'the stored copy is read before, with and after a tenant': [
    get('', '204'),
    get('/T', '404'),
    start,
    get('/T', '200'),
    get('/T,U', '404', { says: 'not found in declaration' }),
    post({ T: EMPTY }, '200 T: success', { pools: {} }),
    get('', '204'),
    get('/T', '204'),
  ],
  'a dry run tells of a change and makes none': [
    start,
    post({ T }, '200 T: no change', { suffix: '?controls.dryRun=true' }),
    post({ T: tenant('10.0.0.2') }, '200 T: success', { suffix: '?controls.dryRun=true', says: '"dryRun":true' }),
    post({ U: tenant() }, '200 U: success', { wrapper: { action: 'dry-run' }, stored: ['T'] }),
  ],
  "one tenant's dryRun holds back the whole request": [
    post({ T, U: { ...tenant(), controls: { class: 'Controls', dryRun: true } } }, '200 T: success, U: success', {
      stored: [],
    }),
  ],
  'a lock key holds for one change': [
    start,
    readKeys,
    post({ T: tenant() }, '200 T: success', { keyed: true, pools: { '/T/A/web': [] } }),
    post({ T }, '422 T: error 422', STALE),
  ],
  "a stale lock key fails its tenant alone, and another tenant's change leaves a key good": [
    startTwo,
    readKeys,
    post({ T: { ...T, ...MARKER } }, '200 T: no change'),
    post({ T: tenant(), U: EMPTY }, '207 T: error 422, U: success', { ...STALE, pools: POOL_T }),
  ],
  'the lock key of a tenant with a Certificate named useCert is always refused': [
    post({ T: app({ useCert: CERTIFICATE }) }, '200 T: success'),
    get('/T', '200', { says: '"privateKey":{"ciphertext"' }),
    readKeys,
    post({ T: app({ useCert: CERTIFICATE }) }, '422 T: error 422', STALE),
    readKeys,
    post({ T: app({ useCert: CERTIFICATE }) }, '422 T: error 422', STALE),
    post({ T: app({ useCert: CERTIFICATE }) }, '200 T: no change'),
  ],
  'a Certificate of another name reads back in clear, and its lock key holds': [
    post({ T: app({ site: CERTIFICATE }) }, '200 T: success'),
    get('/T', '200', { says: 'BEGIN PRIVATE KEY' }),
    readKeys,
    post({ T: app({ site: CERTIFICATE }) }, '200 T: no change', { keyed: true }),
  ],
  'a passphrase is a change on every post, and its lock key holds': [
    post({ T: app({ useCert: { ...CERTIFICATE, passphrase: PASSPHRASE } }) }, '200 T: success', { says: 'miniJWE' }),
    readKeys,
    post({ T: app({ useCert: { ...CERTIFICATE, passphrase: PASSPHRASE } }) }, '200 T: success', { keyed: true }),
  ],
  'a passphrase with ignoreChanges is no change the second time': ['success', 'no change'].map((result) =>
    post(
      { T: app({ site: { ...CERTIFICATE, passphrase: { ...PASSPHRASE, ignoreChanges: true } } }) },
      `200 T: ${result}`,
    ),
  ),
};
