// Kubeconfigs as kubectl reads them: merged files, token files, exec plugins and rotation.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { problemFrom } from '../../../src/kube/api.ts';
import { KubeCredentials } from '../../../src/kube/credentials.ts';
import { scratchFolder } from '../../support/stage.ts';

const SECRET = 'hunter2';
let folder;

beforeEach(() => {
  folder = scratchFolder();
  vi.useFakeTimers({ toFake: ['performance', 'Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
});

function write(name, content) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o700 });
  return path;
}

const config = (host, { name = host, user = { token: host }, cluster = {} } = {}) => ({
  clusters: [{ name, cluster: { server: `https://${host}.test`, ...cluster } }],
  users: [{ name, user }],
  contexts: [{ name, context: { cluster: name, user: name } }],
  'current-context': name,
});
const listing = (...paths) => new KubeCredentials(undefined, false, { KUBECONFIG: paths.join(':') });
const as = (user, cluster) => listing(write('config', config('a', { user, cluster })));
const authorization = async (credentials) => (await credentials.access()).headers.authorization;
const failureOf = (credentials) => credentials.access().catch((error) => problemFrom(error, '').message);

describe('KUBECONFIG', () => {
  it.for([
    ['two files', [config('a'), config('b')]],
    ['a repeated name', [config('a', { name: 'it' }), config('b', { name: 'it' })]],
    ['an empty file', ['', config('a')]],
    ['a first file without a current context', [{ ...config('b'), 'current-context': '' }, config('a')]],
    ['a file that only chooses', [{ 'current-context': 'a' }, config('b'), config('a')]],
    ['a broken entry that is not used', [{ clusters: [{ name: 'b' }], users: null }, config('a')]],
  ])('takes the first definition with %s, and skips missing and repeated files', async ([, files]) => {
    const paths = files.map((content, index) => write(`config${index}`, content));
    const { route, headers } = await listing(join(folder, 'missing'), '', ...paths, paths[0]).access();
    expect([route.server.host, headers.authorization]).toEqual(['a.test', 'Bearer a']);
  });

  it('finds each relative path from the file that has it', async () => {
    const { users, ...rest } = config('a', {
      user: { tokenFile: 'token' },
      cluster: { 'certificate-authority': 'ca' },
    });
    write('one/ca', 'authority');
    write('two/token', 'from the file\n');
    const { route, headers } = await listing(write('one/config', rest), write('two/config', { users })).access();
    expect([String(route.tls.ca), headers.authorization]).toEqual(['authority', 'Bearer from the file']);
  });

  it.for([
    [{ 'current-context': 'a' }, 'lacks the context a'],
    [{ ...config('a'), clusters: [] }, 'lacks the cluster of the context a'],
    [config('a', { cluster: { server: 'a.test:6443' } }), 'must be an https:// address'],
    [
      config('a', { cluster: { 'proxy-url': `ftp://me:${SECRET}@proxy` } }),
      /^the kubeconfig's proxy-url must be[^@]*$/,
    ],
    [`users:\n- token: ${SECRET}\n name: [`, /line \d is not YAML$/],
    [SECRET, /it is no kubeconfig$/],
  ])('says what is wrong with %j', ([content, words]) => {
    expect(() => listing(write('config', content))).toThrow(words);
  });

  it('stays with its context when the current one changes, and with what it has when the file breaks', async () => {
    const credentials = listing(write('first', ''), write('a', config('a')));
    for (const content of [config('b'), 'users: [']) {
      write('first', content);
      vi.advanceTimersByTime(60_000);
      expect(await authorization(credentials)).toBe('Bearer a');
    }
  });
});

