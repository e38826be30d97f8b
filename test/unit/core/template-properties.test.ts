// Any text gives tenants or a problem: never a throw, a hang or a changed prototype.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { declaration, endpointSlice, range, service, tenant } from '../../support/builders.ts';
import { entry, problemIn, renderBody, sourceOf } from '../../support/view.ts';

const RUNS = { seed: 20240229, numRuns: 500 };
const MIB = 1024 * 1024;
const SECRET = 'hunter2 zq';

const sample = declaration({ shop: { ...tenant('shop').shop, remark: SECRET } }, tenant('billing'));
const SAMPLES = [JSON.stringify(sample, null, 1), stringify(sample)];
const TOKENS = [
  ...'{}[],:"\'\\#&*!|>?%@`-\n\r\t \0\ufeff\ud800',
  ...['//', '/*', '*/', ': ', '- ', '---\n', '<<: ', '&a ', '*a ', '!!set ', '!!binary ', '%YAML 1.1\n---\n', '${A}'],
  ...['null', '.inf', '1e999', '__proto__', 'constructor', 'class', 'Tenant', 'declaration'],
];
const token = fc.constantFrom(...TOKENS);
const soup = fc.array(token, { maxLength: 30 }).map((tokens) => tokens.join(''));

function expectVerdict(text, options) {
  const source = sourceOf(text, options);
  expect(source.tenants.size > 0).toBe(source.problem === undefined);
  for (const { problem } of [source, ...source.tenants.values()]) expect(problem?.message ?? '').not.toContain(SECRET);
}

/** Every path in a JSON value. */
const pathsIn = (value) =>
  Object.entries(typeof value === 'object' ? value : {}).flatMap(([key, item]) => [
    [key],
    ...pathsIn(item).map((path) => [key, ...path]),
  ]);

describe('gives tenants or a problem', () => {
  it('for any text', () => {
    fc.assert(fc.property(fc.oneof(fc.string({ unit: 'binary' }), fc.json(), soup), expectVerdict), RUNS);
  });

  it('for any namespace annotation', () => {
    fc.assert(
      fc.property(soup, (namespaces) => expectVerdict(SAMPLES[0], { namespaces })),
      RUNS,
    );
  });

  it('for a template with slips of the hand', () => {
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(8), token), { minLength: 1, maxLength: 3 });
    const edit = (text, [at, cut, put]) => text.slice(0, at % text.length) + put + text.slice((at % text.length) + cut);
    fc.assert(
      fc.property(fc.constantFrom(...SAMPLES), edits, (text, list) => expectVerdict(list.reduce(edit, text))),
      RUNS,
    );
  });

  it('for a template with any value in any place', () => {
    const awkward = fc.constantFrom(null, [], {}, [null], { toString: 1 }, [{ toString: 1 }], { class: 'Pool' });
    const property = fc.property(
      fc.constantFrom(...pathsIn(sample)),
      fc.oneof(awkward, fc.jsonValue()),
      (path, value) => {
        const copy = structuredClone(sample);
        path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = value;
        expectVerdict(JSON.stringify(copy));
      },
    );
    fc.assert(property, RUNS);
  });
});

it('refuses JSON with any one comma missing', () => {
  for (const { index } of SAMPLES[0].matchAll(/,/g)) {
    const text = SAMPLES[0].slice(0, index) + SAMPLES[0].slice(index + 1);
    expect(sourceOf(text).problem.message).toContain('comma is missing');
  }
});

it('refuses JSON that is cut off anywhere', () => {
  for (const end of range(SAMPLES[0].length)) expect(sourceOf(SAMPLES[0].slice(0, end)).problem).toBeDefined();
});

