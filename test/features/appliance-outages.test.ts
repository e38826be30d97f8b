// The agent outlasts every failure of the appliance, takes none for a success, and talks only to one that it trusts.
import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { describe, expect } from 'vitest';
import { serveAppliance } from '../../src/sim/appliance-server.ts';
import { selfSignedCertificate } from '../../src/sim/http.ts';
import { startAgent } from '../support/agent.ts';
import { it } from '../support/scene.ts';
import { ADMIN } from '../support/stage.ts';
import { pods, poolOf, team } from '../support/tenants.ts';

const logins = ({ appliance }) => appliance.requests.filter(({ url }) => url.endsWith('/login'));
const outcomes = ({ agent }) => agent.logs.filter(({ msg }) => msg === 'posted').map(({ outcome }) => outcome);

it('waits, alive but not ready, for an appliance that is down at start', async ({ play, onTestFinished }) => {
  const scene = await play({ tenants: ['shop'], idle: true });
  const { port, key, cert } = scene.server;
  await scene.server.close();
  const agent = await scene.run();
  await scene.problem('ApplianceUnavailable');
  expect([(await agent.get('/healthz')).status, (await agent.get('/readyz')).status]).toEqual([200, 503]);
  const server = await serveAppliance(scene.appliance, { port, tls: { key, cert } });
  onTestFinished(() => server.close());
  await scene.has('shop');
  await agent.ready();
});

it.for([
  ...['down', 'busy', 'html-503', 'html-502', 'as3-restarting', 'echo-500'],
  ...['cut-before', 'cut-after', 'task-cancelled', 'task-lost'],
])('reports a post that meets %s as failed, and delivers it in the end', async (name, { play }) => {
  const scene = await play({ tenants: ['shop', 'blog'] });
  await scene.until(() => outcomes(scene).length === scene.appliance.posts.length);
  const [posted, before] = [scene.record(), outcomes(scene).length];
  scene.appliance.inject(name, { times: 2 });
  await scene.follows('shop', 2);
  await scene.until(() => outcomes(scene).slice(before).includes('applied'));
  expect(outcomes(scene)[before]).toBe('failed');
  await scene.follows('shop', 3);
  await scene.untroubled();
  expect(posted().flat()).not.toContain('blog');
});

it('waits longer after each failure', async ({ play }) => {
  const scene = await play({ idle: true });
  scene.appliance.inject('html-503', { times: 4 });
  await scene.run();
  await scene.has('witness');
  const times = scene.appliance.requests.map(({ startedAt }) => startedAt);
  for (const [index, least] of [100, 200, 400, 800].entries()) {
    expect(times[index + 1] - times[index]).toBeGreaterThan(least);
  }
});

it.for(['cut-after', { name: 'task-cancelled', applied: 1 }])(
  'undoes a post with an unknown outcome when its change is taken back: %j',
  async (fault, { play }) => {
    const scene = await play({ tenants: ['shop'] });
    const { appliance } = scene;
    appliance.inject(fault);
    const stop = appliance.onApply(() => {
      stop();
      scene.scale('shop', 1);
    });
    scene.scale('shop', 2);
    await scene.until(() => appliance.pendingFaults().length === 0 && !appliance.busy);
    await scene.has('shop', 1);
  },
);

it.for(['echo-500', 'cut-before', 'task-cancelled'])(
  'delivers other tenants while every post of one ends in %s',
  async (name, { play }) => {
    const scene = await play({ tenants: ['shop', 'blog'] });
    scene.appliance.inject({ name, tenant: 'shop', applied: 0 }, { times: Infinity });
    scene.scale('shop', 2);
    await scene.until(() => outcomes(scene).includes('failed'));
    for (const count of [2, 3]) await scene.follows('blog', count);
  },
);

it('restores a half-deleted tenant whose ConfigMap returns', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  scene.appliance.inject({ name: 'task-cancelled', applied: 1 });
  const stop = scene.appliance.onApply(() => {
    stop();
    scene.apply(team('shop'));
  });
  scene.removeConfigMap('shop');
  await scene.until(() => scene.appliance.pendingFaults().length === 0 && !scene.appliance.busy);
  await scene.has('shop');
});

it('removes a half-created tenant whose ConfigMap goes', async ({ play }) => {
  const scene = await play();
  scene.appliance.inject({ name: 'task-cancelled', applied: 1 });
  const stop = scene.appliance.onApply(() => {
    stop();
    scene.removeConfigMap('shop');
  });
  scene.apply(team('shop'));
  await scene.until(() => scene.appliance.pendingFaults().length === 0 && !scene.appliance.busy);
  await scene.gone('shop');
});

it.for([
  ['a slow request', { requestMs: 2000 }],
  ['a task', { requestMs: 2000, syncLimitMs: 0 }],
])('sends the changes made during %s together in the next', async ([, slow], { play }) => {
  const scene = await play({ tenants: ['shop', 'blog', 'wiki'] });
  const posted = scene.record();
  Object.assign(scene.appliance.options, slow);
  scene.scale('shop', 2);
  await scene.until(() => scene.appliance.busy);
  for (const name of ['shop', 'blog', 'wiki']) scene.scale(name, 3);
  for (const name of ['shop', 'blog', 'wiki']) await scene.has(name, 3);
  expect(posted().map((tenants) => tenants.toSorted())).toEqual([['shop'], ['blog', 'shop', 'wiki']]);
});

