// The ownership marker. Appliances hold markers of format 1, so the literals here must keep working in every release.
import { describe, expect, it } from 'vitest';
import { contentDigest } from '../../../src/core/digest.ts';
import { makeMarker, readStored, recoverTemplate, withMarker } from '../../../src/core/plan/marker.ts';
import { bodyOf, entry, templateOf } from '../../support/view.ts';

// SHA-256, in base64url, of JSON with sorted keys: of the tenant as posted, and of [source, template, settings].
const CONTENT_DIGEST = 't1JVncXnuBnE4FdbEbH_k3aXNgfmUfT7i23JRLId5PU';
const TEMPLATE_DIGEST = 'iX2TFxiVz_aQln_u9qw9Ptgbm3jXzgtzyiTmrUCwU_0';
const MARKER =
  `{"format":1,"owner":"cluster-1","source":"hub/main","template":"${TEMPLATE_DIGEST}","digest":"${CONTENT_DIGEST}",` +
  '"settings":{"schemaVersion":"3.50.0","lookup":["shop"]},' +
  '"slots":{"app/web":[{"servicePort":80,"serverAddresses":[]},{"servicePort":80,"serverAddresses":["192.0.2.9"]}]}}';

const withFirst = (member) => bodyOf({ web: [member, entry(['192.0.2.9'], { servicePort: 80 })] }, { remark: 'café' });
const [declared, posted] = [withFirst(entry([], { servicePort: 80 })), withFirst(entry(['10.0.0.1']))];
const template = templateOf({ T: declared }, { namespaces: 'shop' });
const marked = (hubsync) => ({ ...posted, constants: { class: 'Constants', hubsync } });

describe('a marker of format 1', () => {
  it('is opened, and still matches its tenant and its ConfigMap', () => {
    expect(readStored({ ...marked(MARKER), optimisticLockKey: 'key' })).toEqual({
      body: posted,
      digest: CONTENT_DIGEST,
      marker: JSON.parse(MARKER),
      lockKey: 'key',
    });
    expect(template.digest).toBe(TEMPLATE_DIGEST);
  });

  it('gives the template back', () => {
    const stored = readStored(marked(MARKER));
    expect(recoverTemplate('T', stored, stored.marker)).toEqual({ ...template, incomplete: false });
  });

  it('is what this release writes', () => {
    const { constants } = withMarker(posted, makeMarker(template, 'cluster-1', contentDigest(posted)));
    expect(JSON.parse(constants.hubsync)).toEqual(JSON.parse(MARKER));
  });

  it('may gain fields', () => {
    expect(readStored(marked(MARKER.replace('{', '{"later":1,'))).marker.owner).toBe('cluster-1');
  });
});

it.each([
  ['a later format', MARKER.replace('"format":1', '"format":2')],
  ['a cut text', MARKER.slice(0, -1)],
  ['no owner', MARKER.replace('"owner"', '"other"')],
  ['a path for a namespace', MARKER.replace('"shop"', '"../shop"')],
  ['a null slot', MARKER.replace('[{', '[null,{')],
  ['another type', 1],
])('takes a marker with %s for unreadable, not for absent', (_, text) => {
  expect(readStored(marked(text)).marker).toBe('unreadable');
});

it.each([
  ['constants of its own', { class: 'Constants', team: 'a' }],
  ['masked constants', { class: 'Constants', maskConstants: true, key: 'a' }],
])('marks a tenant with %s and leaves them as they are', (_, constants) => {
  const sent = withMarker({ ...posted, constants }, JSON.parse(MARKER));
  expect(sent.constants).toMatchObject(constants);
  expect('hubsync' in sent.constants).toBe(!constants.maskConstants);
  expect(readStored(sent)).toMatchObject({ marker: JSON.parse(MARKER) });
  expect(readStored(sent).body).toEqual({ ...posted, constants });
});

it('does not trust a template recovered from a masked copy', () => {
  const stored = readStored({ ...marked(MARKER), label: '**MASKED**' });
  expect(recoverTemplate('T', stored, stored.marker).incomplete).toBe(true);
});

it('notices a changed passphrase in a template, but not its re-encryption by AS3', () => {
  const [a, b] = ['a', 'b'].map((ciphertext) => ({ ...posted, app: { ...posted.app, cert: { ciphertext } } }));
  expect(contentDigest(a)).toBe(contentDigest(b));
  expect(templateOf({ T: a }).digest).not.toBe(templateOf({ T: b }).digest);
});
