// What a readable template declares: its tenants, what applies to all of them, and where their Services are sought.
import { describe, expect, it } from 'vitest';
import { declaration, range, tenant } from '../../support/builders.ts';
import { bodyOf, entry, problemIn, sourceOf, templateOf } from '../../support/view.ts';

const shop = tenant('shop');
const kindsIn = ({ tenants }) => Object.fromEntries([...tenants].map(([name, { kind }]) => [name, kind]));

describe('tenants', () => {
  it('reads fifty of them, and no property of the declaration as one', () => {
    const extras = { id: 'x', label: 'x', remark: 'x', updateMode: 'complete', controls: { class: 'Controls' } };
    const names = range(50).map((index) => `T${index}`);
    const source = sourceOf(declaration(extras, ...names.map((name) => tenant(name))));
    expect(kindsIn(source)).toEqual(Object.fromEntries(names.map((name) => [name, 'template'])));
  });

  it.each([
    ['no application', { class: 'Tenant' }],
    ['only constants', { class: 'Tenant', constants: { class: 'Constants', a: 1 } }],
    ['enable: false', { ...shop.shop, enable: false }],
  ])('takes one with %s for a deletion', (_, body) => {
    expect(kindsIn(sourceOf(declaration({ shop: body })))).toEqual({ shop: 'empty' });
  });

  it.each([
    ['members as an object', bodyOf({ p: entry([]) }), '/bad/app/p/members: must be a list'],
    ['a null member', bodyOf({ p: [null] }), '/bad/app/p/members/0:'],
    ['null addresses', bodyOf({ p: [entry(null)] }), '/members/0/serverAddresses:'],
    ['a slot without a port', bodyOf({ p: [{ serverAddresses: [] }] }), '/members/0/servicePort:'],
    ['a named port', bodyOf({ p: [entry([], { servicePort: 'http' })] }), '/members/0/servicePort:'],
    ['a port out of range', bodyOf({ p: [entry([], { servicePort: 65536 })] }), '/members/0/servicePort:'],
    ['a negative priority group', bodyOf({ p: [entry([], { priorityGroup: -1 })] }), '/members/0/priorityGroup:'],
    ['a mistyped class', { ...shop.shop, class: 'tenant' }, '"class": "Tenant"'],
    ['a mistyped application class', { class: 'Tenant', app: { class: 'Aplication' } }, '"class": "Application"'],
    ['a null application', { class: 'Tenant', app: null }, '/bad/app:'],
    ['another tenant inside it', { ...shop.shop, ...tenant('inner') }, '/bad/inner:'],
    ['enable as text', { ...shop.shop, enable: 'false' }, '/bad/enable:'],
    ['no body', null, '"class": "Tenant"'],
  ])('refuses one with %s, but not its neighbour', (_, bad, message) => {
    const source = sourceOf(declaration({ bad }, shop));
    expect(kindsIn(source)).toEqual({ bad: 'unusable', shop: 'template' });
    expect(problemIn(source)).toMatchObject({ tenant: 'bad', message: expect.stringContaining(message) });
  });

  it('refuses the partition of --bigip-partition', () => {
    const source = sourceOf(declaration(shop, tenant('k8s')), { reservedPartitions: ['k8s'] });
    expect(kindsIn(source)).toEqual({ shop: 'template', k8s: 'unusable' });
  });

  const controls = { class: 'Controls', dryRun: true };
  it.each([
    ['the action', { ...declaration(shop, tenant('b')), action: 'dry-run' }, 'unusable'],
    ['the declaration', declaration(shop, tenant('b'), { controls }), 'unusable'],
    ['one tenant', declaration({ shop: { ...shop.shop, controls } }, tenant('b')), 'template'],
    ['an empty tenant', declaration({ shop: { class: 'Tenant', controls } }, tenant('b')), 'template'],
  ])('deploys nothing for which %s asks a dry run', (_, template, b) => {
    expect(kindsIn(sourceOf(template))).toEqual({ shop: 'unusable', b });
    expect(problemIn(sourceOf(template)).reason).toBe('DryRun');
  });

  it.each([
    ['a plain tenant', shop, 7],
    ['a tenant with its own', { shop: { ...shop.shop, defaultRouteDomain: 0 } }, 0],
    ['Common', tenant('Common', { app: 'Shared' }), undefined],
  ])('applies --default-route-domain as a default to %s', (_, tenants, expected) => {
    expect(templateOf(tenants, { defaultRouteDomain: 7 }).body.defaultRouteDomain).toBe(expected);
  });

  it('drops the marker and lock key of a tenant that was copied from an appliance', () => {
    const copied = { ...shop.shop, optimisticLockKey: 'abc', constants: { class: 'Constants', hubsync: '{}' } };
    expect(templateOf({ shop: copied })).toEqual(templateOf(shop));
  });
});

