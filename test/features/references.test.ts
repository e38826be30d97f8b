// References in `render`, `diff` and `status`, and the flags for other clusters.
import { writeFileSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { runCli } from '../support/agent.ts';
import { declaration, endpointSlice, service } from '../support/builders.ts';
import { httpsHub, issueCertificates, keysIn, referring, tlsSecret } from '../support/references.ts';
import { settled, warning } from '../support/reports.ts';
import { ADMIN, scratchFolder, startStage } from '../support/stage.ts';
import { backend, hubOf, poolOf, tenantWith } from '../support/tenants.ts';

const [FIRST, SECOND] = await issueCertificates(2040, 2041);

describe('render', () => {
  const render = async (manifests, ...flags) => {
    const input = manifests.map((each) => `---\n${JSON.stringify(each)}\n`).join('');
    const result = await runCli(['render', '-', ...flags], { input });
    return { ...result, app: result.stdout && JSON.parse(result.stdout).declaration.shop.app };
  };

  it('hides keys and passphrases unless asked to show them', async () => {
    const pasted = {
      class: 'Certificate',
      certificate: SECOND.leaf,
      privateKey: SECOND.key,
      passphrase: { ciphertext: 'aHVudGVyMg==' },
    };
    const manifests = [httpsHub('shop', { objects: { pasted } }), tlsSecret('shop', FIRST)];
    const { code, stdout, app } = await render(manifests);
    expect([code, keysIn(stdout, FIRST, SECOND), stdout.includes('aHVudGVyMg')]).toEqual([0, [], false]);
    expect(app.site).toEqual({
      class: 'Certificate',
      certificate: FIRST.leaf,
      chainCA: FIRST.chain,
      privateKey: '(secret)',
    });
    expect((await render(manifests, '--show-secrets')).app).toMatchObject({ pasted, site: { privateKey: FIRST.key } });
  });

  it.each([
    [
      'a key in base64 beside its certificate',
      { class: 'Certificate', certificate: { base64: btoa(SECOND.leaf + SECOND.key) } },
      btoa(SECOND.leaf + SECOND.key).slice(-200),
    ],
    [
      'a passphrase given as plain text',
      { class: 'Monitor', monitorType: 'radius', secret: 'hunter2', passphrase: 'hunter2' },
      'hunter2',
    ],
    [
      'the password in a URL',
      { class: 'Certificate', privateKey: { url: 'https://ci:hunter2@vault.example/key' } },
      'hunter2',
    ],
    [
      "a monitor's login",
      { class: 'Monitor', monitorType: 'http', send: 'GET /\r\nAuthorization: Basic aHVudGVyMg==\r\n' },
      'aHVudGVyMg',
    ],
  ])('hides %s', async (_, item, secret) => {
    const { app, stdout } = await render([hubOf('shop', declaration(tenantWith('shop', { item })))]);
    expect(JSON.stringify(app.item)).toContain('(secret)');
    expect(stdout).not.toContain(secret);
  });

  it('quotes no key from a file that it cannot parse', async () => {
    const input = `kind: Secret\nstringData:\n  tls.key: |\n${SECOND.key.replace(/^(.{64})$/gm, '$1: [')}`;
    const { code, stderr } = await runCli(['render', '-'], { input });
    expect([code, keysIn(stderr, SECOND)]).toEqual([1, []]);
  });

  it("lets other programs' Secrets be defined twice", async () => {
    const theirs = tlsSecret('mesh', FIRST, { tenant: null });
    expect(await render([hubOf('shop'), theirs, theirs])).toMatchObject({ code: 0, stderr: '' });
  });

  it('does without a Secret that the files lack, and refuses one that does not consent', async () => {
    const lacking = await render([httpsHub('shop')]);
    expect([lacking.code, lacking.app.site.certificate]).toEqual([0, '(from Secret shop/web-tls)']);
    const refused = await render([httpsHub('shop'), tlsSecret('shop', FIRST, { tenant: null })]);
    expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('does not consent') });
  });

  it('fills a pool from a named Service, taking the files for one of the clusters', async () => {
    const references = referring({ services: { 'shop/app/pool0': 'ingress/gateway' }, clusters: 'blue=drain, green' });
    const manifests = [
      hubOf('shop', undefined, references),
      service('ingress', 'gateway'),
      endpointSlice('ingress', 'gateway', ['10.7.0.1']),
    ];
    const member = { servicePort: 8080, serverAddresses: ['10.7.0.1'] };
    const [blue, green] = await Promise.all([render(manifests), render(manifests, '--local-cluster-name=green')]);
    expect([blue.code, blue.app.pool0.members]).toEqual([0, [{ ...member, adminState: 'disable' }]]);
    expect([green.code, green.app.pool0.members]).toEqual([0, [member]]);
  });

  it('reports a key that names nothing', async () => {
    const hub = hubOf('shop', declaration(tenantWith('shop', {})), referring({ services: { 'shop/app/pods': 'a/b' } }));
    expect(await render([hub])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('the tenant has no such pool'),
    });
  });
});

