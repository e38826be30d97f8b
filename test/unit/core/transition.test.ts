// The template with which Common keeps the objects that an edit removes.
import { expect, it } from 'vitest';
import { transitionTo as transitionFrom } from '../../../src/core/plan/transition.ts';
import { declaredDigest, makeTemplate } from '../../../src/core/template/template.ts';

const POOL = { class: 'Pool' };
const FED = { ...POOL, members: [{ servicePort: 80, serverAddresses: [] }] };
const server = (address) => ({ class: 'Service_HTTP', virtualAddresses: [address] });
const [SERVER, INTERNAL] = [server('192.0.2.1'), { class: 'Service_TCP', virtualType: 'internal' }];
const common = (objects, settings = {}, tenant = 'Common') =>
  makeTemplate({
    tenant,
    source: 'hub/common',
    body: { class: 'Tenant', Shared: { class: 'Application', ...objects } },
    settings: { lookup: 'any', ...settings },
  });
const transitionTo = (edited, present, feeders = {}) => transitionFrom(edited, { ...present, feeders });
const namesIn = (template) => template && Object.keys(template.body.Shared).slice(1).join(' ');

it.each([
  ['keeps a renamed pool', { old: POOL }, { next: POOL }, 'next old'],
  ['keeps a renamed address', { old: { class: 'Service_Address' } }, { next: POOL }, 'next old'],
  ['lets a renamed virtual server go', { old: POOL, vs: SERVER }, { next: POOL, vs2: SERVER }, 'next vs2 old'],
  ['keeps a virtual server whose address is free', { vs: SERVER }, { vs2: server('192.0.2.2') }, 'vs2 vs'],
  ['keeps an internal virtual server', { vs: INTERNAL }, { vs2: INTERNAL }, 'vs2 vs'],
  ['is none if only a virtual server is renamed', { vs: SERVER }, { vs2: SERVER }, undefined],
  ['is none if nothing is added', { old: POOL, next: POOL }, { next: POOL }, undefined],
  ['is none if nothing is removed', { old: POOL }, { old: POOL, next: POOL }, undefined],
])('%s', (_, before, after, names) => {
  expect(namesIn(transitionTo(common(after), common(before)))).toBe(names);
});

it('is none for another tenant', () => {
  expect(transitionTo(common({ next: POOL }, {}, 'shop'), common({ old: POOL }, {}, 'shop'))).toBeUndefined();
});

it('keeps the references of the kept objects, and of no others', () => {
  const before = common(
    { old: POOL, same: POOL, tls: { class: 'Certificate' } },
    { services: { 'Shared/old/5': ['a/old'], 'Shared/same': ['a/same'] }, certificates: { 'Shared/tls': 'a/tls' } },
  );
  const after = common({ next: POOL, same: POOL }, { services: { 'Shared/next': ['a/next'] } });
  expect(transitionTo(after, before).settings).toEqual({
    lookup: 'any',
    services: { 'Shared/old/5': ['a/old'], 'Shared/next': ['a/next'] },
    certificates: { 'Shared/tls': 'a/tls' },
  });
});

const BOTH = { clusters: { blue: 'active', green: 'active' } };
it.each([
  ['in the local cluster', {}, { 'Shared/old': 'a/web' }, { 'Shared/old/0': ['a/web'] }],
  ['in all clusters', BOTH, { 'Shared/old@blue': 'a/web', 'Shared/old@green': 'a/web' }, { 'Shared/old/0': ['a/web'] }],
  ['unless clusters differ in it', BOTH, { 'Shared/old@blue': 'a/web', 'Shared/old@green': 'a/www' }, undefined],
  ['unless a cluster has none', BOTH, { 'Shared/old@blue': 'a/web' }, undefined],
])("names a kept pool's labelled Service %s", (_, settings, feeders, services) => {
  const transition = transitionTo(common({ next: FED }, settings), common({ old: FED }, settings), feeders);
  expect(transition.settings.services).toEqual(services);
});

it('is made again from itself, unchanged', () => {
  const edited = common({ next: FED });
  const first = transitionTo(edited, common({ old: FED }), { 'Shared/old': 'a/web' });
  expect(transitionTo(edited, first)).toEqual(first);
});

it('is not taken for the edit itself', () => {
  const after = common({ next: POOL });
  expect(declaredDigest(transitionTo(after, common({ old: POOL })).digest)).not.toBe(after.digest);
});

it('must not be posted if the appliance has masked a part of a kept object', () => {
  const stored = common({ old: { class: 'Certificate', privateKey: '<redacted>' } });
  expect(transitionTo(common({ next: POOL }), stored).incomplete).toBe(true);
});