describe('the whole ConfigMap', () => {
  it.each([
    ['no tenant', declaration(), /declares no tenant/],
    ['no declaration', { class: 'AS3' }, /"class": "ADC"/],
    ['the action remove', { ...declaration(shop), action: 'remove' }, /\/action:/],
    ['persist as text', { ...declaration(shop), persist: 'false' }, /\/persist:/],
    ['a placeholder for a sync group', { ...declaration(shop), syncToGroup: '${GROUP}' }, /placeholder/],
    ['another target', { ...declaration(shop), targetHost: '192.0.2.1' }, /--bigip-url/],
    ['a tenant outside the declaration', { ...declaration(shop), ...tenant('b') }, /\/b: .*inside "declaration"/],
    ['a number for a version', declaration(shop, { schemaVersion: 3.5 }), /schemaVersion/],
  ])('is invalid with %s', (_, template, message) => {
    expect(sourceOf(template).problem.message).toMatch(message);
    expect(kindsIn(sourceOf(template))).toEqual({});
  });

  it.each([undefined, 'True', 'yes'])('is invalid with the label as3: %s', (as3) => {
    expect(sourceOf(declaration(shop), { labels: { as3 } }).problem.message).toContain('label as3');
  });

  it('is not read at all with as3: "false"', () => {
    const source = sourceOf('{ broken', { labels: { as3: 'false' } });
    expect([source.problem, source.tenants.size]).toEqual([undefined, 0]);
  });

  it('passes persist, syncToGroup and schemaVersion on to its tenants', () => {
    const wrapper = { persist: false, syncToGroup: '/Common/pair' };
    expect(templateOf(shop, { wrapper }).settings).toEqual({ ...wrapper, schemaVersion: '3.50.0', lookup: ['hub'] });
  });

  it('passes its constants on only to tenants that point to them', () => {
    const constants = { class: 'Constants', note: 'x' };
    const pointing = { shop: { ...shop.shop, remark: '`=/constants/note`' } };
    expect(templateOf({ ...pointing, constants }).settings.constants).toEqual(constants);
    expect(templateOf({ ...shop, constants }).settings.constants).toBeUndefined();
  });
});

describe('where Services are looked for', () => {
  const both = declaration(shop, tenant('AS3_1'));
  const labels = { isTenantNameServiceNamespace: 'true' };

  it.each([
    [{}, ['hub'], ['hub']],
    [{ hubMode: true }, 'any', 'any'],
    [{ hubMode: true, labels }, ['shop'], []],
    [{ labels: { isTenantNameServiceNamespace: 'false' } }, ['hub'], ['hub']],
    [{ hubMode: true, labels, namespaces: 'b, a,b' }, ['a', 'b'], ['a', 'b']],
    [{ namespaces: ' a\nb,\n' }, ['a', 'b'], ['a', 'b']],
    [{ namespaces: '007' }, ['007'], ['007']],
    [{ namespaces: '["b", a]' }, ['a', 'b'], ['a', 'b']],
    [{ namespaces: '- a\n- b' }, ['a', 'b'], ['a', 'b']],
    [{ namespaces: 'shop: [a, b]\nAS3_1: c, d' }, ['a', 'b'], ['c', 'd']],
    [{ namespaces: '{"AS3_1": ["a"]}' }, ['hub'], ['a']],
    [{ namespaces: 'AS3_1:\r\n  - a\r\n', labels }, ['shop'], ['a']],
    [{ namespaces: 'AS3_1: a', hubMode: true }, 'any', ['a']],
  ])('follows %j', (options, ...lookups) => {
    expect([...sourceOf(both, options).tenants.values()].map((each) => each.template.settings.lookup)).toEqual(lookups);
  });

  it.each([' ', 'Shop', '*', 'a/b', 'a;b', 'shpo: [a]', 'shop: []', 'shop:', 'shop: [a', '${NS}', 'shop: {a: b}'])(
    'refuses the annotation %j, and does not widen the search',
    (namespaces) => {
      const source = sourceOf(both, { namespaces, hubMode: true });
      expect(source.problem.message).toContain('hubsync.io/namespaces');
      expect(source.tenants.size).toBe(0);
    },
  );
});
