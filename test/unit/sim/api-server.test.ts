// The stand-in API server, as an HTTP client sees it.

import { once } from 'node:events';
import { connect } from 'node:http2';
import { createInterface } from 'node:readline';
import { request } from 'undici';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { ApiServer } from '../../../src/sim/api-server.ts';
import { selfSignedCertificate } from '../../../src/sim/http.ts';

const PODS = '/api/v1/namespaces/ns/pods';
const pod = (name: string, labels = {}) => ({ kind: 'Pod', metadata: { name, namespace: 'ns', labels } });

let api: ApiServer;
let url: string;
beforeEach(async () => {
  api = new ApiServer();
  url = await api.listen();
  [pod('a', { app: 'web' }), pod('b', { app: 'db' }), pod('c')].forEach((object) => api.apply(object));
});
afterEach(() => api.close());

async function call(path: string, method = 'GET', body?: object, type = 'json') {
  const headers = { 'content-type': `application/${type}` };
  const reply = await request(url + path, { method, headers, body: JSON.stringify(body), reset: true });
  return { status: reply.statusCode, ...JSON.parse(await reply.body.text()), code: reply.statusCode };
}

const names = (list: { items: { metadata: { name: string } }[] }) => list.items.map((item) => item.metadata.name);

async function watch(query: string) {
  const { body } = await request(`${url}${PODS}?watch=true&${query}`);
  const events: string[] = [];
  api.endWatches();
  for await (const line of createInterface(body)) {
    const { type, object } = JSON.parse(line);
    events.push(`${type} ${object.code ?? object.metadata.name ?? object.metadata.resourceVersion}`);
  }
  return events;
}

test.each([
  ['labelSelector=app', 'ab'],
  ['labelSelector=!app', 'c'],
  ['labelSelector=app=web', 'a'],
  ['labelSelector=app!=web', 'bc'],
  ['labelSelector=app+in+(web,+db),app!=db', 'a'],
  ['labelSelector=app+notin+(web,db)', 'c'],
  ['fieldSelector=metadata.name=b', 'b'],
])('%s selects %s', async (query, expected) => {
  expect(names(await call(`${PODS}?${query}`)).join('')).toBe(expected);
});

test('the pages of a list show one moment, until a compaction', async () => {
  const first = await call(`${PODS}?limit=2`);
  api.remove('Pod', 'ns', 'c');
  const next = `${PODS}?limit=2&continue=${first.metadata.continue}`;
  expect([names(first), names(await call(next))]).toEqual([['a', 'b'], ['c']]);
  api.compact();
  expect((await call(next)).code).toBe(410);
});

test('a watch replays what its selector saw, until a compaction', async () => {
  const from = `resourceVersion=${(await call(PODS)).metadata.resourceVersion}`;
  [pod('a'), pod('b', { app: 'web' }), pod('c', { app: 'web' })].forEach((object) => api.apply(object));
  const events = await watch(`${from}&labelSelector=app&allowWatchBookmarks=true`);
  expect(events).toEqual(['DELETED a', 'MODIFIED b', 'ADDED c', 'BOOKMARK 7']);
  api.compact();
  expect(await watch(from)).toEqual(['ERROR 410']);
});

test('an open watch is listed, and can be cut', async () => {
  const { body } = await request(`${url}${PODS}?watch=1`);
  expect(api.openWatches()).toEqual([PODS]);
  api.cutWatches();
  await expect(body.text()).rejects.toThrow();
});

test('a stale lease update conflicts', async () => {
  const leases = '/apis/coordination.k8s.io/v1/namespaces/ns/leases';
  const create = () => call(leases, 'POST', { metadata: { name: 'l' } });
  const { metadata } = await create();
  const update = () => call(`${leases}/l`, 'PUT', { metadata });
  expect([(await create()).code, (await update()).code, (await update()).code]).toEqual([409, 200, 409]);
});

test('a status patch merges conditions by type', async () => {
  const patch = (type: string, status: string) =>
    call(`${PODS}/a/status`, 'PATCH', { status: { conditions: [{ type, status }] } }, 'strategic-merge-patch+json');
  await patch('Ready', 'True');
  await patch('Gate', 'False');
  expect((await patch('Gate', 'True')).status.conditions).toEqual([
    { type: 'Ready', status: 'True' },
    { type: 'Gate', status: 'True' },
  ]);
});

test('state outlives a restart; tokens and interceptions apply at once', async () => {
  await api.close();
  expect(await api.listen()).toBe(url);
  expect((await call('/api/v1/namespaces/kube-system')).metadata.uid).toMatch(/^[\da-f-]{36}$/);
  api.token = 'secret';
  expect((await call(PODS)).code).toBe(401);
  api.intercept = () => ({ status: 429, body: '{}' });
  expect((await call(PODS)).code).toBe(429);
  api.intercept = () => 'reset';
  await expect(call(PODS)).rejects.toThrow();
});

test('over TLS it speaks HTTP/2, with a stream limit, GOAWAY and resets', async () => {
  const tls = await selfSignedCertificate();
  const secure = new ApiServer({ tls, maxConcurrentStreams: 7 });
  onTestFinished(() => secure.close());
  const session = connect(await secure.listen(), { ca: tls.cert });
  expect((await once(session, 'remoteSettings'))[0].maxConcurrentStreams).toBe(7);
  const stream = session.request({ ':path': `${PODS}?watch=true` });
  await once(stream, 'response');
  secure.goaway();
  await once(session, 'goaway');
  secure.apply(pod('late'));
  expect(String(await once(stream, 'data'))).toContain('"late"');
  secure.cutWatches();
  await expect(once(stream, 'close')).rejects.toThrow('NGHTTP2_INTERNAL_ERROR');
});
