// What looks meant for hubsync and has no effect is reported, and other people's keys are not.
import { expect, it } from 'vitest';
import { ignoredIn, readSource } from '../../../src/core/template/read/source.ts';
import { declaration, hubConfigMap, service, tenant } from '../../support/builders.ts';
import { READ_OPTIONS, recordOf } from '../../support/view.ts';

function read({ labels, annotations, data, binaryData }) {
  const manifest = hubConfigMap('hub', 'main', declaration(tenant('shop')), { labels, annotations });
  return readSource(recordOf({ ...manifest, data: { ...manifest.data, ...data }, binaryData }), READ_OPTIONS);
}
const messages = (parts) => ignoredIn(read(parts)).map(({ message }) => message);

it.each([
  [{ annotations: { 'hubsync.io/namespace': 'hunter2' } }, /did you mean the annotation hubsync.io\/namespaces\?/],
  [{ annotations: { 'hubsync.com/adopt': 'true' } }, /mean the annotation hubsync.io\/adopt/],
  [{ annotations: { 'cis.f5.com/namespaces': 'a' } }, /mean the annotation hubsync.io\/namespaces/],
  [{ annotations: { 'cis.f5.com/disable-members': 'a' } }, /mean the annotation cis.f5.com\/disableMembers/],
  [{ annotations: { disableMembers: 'a' } }, /mean the annotation cis.f5.com\/disableMembers/],
  [{ annotations: { 'hubsync.io/colour': 'a' } }, /annotation hubsync.io\/colour is ignored: hubsync knows no/],
  [{ labels: { 'hubsync.io/colour': 'a' } }, /label hubsync.io\/colour is ignored/],
  [{ labels: { overrideAs3: 'true' } }, /mean the label overrideAS3/],
  [{ labels: { isTenantNameServiceNamespaces: 'true' } }, /mean the label isTenantNameServiceNamespace\?/],
  [{ labels: { 'hubsync.io/namespaces': 'shop' } }, /under metadata.annotations/],
  [{ annotations: { isTenantNameServiceNamespace: 'true' } }, /under metadata.labels/],
  [{ annotations: { 'hubsync.io/adopt': 'True' } }, /adopt is ignored: its value must be/],
  [{ annotations: { 'hubsync.io/allow-placeholders': 'hunter2' } }, /its value must be/],
  [{ labels: { isTenantNameServiceNamespace: 'yes' } }, /its value must be/],
  [{ data: { template2: 'hunter2' } }, /data has template2.*only data.template/],
  [{ binaryData: { extra: 'hunter2' } }, /binaryData has extra/],
])('reports %j, and deploys the same template', (parts, message) => {
  expect(messages(parts)).toEqual([expect.stringMatching(message)]);
  expect(messages(parts).join()).not.toContain('hunter2');
  expect(read(parts).tenants).toEqual(read({}).tenants);
});

it.each([
  [{ labels: { as3: undefined, AS3: 'true' } }, /mean the label as3/],
  [{ labels: { overrideAS3: 'false' } }, /switches the whole ConfigMap off/],
  [{ labels: { overrideAS3: 'true' }, annotations: { 'hubsync.io/namespaces': 'a' } }, /no effect on an override/],
])('says why %j deploys nothing', (parts, message) => {
  expect(messages(parts)).toEqual([expect.stringMatching(message)]);
});

it.each([
  { labels: { namespace: 'a', app: 'a', as2: 'a', aws: 'a', type: 'a', 'app.kubernetes.io/name': 'hubsync' } },
  { annotations: { 'meta.helm.sh/release-namespace': 'a', 'example.com/adopt': 'a', as3: 'true' } },
  { annotations: { 'hubsync.io/adopt': 'false' } },
  { labels: { as3: 'false', 'hubsync.io/colour': 'a' } },
])('says nothing of %j', (parts) => {
  expect(messages(parts)).toEqual([]);
});

it('sums up a flood of keys', () => {
  const annotations = Object.fromEntries([...Array(30).keys()].map((index) => [`hubsync.io/key${index}`, '']));
  expect(messages({ annotations }).slice(10)).toEqual(['20 more keys are ignored']);
});

it.each([
  [{ labels: { 'cis.f5.com/as3-pool-member-prioritygroup': '1' } }, /mean the label .*priorityGroup/],
  [{ annotations: { 'cis.f5.com/as3-pool-member-priorityGroup': '1' } }, /under metadata.labels/],
  [{ annotations: { 'cis.f5.com/disableMembers': 'a' } }, /belongs on the hub ConfigMap/],
  [{ annotations: { 'nodeportlocal.antrea.io/enable': 'true' } }, /mean the annotation .*enabled/],
  [{ annotations: { 'cis.f5.com/ipamLabel': 'a', 'cis.f5.com/ip': 'a' }, labels: { tenant: 'a', pool: 'a' } }],
])('judges %j on a Service', (parts, message = undefined) => {
  const { ignored } = recordOf(service('shop', 'web', { tenant: 'shop', ...parts }));
  expect(ignored).toEqual(message && [expect.stringMatching(message)]);
});