it('shows a renewal in diff and the expiry in status, and no key', async () => {
  const stage = await startStage({ objects: [httpsHub('shop'), tlsSecret('shop', FIRST), backend('shop')] });
  const agent = await stage.start(['--certificate-secrets']);
  await settled(agent);
  const status = await runCli(['status', `--url=${agent.url}`]);
  expect(status.stdout).toMatch(/\/shop\/app\/site +shop\/web-tls +2040-01-01T00:00:00Z/);
  await agent.stop();
  const diff = (...flags) => runCli(['diff', ...flags, ...stage.argsWith(['--certificate-secrets'])], { env: ADMIN });
  expect((await diff()).code).toBe(0);
  stage.apply(tlsSecret('shop', SECOND));
  const { code, stdout, stderr } = await diff();
  expect([code, keysIn(stdout + stderr, FIRST, SECOND)]).toEqual([1, []]);
  expect(stdout).toContain('+ /app/site/certificate');
  const json = await diff('--live', '--output=json');
  expect([json.code, keysIn(json.stdout + json.stderr, FIRST, SECOND)]).toEqual([1, []]);
  // It cannot see the renewal, and so must not say that nothing differs.
  const blind = await runCli(['diff', ...stage.argsWith()], { env: ADMIN });
  expect(blind).toMatchObject({ code: 2, stdout: expect.stringContaining('--certificate-secrets') });
});

it('reads a kubeconfig that comes late, and says which cluster each member is from', async () => {
  const hub = hubOf('shop', undefined, referring({ clusters: 'local, green' }));
  const stage = await startStage({ objects: [hub, backend('shop', ['10.1.0.1'])] });
  const green = await startStage({ objects: [backend('shop', ['10.9.0.1'])] });
  const file = join(scratchFolder(), 'green');
  writeFileSync(file, 'current-context: [');
  const flags = [`--cluster=green=${file}`];
  const agent = await stage.start(flags);
  await stage.holds(poolOf('shop'), ['10.1.0.1']);
  expect(await warning(agent, 'ApiServerUnavailable')).toMatchObject({
    cluster: 'green',
    msg: expect.stringContaining('of --cluster'),
  });
  await copyFile(green.kubeconfig, file);
  await stage.holds(poolOf('shop'), ['10.1.0.1', '10.9.0.1'], 20_000);
  await settled(agent);
  const { stdout } = await runCli(['status', 'shop', `--url=${agent.url}`]);
  expect(stdout).toMatch(/shop\/web, green:shop\/web +2 {2}1 from local, 1 from green/);
  expect(stdout).toMatch(/10\.1\.0\.1:8080 +local .*\n.*10\.9\.0\.1:8080 +green /);

  await agent.stop();
  green.apply(endpointSlice('shop', 'web', ['10.9.0.2']));
  const diff = await runCli(['diff', ...stage.argsWith(flags)], { env: ADMIN });
  expect(diff.stdout).toContain('+ /app/pool0/members: 10.9.0.2:8080');
});

it.each([
  [['--cluster=green'], '--cluster must be NAME=KUBECONFIG'],
  [['--cluster=a b=file'], '--cluster must have a name'],
  [['--cluster=green=a', '--cluster=green=b'], '--cluster names green twice'],
  [['--cluster=local=a'], "the name of the agent's own cluster"],
])('refuses %j', async (flags, message) => {
  const result = await runCli(['--namespace=hub', ...flags]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
