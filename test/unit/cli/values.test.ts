// Flag values are read as CIS and people write them, and a bad one is refused without being repeated.
import { describe, expect, it } from 'vitest';
import * as values from '../../../src/cli/values.ts';

const HEX = 'ab'.repeat(32);
const kept = (...texts) => Object.fromEntries(texts.map((text) => [text, text]));

describe.each([
  ['a boolean', values.parseBoolean, { true: true, True: true, 1: true, FALSE: false, f: false }, ['yes', 'on', '']],
  ['seconds', values.parseSeconds, { 0: 0, 30: 30_000, 0.25: 250, '5s': 5000 }, ['-1', '5m', '1e3', '1,5', '9999999']],
  ['a count', values.integerUpTo(65535), { 0: 0, 65535: 65535 }, ['65536', '-1', '1.5', '0x10', '']],
  ['a choice', values.oneOf(['auto', 'nodeport']), { auto: 'auto', NodePort: 'nodeport' }, ['pods']],
  ['a namespace', values.parseNamespace, kept('shop', '007', 'a-b'), ['Shop', 'a.b', '../x', 'a'.repeat(64)]],
  ['an object', values.parseObjectId, kept('hub/ca.crt'), ['certs', '/certs', 'hub/', 'a/b/c', 'hub/..']],
  [
    'a selector',
    values.parseSelector,
    kept('hub', '!hub', 'a=', 'example.com/a==b, c != d', 'a in (b, c),d notin (e)'),
    ['a:b', 'a=b,', 'a b', 'a in (b', 'a=b&watch=1'],
  ],
  [
    'an appliance',
    (text) => values.parseApplianceUrl(text).origin,
    {
      'bigip.example.com': 'https://bigip.example.com',
      '192.0.2.1:8443': 'https://192.0.2.1:8443',
      '[2001:db8::1]': 'https://[2001:db8::1]',
      'https://192.0.2.1:443/': 'https://192.0.2.1',
    },
    ['http://192.0.2.1', '192.0.2.1/mgmt', 'admin:hunter2@192.0.2.1', '192.0.2.1?x', '192.0.2.1:99999', '2001:db8::1'],
  ],
  [
    'a listen address',
    (text) => Object.values(values.parseListenAddress(text)),
    {
      ':8080': [undefined, 8080],
      '0.0.0.0:80': [undefined, 80],
      '[::]:80': [undefined, 80],
      'localhost:0': ['localhost', 0],
      '[::1]:80': ['::1', 80],
    },
    ['8080', 'localhost', ':65536', '::1:80'],
  ],
  [
    'a fingerprint',
    values.parseFingerprint,
    { [HEX]: HEX, [`sha256:${HEX}`]: HEX, [`SHA256 Fingerprint=${Array(32).fill('AB').join(':')}`]: HEX },
    [HEX.slice(24), `${HEX}ab`, 'z'.repeat(64)],
  ],
  [
    'a log level',
    values.parseLogLevel,
    { AS3DEBUG: 'debug', INFO: 'info', Warning: 'warn', warn: 'warn', CRITICAL: 'fatal', trace: 'trace' },
    ['verbose', 'constructor'],
  ],
])('%s', (_, parse, good, bad) => {
  it.each(Object.entries(good))('may be %j', (text, expected) => {
    expect(parse(text)).toEqual(expected);
  });

  it.each(bad)('may not be %j', (text) => {
    expect(() => parse(text)).toThrow(values.UsageError);
    expect(() => parse(text)).toThrow(
      text ? expect.objectContaining({ message: expect.not.stringContaining(text) }) : /must/,
    );
  });
});
