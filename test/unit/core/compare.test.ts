// Tenants are compared by meaning, and neither a difference nor an appliance's message shows a secret.
import { describe, expect, it } from 'vitest';
import { compareTenants } from '../../../src/core/compare.ts';
import { scrub } from '../../../src/core/secrets.ts';
import { bodyOf, entry } from '../../support/view.ts';

const [A, B] = ['10.0.0.1', '10.0.0.2'];
const pool = (...members) => bodyOf({ p: members });
const holding = (item) => ({ class: 'Tenant', app: { class: 'Application', item } });

describe('a comparison', () => {
  it.each([
    ['one object per address', pool(entry([B]), entry([A])), pool(entry([A, B]))],
    ['defaults written out', pool(entry([A], { adminState: 'enable', ratio: 1, shareNodes: false })), pool(entry([A]))],
    ['route domain 0', { ...pool(entry([`${A}%0`])), defaultRouteDomain: 0 }, pool(entry([A]))],
    ['a route domain as a suffix', pool(entry([`${A}%5`])), pool(entry([A], { routeDomain: 5 }))],
    ['an empty slot', pool(entry([])), pool()],
    ['a passphrase encrypted again', holding({ ciphertext: 'a', miniJWE: true }), holding({ ciphertext: 'b' })],
  ])('finds no difference in %s', (_, from, to) => {
    expect(compareTenants(from, to)).toEqual([]);
  });

  const path = '/app/p/members';
  it.each([
    [pool(entry([A])), pool(entry([A, '2001:db8::1'])), { path, to: '[2001:db8::1]:8080' }],
    [pool(entry([A, B])), pool(entry([A])), { path, from: `${B}:8080` }],
    [pool(entry([A])), pool(entry([A], { ratio: 2 })), { path, from: `${A}:8080`, to: `${A}:8080 {"ratio":2}` }],
    [
      holding({ virtualPort: 80 }),
      holding({ virtualPort: 81 }),
      { path: '/app/item/virtualPort', from: '80', to: '81' },
    ],
  ])('shows only what changed (%#)', (from, to, difference) => {
    expect(compareTenants(from, to)).toEqual([difference]);
  });

  it.each([
    { class: 'Certificate', privateKey: 'hunter2' },
    { class: 'Certificate', pkcs12: 'hunter2' },
    { class: 'Certificate', passphrase: { ciphertext: 'hunter2' } },
    { class: 'iRule', iRule: { base64: 'hunter2' } },
    { class: 'Monitor', send: 'GET / HTTP/1.1\r\nAuthorization: Basic hunter2' },
    { class: 'WAF_Policy', url: 'https://user:hunter2@example.com/policy' },
    { class: 'Pool', members: [{ servicePort: 80, addressDiscovery: 'aws', secretAccessKey: 'hunter2' }] },
  ])('masks the secret of %j', (item) => {
    const shown = JSON.stringify([compareTenants(undefined, holding(item)), compareTenants(holding(item), pool())]);
    expect(shown).toContain('/app/item');
    expect(shown).not.toContain('hunter2');
  });
});

describe("an appliance's message", () => {
  it.each([
    ['a whole value', { remark: 'open (sesame)' }, 'bad value "open (sesame)" here', 'sesame'],
    ['a line of an iRule', { iRule: 'when X {\n set pw hunter2\n}' }, 'error: [set pw hunter2] here', 'hunter2'],
    ['the start of a key', { privateKey: 'MIIEvQIBADANBgkqhkiG9w0' }, 'cannot read MIIEvQIBAD... here', 'MIIEvQ'],
    ['a decoded passphrase', { ciphertext: btoa('hunter2') }, 'wrong passphrase hunter2 here', 'hunter2'],
    ['a secret with punctuation', { iRule: 'set pw "p@ss!w0rd#1"' }, 'error: [pw "p@ss!w0rd#1"] here', 'w0rd'],
  ])('loses %s', (_, item, message, secret) => {
    expect(scrub(message, holding(item))).toMatch(/\[redacted\].* here$/);
    expect(scrub(message, holding(item))).not.toContain(secret);
  });

  it('keeps names, references and addresses', () => {
    const message = `/billing/app/item: Unable to find /Common/missing_profile for ${A}`;
    const item = { profileHTTP: { bigip: '/Common/missing_profile' }, virtualAddresses: [A], remark: 'billing' };
    expect(scrub(message, { billing: holding(item) })).toBe(message);
  });

  it('becomes one short line', () => {
    expect(scrub('a\r\n'.repeat(100_000), {})).toMatch(/^[a ]{100,600}$/);
  });
});
