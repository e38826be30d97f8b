// The way to the API server: which proxy is chosen, tunnels through it, and an authority that rotates.
import { writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { call, HttpApi, problemFrom } from '../../../src/kube/api.ts';
import { KubeCredentials } from '../../../src/kube/credentials.ts';
import { proxyFor } from '../../../src/kube/proxy.ts';
import { ApiServer } from '../../../src/sim/api-server.ts';
import { listen, selfSignedCertificate } from '../../../src/sim/http.ts';
import { scratchFolder } from '../../support/stage.ts';

const GET = { verb: 'get', path: '/api/v1/namespaces/kube-system' };

it.for([
  ['api.example.com', '', true],
  ['api.example.com', '*', false],
  ['api.example.com', 'other, EXAMPLE.com', false],
  ['api.example.com', '*.example.com', false],
  ['api.example.com', 'ample.com', true],
  ['example.com', '.example.com', true],
  ['example.com', 'example.com:443', false],
  ['example.com:6443', 'example.com:443', true],
  ['10.96.0.1', '10.96.0.0/12', false],
  ['10.96.0.1', '10.0.0.0/12,10.96.0.0/99,10.96.0.0/,0.1,::/0', true],
  ['10.96.0.1:6443', '10.96.0.1:6443', false],
  ['[fd00::1]', 'fd00::/108', false],
  ['[fd00::1]', 'fd00:0::1', false],
  ['[fd00::1]', '[fd00::1]:443', false],
  ['[fd00::1]', '[fd00::1]:80', true],
  ['localhost', '', false],
  ['127.0.0.2', '', false],
  ['[::1]', '', false],
])('for %s with NO_PROXY=%j uses the proxy: %s', ([host, NO_PROXY, proxied]) => {
  const proxy = proxyFor(new URL(`https://${host}`), undefined, { HTTPS_PROXY: 'proxy:3128', NO_PROXY });
  expect(proxy?.href).toBe(proxied ? 'http://proxy:3128/' : undefined);
});

it.for([
  ['https://api', undefined, { HTTPS_PROXY: 'upper', https_proxy: 'lower' }, 'upper'],
  ['https://api', undefined, { HTTPS_PROXY: '', https_proxy: 'lower' }, 'lower'],
  ['https://api', undefined, { https_proxy: 'lower', no_proxy: 'api' }, undefined],
  ['https://api', undefined, { HTTP_PROXY: 'plain' }, undefined],
  ['http://api', undefined, { HTTP_PROXY: 'plain', HTTPS_PROXY: 'upper' }, 'plain'],
  ['https://localhost', 'socks5://own', { HTTPS_PROXY: 'upper', NO_PROXY: '*' }, 'own'],
])('for %s with the proxy-url %s and %j takes %s', ([server, configured, environment, host]) => {
  expect(proxyFor(new URL(server), configured, environment)?.host).toBe(host);
});

async function serve(server) {
  const { port, close } = await listen(server, '127.0.0.1', 0);
  onTestFinished(close);
  return `127.0.0.1:${port}`;
}

async function startKube(port = 0) {
  const tls = await selfSignedCertificate();
  const kube = new ApiServer({ tls });
  const url = new URL(await kube.listen(port));
  onTestFinished(() => kube.close());
  const splice = (client) => {
    const server = connect(Number(url.port), '127.0.0.1');
    for (const socket of [client, server]) socket.on('error', () => {});
    client.pipe(server).pipe(client);
  };
  return { kube, url, splice, trust: { 'certificate-authority-data': btoa(tls.cert) } };
}

function kubeconfig(cluster, path = join(scratchFolder(), 'config')) {
  const contexts = [{ name: 'it', context: { cluster: 'it' } }];
  writeFileSync(path, JSON.stringify({ clusters: [{ name: 'it', cluster }], contexts, 'current-context': 'it' }));
  return path;
}

describe.for([true, false])('with --kube-http2=%s', (http2) => {
  // Only the proxy knows this name.
  const HIDDEN = { server: 'https://api.invalid', 'tls-server-name': 'localhost' };
  function clientOf(path, environment = {}) {
    const api = new HttpApi(new KubeCredentials(path, false, environment), { http2 });
    onTestFinished(() => api.close());
    return api;
  }

  it('tunnels through HTTPS_PROXY, and blames it without its password when it refuses', async () => {
    const { kube, splice, trust } = await startKube();
    const proxy = createHttpServer().on('connect', ({ url, headers }, socket) => {
      const allowed = url === 'api.invalid:443' && headers['proxy-authorization'] === `Basic ${btoa('me:p@ss')}`;
      socket.write(`HTTP/1.1 ${allowed ? 200 : 407} -\r\n\r\n`);
      if (allowed) splice(socket);
    });
    const address = await serve(proxy);
    const get = (login, cluster) => call(clientOf(kubeconfig(cluster), { HTTPS_PROXY: `${login}@${address}` }), GET);
    await get('me:p%40ss', { ...HIDDEN, ...trust });
    await expect(get('me:p%40ss', { server: HIDDEN.server, ...trust })).rejects.toThrow(/altnames/);
    expect([kube.requests.length, kube.sessions]).toEqual([1, Number(http2)]);

    const message = await get('me:hunter2', HIDDEN).catch((error) => problemFrom(error, '').message);
    expect(message).toContain(`the proxy ${address} does not lead to the API server (HTTP 407)`);
    expect(message).not.toContain('hunter2');
  });

  it("tunnels through the kubeconfig's SOCKS proxy", async () => {
    const { kube, splice, trust } = await startKube();
    const proxy = createServer((socket) => {
      socket.once('data', () => {
        socket.write(Buffer.from([5, 0]));
        socket.once('data', () => socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]), () => splice(socket)));
      });
    });
    await call(clientOf(kubeconfig({ ...HIDDEN, ...trust, 'proxy-url': `socks5://${await serve(proxy)}` })), GET);
    expect([kube.requests.length, kube.sessions]).toEqual([1, Number(http2)]);
  });

  it('follows a rotated authority', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const first = await startKube();
    const path = kubeconfig({ server: first.url, ...first.trust });
    const api = clientOf(path);
    await call(api, GET);
    await first.kube.close();
    const second = await startKube(Number(first.url.port));
    await expect(call(api, GET)).rejects.toThrow();
    kubeconfig({ server: first.url, ...second.trust }, path);
    vi.advanceTimersByTime(10_000);
    await call(api, GET);
    expect(second.kube.requests).toHaveLength(1);
  });
});
