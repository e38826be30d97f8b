// Which ConfigMap decides a tenant, with which overrides, and when a tenant that is not seen counts as gone.
import { describe, expect, it } from 'vitest';
import { Catalog } from '../../../src/core/template/catalog.ts';
import { declaration, tenant } from '../../support/builders.ts';
import { READ_OPTIONS, sourceOf } from '../../support/view.ts';

const shop = declaration(tenant('shop'));
const other = declaration(tenant('other'));
const source = (name, template, options) => sourceOf(template, { name, ...options });
const off = { labels: { as3: 'false' } };

function catalogOf(sources, overrideId) {
  const catalog = new Catalog({ ...READ_OPTIONS, overrideId });
  for (const each of sources) catalog.set(each.id, each);
  return catalog;
}

/**
 * `from` names the ConfigMap that the appliance's tenant came from, `unseen` those whose watch is down, and `deleted`
 * those deleted a moment ago.
 */
function intentOf(sources, { name = 'shop', from, overrides, unseen = [], deleted = [], overrideId } = {}) {
  const present = from && { source: `hub/${from}`, settings: { lookup: [], overrides } };
  const hub = {
    covers: (id) => !unseen.includes(id),
    justDeleted: (id) => deleted.includes(id),
    isComplete: () => unseen.length === 0,
  };
  return catalogOf(sources, overrideId).intent(name, present, hub);
}

const summary = ({ kind, source: id, problem }) => [kind, id, problem?.reason].join(' ').trim();

describe('the table above Catalog.intent', () => {
  const empty = { shop: { class: 'Tenant' } };
  const rival = source('b', shop);
  const ours = { from: 'a' };

  it.each([
    [1, 'an unreadable holder', [source('a', '{'), rival], ours, 'keep hub/a InvalidTemplate'],
    [1, 'a holder that is not watched', [source('a', shop)], { ...ours, unseen: ['hub/a'] }, 'keep hub/a'],
    [2, 'a holder just deleted', [rival], { ...ours, deleted: ['hub/a'] }, 'keep hub/a'],
    [2, 'a missing holder in a partly unseen hub', [rival], { ...ours, unseen: ['far/x'] }, 'keep hub/a'],
    [3, 'a template in the holder', [source('a', shop), rival], ours, 'deploy hub/a'],
    [3, 'a template in a rival, with the holder long gone', [rival], ours, 'deploy hub/b'],
    [4, 'an empty tenant', [source('a', empty), rival], ours, 'remove hub/a'],
    [5, 'an empty tenant beside a fault', [source('a', { ...empty, other: 1 })], ours, 'keep hub/a InvalidTemplate'],
    [5, 'an invalid tenant', [source('a', { shop: 1 }), rival], ours, 'keep hub/a InvalidTemplate'],
    [5, 'an override just deleted', [rival], { from: 'b', overrides: ['hub/o'], deleted: ['hub/o'] }, 'keep hub/b'],
    [6, 'a tenant that is not ours', [source('a', '{"shop":')], { unseen: ['far/x'] }, 'undeclared'],
    [7, 'a fault elsewhere in the holder', [source('a', { other: 1 })], ours, 'keep hub/a InvalidTemplate'],
    [7, 'a partly unseen hub', [source('a', shop, off)], { ...ours, unseen: ['far/x'] }, 'keep hub/a'],
    [8, 'a holder switched off', [source('a', shop, off)], ours, 'remove hub/a'],
    [9, 'Common in a holder switched off', [source('a', shop, off)], { ...ours, name: 'Common' }, 'undeclared hub/a'],
    [9, 'a holder just deleted, with no rival', [], { ...ours, deleted: ['hub/a'] }, 'undeclared hub/a'],
  ])('row %i: %s', (_row, _case, sources, options, expected) => {
    expect(summary(intentOf(sources, options))).toBe(expected);
  });
});

