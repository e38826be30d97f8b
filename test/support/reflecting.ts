// The real reflector and transport against the API server stand-in, over TLS.
import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { HttpApi } from '../../src/kube/api.ts';
import { KubeCredentials } from '../../src/kube/credentials.ts';
import { Reflector } from '../../src/kube/reflector.ts';
import { ApiServer } from '../../src/sim/api-server.ts';
import { selfSignedCertificate } from '../../src/sim/http.ts';
import { service } from './builders.ts';
import { scratchFolder } from './stage.ts';
import { until } from './wait.ts';

const SERVICES = { kind: 'Service', prefix: '/api/v1', plural: 'services', decode: ({ metadata }) => metadata };

/** Follows the Services of a namespace until `stop` or the end of the test, and notes all that it is told. */
export function follow(reflector, namespace = 'shop') {
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  onTestFinished(() => stopped.abort());
  const seen = {
    names: undefined,
    lists: 0,
    problems: [],
    failing: false,
    stop: () => stopped.abort(),
    holds: (...names) => until(() => seen.names && [...seen.names].sort().join() === names.join()),
  };
  const sink = {
    replace(records) {
      Object.assign(seen, { names: new Set(records.map(({ name }) => name)), lists: seen.lists + 1, failing: false });
    },
    put: ({ name }) => seen.names.add(name),
    remove: ({ name }) => seen.names.delete(name),
    failed: (problem) => (seen.failing = seen.problems.push(problem) > 0),
    recovered: () => (seen.failing = false),
  };
  seen.ended = reflector.run(SERVICES, { namespace }, sink, stopped.signal);
  return seen;
}

/** `server` and `client` are options of the stand-in and of HttpApi. `via` may put another address in between. */
export async function startReflector({ server = {}, client = {}, via = (url) => url, ca = undefined } = {}) {
  const tls = await selfSignedCertificate();
  const kube = new ApiServer({ tls, token: 'first', ...server });
  const url = await via(await kube.listen());
  onTestFinished(() => kube.close());

  const kubeconfig = join(scratchFolder(), 'kubeconfig');
  function useToken(token) {
    const config = {
      clusters: [{ name: 'it', cluster: { server: url, 'certificate-authority-data': btoa(ca ?? tls.cert) } }],
      users: [{ name: 'it', user: { token } }],
      contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
      'current-context': 'it',
    };
    writeFileSync(kubeconfig, JSON.stringify(config));
  }
  useToken('first');
  const api = new HttpApi(new KubeCredentials(kubeconfig, false), { http2: true, ...client });
  onTestFinished(() => api.close());
  const reflector = new Reflector(api);

  return {
    kube,
    tls,
    url,
    api,
    reflector,
    useToken,
    add: (name, namespace = 'shop') => kube.apply(service(namespace, name)),
    watching: (count = 1) => until(() => kube.openWatches().length === count),
    watches: () => kube.requests.filter(({ query }) => query.has('watch')),
  };
}