describe('a user', () => {
  it('has a tokenFile that wins over a token, and is read again', async () => {
    const credentials = as({ token: 'stale', tokenFile: write('token', 'first') });
    expect(await authorization(credentials)).toBe('Bearer first');
    write('token', 'second');
    vi.advanceTimersByTime(10_000);
    expect(await authorization(credentials)).toBe('Bearer second');
  });

  it('is blamed for a missing file, rather than the API server', async () => {
    expect(await failureOf(as({ tokenFile: 'missing' }))).toMatch(/^hubsync cannot get .* credentials: .*missing/);
  });

  it('may be absent, and the cluster keeps its TLS settings', async () => {
    const cluster = { 'certificate-authority-data': btoa('authority'), 'tls-server-name': 'kubernetes' };
    const { route } = await listing(write('config', { ...config('a', { cluster }), users: [] })).access();
    expect(route.tls).toMatchObject({ ca: Buffer.from('authority'), servername: 'kubernetes' });
  });

  it('is not shown to a plain HTTP server, such as kubectl proxy', async () => {
    expect((await as({ token: SECRET }, { server: 'http://127.0.0.1:8001' }).access()).headers).toEqual({});
  });

  it('may impersonate another', async () => {
    const user = { as: 'x', 'as-uid': '7', 'as-groups': ['y', 'z'], 'as-user-extra': { 'a/b': ['c'] } };
    expect((await as({ username: 'me', password: 'pw', ...user }).access()).headers).toEqual({
      authorization: `Basic ${btoa('me:pw')}`,
      'impersonate-user': 'x',
      'impersonate-uid': '7',
      'impersonate-group': ['y', 'z'],
      'impersonate-extra-a%2Fb': ['c'],
    });
  });

  it('may come from an OIDC auth-provider', async () => {
    const token = [{}, { exp: 2 ** 33 }, {}].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'));
    const provider = (config) => as({ 'auth-provider': { name: 'oidc', config } });
    expect(await authorization(provider({ 'id-token': token.join('.') }))).toBe(`Bearer ${token.join('.')}`);
    expect(await failureOf(provider({}))).toContain('the auth-provider oidc gives no token');
  });
});

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const printing = (status, version = apiVersion) =>
    `echo '${JSON.stringify({ apiVersion: version, kind: 'ExecCredential', status })}'`;
  const runs = () => readFileSync(join(folder, 'runs'), 'utf8').trim().split('\n').map(JSON.parse);
  function plugin(script, exec = {}, cluster = {}) {
    write('bin/plugin', `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$RUNS"\n${script}`);
    const env = [{ name: 'RUNS', value: join(folder, 'runs') }];
    return as({ exec: { apiVersion, command: 'bin/plugin', env, interactiveMode: 'Never', ...exec } }, cluster);
  }

  it('is told of the cluster if it asks', async () => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }];
    const cluster = { 'certificate-authority': write('ca', 'authority'), extensions };
    await plugin(printing({ token: 't' }), {}, cluster).access();
    await plugin(printing({ token: 't' }), { provideClusterInfo: true }, cluster).access();
    const told = {
      server: 'https://a.test',
      'certificate-authority-data': btoa('authority'),
      config: { audience: 'x' },
    };
    expect(runs()).toEqual([
      { kind: 'ExecCredential', apiVersion, spec: { interactive: false } },
      { kind: 'ExecCredential', apiVersion, spec: { interactive: false, cluster: told } },
    ]);
  });

  it('runs once for all requests, and again after a 401', async () => {
    const credentials = plugin(printing({ clientCertificateData: 'cert', clientKeyData: 'key' }));
    await Promise.all([credentials.access(), credentials.access()]);
    vi.advanceTimersByTime(3_600_000);
    expect((await credentials.access()).route.tls).toMatchObject({ cert: 'cert', key: 'key' });
    expect(runs()).toHaveLength(1);
    vi.advanceTimersByTime(1000);
    credentials.invalidate();
    await credentials.access();
    expect(runs()).toHaveLength(2);
  });

  it('runs again when its token expires', async () => {
    const credentials = plugin(printing({ token: 't', expirationTimestamp: new Date(Date.now() + 3000) }));
    expect(await authorization(credentials)).toBe('Bearer t');
    vi.advanceTimersByTime(3000);
    await credentials.access();
    expect(runs()).toHaveLength(2);
  });

  it.for([
    ['ends with 3', `echo ${SECRET}; echo ${SECRET} >&2; exit 3`],
    ['prints no ExecCredential', `echo ${SECRET}`],
    ['answers in another apiVersion', printing({ token: SECRET }, `${apiVersion}beta1`)],
    ['gives neither a token nor a certificate', printing({ clientKeyData: SECRET })],
    ['cannot be started: ENOENT. Install it', '', { command: 'bin/missing', installHint: 'Install\nit' }],
  ])('is blamed, without its output, when it %s', async ([words, script, exec]) => {
    const message = await failureOf(plugin(script, exec));
    expect(message).toMatch(new RegExp(`^hubsync cannot get .*: the exec plugin \\S+ ${words}`));
    expect(message).not.toContain(SECRET);
  });

  it('is ended when it hangs', async () => {
    const failure = failureOf(plugin('exec sleep 600'));
    await vi.advanceTimersByTimeAsync(30_000);
    expect(await failure).toContain('does not end');
  });
});