describe('a tenant', () => {
  const [old, young] = [source('z', shop, { year: 2001 }), source('b', shop)];
  const dryRun = source('a', { ...shop, action: 'dry-run' }, { year: 2000 });
  const swallowed = declaration({ other: { ...tenant('other').other, ...tenant('shop') } });

  it.each([
    ['goes to the oldest ConfigMap', [young, old], {}, 'deploy hub/z'],
    ['goes to the first by name among equals', [young, source('a', shop)], {}, 'deploy hub/a'],
    ['stays with its present source', [old, young], { from: 'b' }, 'deploy hub/b'],
    ['moves when its source drops it', [source('a', other), young], { from: 'a' }, 'deploy hub/b'],
    ['moves when its source is switched off', [source('a', shop, off), young], { from: 'a' }, 'deploy hub/b'],
    ['is not claimed by a dry run', [dryRun, young], {}, 'deploy hub/b'],
    ['is kept when its source turns to a dry run', [dryRun], { from: 'a' }, 'keep hub/a DryRun'],
    ['stays with a broken source', [source('a', '{'), old], { from: 'a' }, 'keep hub/a InvalidTemplate'],
    ['stays with an unseen source', [old], { from: 'a', unseen: ['hub/a'] }, 'keep hub/a'],
    ['is kept while part of the hub is unseen', [], { from: 'a', unseen: ['far/x'] }, 'keep hub/a'],
    ['is kept if a broken text names it', [source('b', '{"shop":')], { from: 'a' }, 'keep hub/a InvalidTemplate'],
    ['is kept if it slipped into another', [source('a', swallowed)], { from: 'a' }, 'keep hub/a InvalidTemplate'],
    ['is not kept by an unrelated broken text', [source('b', '{"shopping":')], { from: 'a' }, 'undeclared hub/a'],
    ['is undeclared when its source drops it', [source('a', other)], { from: 'a' }, 'undeclared hub/a'],
    ['is removed by as3: "false"', [source('a', shop, off)], { from: 'a' }, 'remove hub/a'],
    ['named Common is not', [source('a', shop, off)], { name: 'Common', from: 'a' }, 'undeclared hub/a'],
    ['is removed when empty', [source('a', { shop: { class: 'Tenant' } })], { from: 'a' }, 'remove hub/a'],
    ['is not removed by a rival', [young, source('a', { shop: { class: 'Tenant' } })], { from: 'b' }, 'deploy hub/b'],
  ])('%s', (_, sources, options, expected) => {
    expect(summary(intentOf(sources, options))).toBe(expected);
  });

  it('is reported on the ConfigMap that loses it', () => {
    expect(intentOf([young, old]).rivals).toMatchObject([
      { reason: 'TenantConflict', configMap: 'hub/b', tenant: 'shop', message: expect.stringContaining('hub/z') },
    ]);
  });
});

describe('an edit touches', () => {
  const before = declaration(tenant('shop'), tenant('other'));

  it.each([
    ['nothing when only the layout changes', source('a', JSON.stringify(before, null, 4)), []],
    ['only the changed tenant', source('a', declaration(tenant('shop', { pools: 2 }), tenant('other'))), ['shop']],
    ['a dropped tenant', source('a', shop), ['other']],
    ['all, on adoption', source('a', before, { annotations: { 'hubsync.io/adopt': 'true' } }), ['other', 'shop']],
    ['all, on deletion', undefined, ['other', 'shop']],
  ])('%s', (_, next, touched) => {
    expect([...new Set(catalogOf([source('a', before)]).set('hub/a', next).tenants)].sort()).toEqual(touched);
  });

  it('whatever a broken text mentions, and whatever came from it', () => {
    const change = catalogOf([source('a', before)]).set('hub/b', source('b', '{"other":'));
    expect(change).toEqual({ tenants: ['other'], opaque: true });
  });
});

describe('overrides', () => {
  const main = source('main', shop);
  const override = (name, template, overrideAS3 = 'true') =>
    source(name, template, { labels: { as3: undefined, overrideAS3 } });
  const patch = (fields) => ({ declaration: { shop: fields } });
  const [a, b] = [override('a', patch({ remark: 'a', label: 'a' })), override('b', patch({ remark: 'b' }))];

  it('merge objects and replace lists', () => {
    const change = patch({ app: { pool0_vs: { virtualAddresses: ['192.0.2.9'] } } });
    const expected = tenant('shop').shop;
    expected.app.pool0_vs.virtualAddresses = ['192.0.2.9'];
    expect(intentOf([main, override('a', change)]).template.body).toEqual(expected);
  });

  it.each([
    ['apply in name order', [b, a], {}, { remark: 'b', label: 'a' }],
    ['are narrowed by the flag', [a, b], { overrideId: 'hub/b' }, { remark: 'b' }],
    ['stop with overrideAS3: "false"', [override('a', patch({ remark: 'a' }), 'false')], {}, {}],
    ['do not hold up other tenants when broken', [override('a', '{"other":')], {}, {}],
  ])('%s', (_, overrides, options, added) => {
    expect(intentOf([main, ...overrides], options).template.body).toEqual({ ...tenant('shop').shop, ...added });
  });

  it.each([
    ['create no tenant', [override('a', shop)], {}, 'undeclared'],
    ['keep the tenant when they spoil it', [main, override('a', patch({ app: null }))], {}, 'keep'],
    ['keep the tenant when they break', [main, override('a', '{')], { from: 'main', overrides: ['hub/a'] }, 'keep'],
    ['keep the tenant while unseen', [main], { from: 'main', overrides: ['far/a'], unseen: ['far/a'] }, 'keep'],
    ['are awaited when the flag names one', [main], { overrideId: 'far/a', unseen: ['far/a'] }, 'keep'],
  ])('%s', (_, sources, options, kind) => {
    expect(intentOf(sources, options).kind).toBe(kind);
  });
});
