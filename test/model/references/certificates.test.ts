// Certificates that are filled from Secrets.
import { createPrivateKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { httpsHub, issueCertificates, keysIn, tlsSecret } from '../../support/references.ts';
import { hubOf } from '../../support/tenants.ts';
import { MINUTE, start, wait } from '../scene.ts';
import { BLUE, MODES, slice, withProbes } from './world.ts';

const [FIRST, SECOND] = await issueCertificates(2040, 2041);
const SETTLE = 15_000;
const pairOf = ({ leaf, chain, key }) => ({ class: 'Certificate', certificate: leaf, chainCA: chain, privateKey: key });

async function startHttps({ objects = [httpsHub('shop'), tlsSecret('shop', FIRST)], options, ...settings } = {}) {
  const all = { objects, pods: { shop: BLUE }, options: { certificateSecrets: true, ...options }, ...settings };
  const scene = withProbes(await start(all));
  return { ...scene, site: () => scene.appliance.stored('shop')?.app.site };
}

describe.each(MODES)('with member updates by %s', (memberUpdates) => {
  it.each([
    ['a new certificate', SECOND],
    [
      'only another form of the key',
      { ...FIRST, key: createPrivateKey(FIRST.key).export({ type: 'pkcs8', format: 'pem' }) },
    ],
  ])('posts and saves a renewal with %s', async (_, renewed) => {
    const scene = await startHttps({ options: { memberUpdates } });
    expect(scene.site()).toEqual(pairOf(FIRST));
    scene.put(slice(['10.1.0.3']));
    await wait(5000);
    const { saves } = scene.appliance;
    scene.put(tlsSecret('shop', renewed));
    await wait(SETTLE);
    expect([scene.site(), scene.appliance.saves - saves, scene.pool()]).toEqual([pairOf(renewed), 1, ['10.1.0.3']]);
    const posts = scene.posted().length;
    scene.restart();
    await wait(10 * MINUTE);
    expect([scene.posted().length, scene.reasons()]).toEqual([posts, []]);
    expect(keysIn(JSON.stringify([scene.marker(), scene.status()]), FIRST, renewed)).toEqual([]);
  });

  it.each([
    ['is deleted', ({ api }) => api.store.remove('Secret', 'shop', 'web-tls'), 'it does not exist'],
    ['is of another type', ({ put }) => put({ ...tlsSecret('shop', SECOND), type: 'Opaque' }), 'its type is not'],
    ['has the wrong key', ({ put }) => put(tlsSecret('shop', { ...SECOND, key: FIRST.key })), 'does not match'],
    ['has no key', ({ put }) => put(tlsSecret('shop', { ...SECOND, key: '' })), 'not a PEM private key'],
    [
      'has half a chain',
      ({ put }) => put(tlsSecret('shop', { ...SECOND, chain: SECOND.chain.slice(0, 500) })),
      'whole PEM',
    ],
    ['consents to another tenant', ({ put }) => put(tlsSecret('shop', SECOND, { tenant: 'blog' })), 'does not consent'],
    [
      'is forbidden',
      ({ api }) => ((api.fault = (_, { kind }) => (kind === 'Secret' ? 403 : undefined)), api.cutWatches()),
      'RBAC forbids it',
    ],
  ])('keeps the certificate and follows pods when the Secret %s, after a restart too', async (_, spoil, why) => {
    const scene = await startHttps({ options: { memberUpdates } });
    spoil(scene);
    await wait(MINUTE);
    scene.restart();
    await wait(MINUTE);
    expect([scene.posted(), scene.tenant().state]).toEqual([[], 'degraded']);
    expect(scene.said('SecretUnusable')).toContain(why);
    scene.put(slice(['10.1.0.3']));
    await wait(10 * MINUTE);
    expect([scene.pool(), scene.site()]).toEqual([['10.1.0.3'], pairOf(FIRST)]);
  });
});

it('reports when the certificate on the appliance expires', async () => {
  const scene = await startHttps();
  expect(scene.tenant().certificates).toEqual([
    { certificate: 'app/site', secret: 'shop/web-tls', notAfter: '2040-01-01T00:00:00.000Z' },
  ]);
});

it('drops the chain when a renewal has none', async () => {
  const scene = await startHttps();
  scene.put(httpsHub('shop', { template: '{ "broken' }), tlsSecret('shop', { ...SECOND, chain: '' }));
  await wait(SETTLE);
  expect(scene.site()).toEqual({ class: 'Certificate', certificate: SECOND.leaf, privateKey: SECOND.key });
});

it.each([
  ['is unreadable', { template: '{ "broken' }, 'invalid'],
  [
    'has an edit that the appliance refuses',
    { objects: { stray: { class: 'Service_TCP', virtualAddresses: ['192.0.2.44'], virtualPort: 1, pool: 'missing' } } },
    'rejected',
  ],
])('renews after a restart while the ConfigMap %s', async (_, edit, state) => {
  const scene = await startHttps();
  scene.put(httpsHub('shop', edit));
  scene.restart();
  await wait(MINUTE);
  scene.put(tlsSecret('shop', SECOND));
  await wait(MINUTE);
  expect([scene.site(), scene.tenant().state]).toEqual([pairOf(SECOND), state]);
});

it('follows pods under the old certificate while the appliance refuses the new one, and says so without the key', async () => {
  const scene = await startHttps();
  const body = JSON.stringify({ code: 422, message: `bad key ${SECOND.key}` });
  const isRenewal = (request) => request.method === 'POST' && keysIn(String(request.body), SECOND).length > 0;
  scene.intercept((request) => (isRenewal(request) ? { status: 422, body } : undefined));
  scene.put(tlsSecret('shop', SECOND));
  await wait(MINUTE);
  scene.put(slice(['10.1.0.3']));
  await wait(SETTLE);
  expect([scene.pool(), scene.site(), scene.tenant().state]).toEqual([['10.1.0.3'], pairOf(FIRST), 'rejected']);
  expect(scene.said('Rejected')).toContain('bad key');
  expect(keysIn(JSON.stringify(scene.status()), SECOND)).toEqual([]);
});

it('follows pods after a restart and then a bad edit, though AS3 masks a part of its copy', async () => {
  const constants = { class: 'Constants', maskConstants: true, word: 'hunter2' };
  const scene = await startHttps({ objects: [httpsHub('shop', { objects: { constants } }), tlsSecret('shop', FIRST)] });
  scene.restart();
  await wait(MINUTE);
  scene.put(httpsHub('shop', { template: '{ "broken' }), slice(['10.1.0.3']));
  await wait(SETTLE);
  expect([scene.pool(), scene.reasons()]).toEqual([['10.1.0.3'], ['InvalidTemplate']]);
});

it('holds an edit whose new Certificate has no Secret yet, and follows pods', async () => {
  const scene = await startHttps({ objects: [hubOf('shop')] });
  scene.put(httpsHub('shop'), slice(['10.1.0.3']));
  await wait(MINUTE);
  expect([scene.pool(), scene.site(), scene.tenant().state]).toEqual([['10.1.0.3'], undefined, 'held']);
  scene.put(tlsSecret('shop', FIRST));
  await wait(SETTLE);
  expect([scene.site(), scene.reasons()]).toEqual([pairOf(FIRST), []]);
});

it.each([true, false])(
  'asks for a Secret only by name and type, and with the flag (%s)',
  async (certificateSecrets) => {
    const selectors = new Set();
    const onApiRequest = ({ path }) =>
      path.includes('secrets') && selectors.add(new URL(path, 'http://api').searchParams.get('fieldSelector'));
    const scene = await startHttps({ options: { certificateSecrets }, onApiRequest });
    expect([...selectors]).toEqual(certificateSecrets ? ['metadata.name=web-tls,type=kubernetes.io/tls'] : []);
    expect(scene.said('SecretUnusable').includes('--certificate-secrets')).toBe(!certificateSecrets);
  },
);