it('passes any data through, from JSON and from YAML', () => {
  const word = fc.stringMatching(/^[\w :#'",&*\\/-]{0,12}$/);
  const leaf = fc.oneof(word, fc.integer(), fc.boolean());
  const data = fc.dictionary(fc.stringMatching(/^[a-z]\w{0,5}$/), fc.oneof(leaf, fc.array(leaf)));
  const property = fc.property(data, fc.constantFrom(JSON.stringify, stringify), (value, write) => {
    const body = { class: 'Tenant', app: { class: 'Application', constants: value } };
    expect(sourceOf(write(declaration({ T: body }))).tenants.get('T').template.body).toEqual(body);
  });
  fc.assert(property, { ...RUNS, numRuns: 200 });
});

describe('limits', () => {
  const holding = (value) => `{"T": {"class": "Tenant", "app": {"class": "Application", "x": ${value}}}}`;
  const nested = (depth) => holding('['.repeat(depth - 3) + ']'.repeat(depth - 3));
  const chain = (length, link) =>
    ['a0: &a0 {k: v}', ...range(length).map((at) => `a${at + 1}: &a${at + 1} ${link(`*a${at}`)}`)].join('\n');

  it.each([
    ['JSON', ''],
    ['YAML', '---\n'],
  ])('allow 64 levels of %s and no more', (_, head) => {
    expect(problemIn(sourceOf(head + nested(64)))).toBeUndefined();
    expect(sourceOf(head + nested(65)).problem.message).toContain('64 levels');
  });

  it('allow 1 MiB and no more', () => {
    expect(problemIn(sourceOf(nested(4).padEnd(MIB)))).toBeUndefined();
    expect(sourceOf(nested(4).padEnd(MIB + 1)).problem.message).toContain('1 MiB');
    expect(sourceOf(holding(`"${'é'.repeat(MIB / 2)}"`)).problem.message).toContain('1 MiB');
  });

  it.each([
    ['open JSON lists', '['.repeat(MIB), /64 levels/],
    ['open JSON objects', '{"a":'.repeat(MIB / 5), /64 levels/],
    ['an open comment', `{/*${'*'.repeat(MIB - 3)}`, /comment/],
    ['nested flow YAML', `a: ${'['.repeat(20_000)}${']'.repeat(20_000)}`, /64 levels/],
    ['nested YAML lists', '- '.repeat(20_000), /64 levels/],
    ['nested YAML keys', `${'? '.repeat(20_000)}a\nb: 1`, /line \d+/],
    ['nested YAML lists before another key', `a:\n  ${'- '.repeat(20_000)}x\nb: 1`, /64 levels/],
    ['indented YAML maps', range(1000).reduce((text, at) => `${text}${' '.repeat(at)}a:\n`, ''), /64 levels/],
    ['nesting through aliases', chain(100, (alias) => `[${alias}]`), /64 levels/],
    ['an alias bomb', chain(30, (alias) => `[${Array(9).fill(alias)}]`), /aliases expand/],
    ['a merge-key bomb', chain(50, (alias) => `{<<: [${Array(9).fill(alias)}]}`), /aliases expand/],
    ['a long text aliased often', `a: &a ${'x'.repeat(100_000)}\nb: [${Array(100).fill('*a')}]`, /aliases expand/],
    ['a flood of YAML errors', `a: ${']'.repeat(MIB - 3)}`, /line 1/],
    ['thousands of invalid tenants', `{${range(20_000).map((at) => `"t${at}": 1`)}}`, /line 1/],
    ['an alias inside its anchor', 'a: &a [*a]', /anchor/],
  ])('refuse %s', (_, text, message) => {
    expect(sourceOf(text).problem.message).toMatch(message);
  });

  it.each(['{{a', '${A', '${A-', '$A', ' '])('leave room for 1 MiB of %j in one value', (unit) => {
    const text = holding(JSON.stringify(`${unit.repeat((MIB - 100) / unit.length)}!`));
    expect(sourceOf(text).tenants.get('T').kind).toBe('template');
  });
});

describe('names that JavaScript objects inherit', () => {
  it.each([
    '{"__proto__": {"polluted": 1}}',
    '{"T": {"class": "Tenant", "\\u005f_proto__": {"polluted": 1}}}',
    'T:\n  __proto__: {polluted: 1}',
    'T:\n  <<: {"__proto__": {polluted: 1}}',
  ])('are refused in %j', (text) => {
    expect(sourceOf(text).problem.message).toContain('no such name');
    expect({}.polluted).toBeUndefined();
  });

  it.each(['constructor', 'prototype', 'toString', 'hasOwnProperty'])('work like any other: %s', (name) => {
    const source = sourceOf(declaration(tenant(name), tenant('b')), { namespaces: 'b: [x]' });
    expect(source.tenants.get(name).template.settings.lookup).toEqual(['hub']);

    const { body } = renderBody(tenant('T', { app: name, pools: [name] }).T, [
      service('shop', 'web', { tenant: 'T', app: name, pool: name }),
      endpointSlice('shop', 'web', ['10.0.0.1']),
    ]);
    expect(body[name][name].members).toEqual([entry(['10.0.0.1'])]);
  });
});