it('recovers from a reboot in the middle of a post', async ({ play }) => {
  const scene = await play({ tenants: ['shop', 'blog'], flags: ['--verify-interval=0'] });
  await scene.follows('blog', 2);
  scene.appliance.options.requestMs = 500;
  scene.scale('shop', 2);
  await scene.until(() => scene.appliance.busy);
  scene.appliance.reboot();
  await scene.has('shop', 2);
  await scene.has('blog', 2);
});

it('logs in again when its token has expired, without calling that a failure', async ({ play }) => {
  const scene = await play({ tenants: ['shop'] });
  scene.appliance.expireTokens();
  await scene.follows('shop', 2);
  expect(logins(scene)).toHaveLength(2);
  expect(outcomes(scene)).not.toContain('failed');
});

it('tries a rejected password once, and takes the new one from the credentials directory', async ({ play }) => {
  const scene = await play({ tenants: ['shop'], idle: true });
  const write = (name, text) => writeFileSync(join(scene.folder, name), `${text}\n`);
  write('username', 'admin');
  write('password', 'admin');
  await scene.run([`--credentials-directory=${scene.folder}`], {});
  await scene.has('shop');
  scene.appliance.options.password = 'changed';
  scene.appliance.expireTokens();
  scene.scale('shop', 2);
  await scene.problem('LoginRejected');
  expect(scene.addresses(poolOf('shop'))).toEqual(pods('shop'));
  write('password', 'changed');
  await scene.has('shop', 2);
  expect(logins(scene).map(({ status }) => status)).toEqual([200, 401, 200]);
  await scene.untroubled();
});

describe('the certificate', () => {
  const fingerprint = (cert) => new X509Certificate(cert).fingerprint256;
  const pin = (cert) => [`--bigip-cert-sha256=${fingerprint(cert)}`];
  const inFile = (cert, { folder }) => {
    writeFileSync(join(folder, 'ca.pem'), cert);
    return [`--bigip-ca-file=${join(folder, 'ca.pem')}`];
  };
  const inConfigMap = (cert, { apply }) => {
    apply({ kind: 'ConfigMap', metadata: { namespace: 'certs', name: 'bigip' }, data: { 'ca.crt': cert } });
    return ['--trusted-certs-cfgmap=certs/bigip'];
  };

  async function trusting(flagsFor, cert, { play, onTestFinished }) {
    const scene = await play({ idle: true });
    const args = scene.argsWith(flagsFor(cert ?? scene.server.cert, scene)).filter((flag) => flag !== scene.args[1]);
    scene.agent = await startAgent(args, { env: ADMIN });
    onTestFinished(() => scene.agent.kill());
    return scene;
  }

  it.for([
    ['a CA file', inFile],
    ['a ConfigMap', inConfigMap],
    ['its fingerprint', pin],
    ['--insecure', () => ['--insecure']],
  ])('is accepted with %s', async ([, flagsFor], { play, onTestFinished }) => {
    await (await trusting(flagsFor, undefined, { play, onTestFinished })).has('witness');
  });

  it.for([
    ['by default', () => []],
    ["with another's CA file", inFile],
    ["with another's ConfigMap", inConfigMap],
    ["with another's fingerprint", pin],
  ])('is refused %s, before any request is sent', async ([, flagsFor], { play, onTestFinished }) => {
    const scene = await trusting(flagsFor, (await selfSignedCertificate()).cert, { play, onTestFinished });
    const { message } = await scene.problem('ApplianceUnavailable');
    expect(message).toContain(fingerprint(scene.server.cert).replaceAll(':', '').toLowerCase());
    expect(scene.appliance.requests).toEqual([]);
  });

  it('is accepted as its own authority though another signed it, as CIS accepts it', async ({
    play,
    onTestFinished,
  }) => {
    const scene = await play({ idle: true });
    const authority = await selfSignedCertificate();
    const ca = { key: authority.key, cert: authority.cert };
    const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];
    const issued = await generate([{ name: 'commonName', value: 'bigip' }], {
      keyType: 'ec',
      algorithm: 'sha256',
      ca,
      extensions,
    });
    const server = await serveAppliance(scene.appliance, { tls: { key: issued.private, cert: issued.cert } });
    onTestFinished(() => server.close());
    const args = [`--kubeconfig=${scene.kubeconfig}`, '--namespace=hub', `--bigip-url=${server.url}`];
    scene.agent = await startAgent([...args, ...inConfigMap(issued.cert, scene)], { env: ADMIN });
    onTestFinished(() => scene.agent.kill());
    await scene.has('witness');
  });

  it('is accepted once its ConfigMap appears', async ({ play, onTestFinished }) => {
    const scene = await trusting(() => ['--trusted-certs-cfgmap=certs/bigip'], undefined, { play, onTestFinished });
    expect((await scene.problem('ApplianceUnavailable')).message).toContain('--trusted-certs-cfgmap');
    inConfigMap(scene.server.cert, scene);
    await scene.has('witness');
  });
});
