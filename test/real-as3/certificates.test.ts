// A certificate from a Secret, through a real API server and real AS3. The agent has only the chart's permissions.
import { createPrivateKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { runCli } from '../support/agent.ts';
import { isAllowed, renderChart } from '../support/chart.ts';
import { runPodOf } from '../support/estate.ts';
import { programsMissing } from '../support/programs.ts';
import { httpsHub, issueCertificates, issueEcdsa, keysIn, tlsSecret } from '../support/references.ts';
import { metric, statusOf } from '../support/reports.ts';
import { ADMIN } from '../support/stage.ts';
import { until } from '../support/wait.ts';
import { as3Missing } from './checkout.ts';
import { expectUntroubled, useRig } from './rig.ts';

describe.skipIf(as3Missing || programsMissing)('a Secret as cert-manager writes it', () => {
  const { rig, createBackend, start, object, stored, recordPosts } = useRig();

  /** Resolves to the flag that logs in as the chart's account. */
  async function grantAsTheChart() {
    const values = {
      bigip: { urls: ['bigip.example'], credentialsSecret: 'login' },
      hub: { namespaces: [rig.hub] },
      certificates: { secrets: ['shop/web-tls'] },
    };
    const { manifests, user, serviceAccount } = await renderChart(values, { namespace: rig.hub });
    for (const manifest of manifests.filter(({ kind }) => /Role|ServiceAccount/.test(kind)))
      await rig.api.create(manifest);
    for (const request of ['watch secrets shop web-tls', 'list nodes', `list configmaps ${rig.hub}`]) {
      await until(() => isAllowed(rig.api, user, request));
    }
    expect(await isAllowed(rig.api, user, 'list secrets shop')).toBe(false);
    return `--kubeconfig=${rig.cluster.kubeconfig(await rig.api.serviceAccountToken(rig.hub, serviceAccount))}`;
  }

  it('is deployed and renewed, changes nothing once it goes bad, and its key shows nowhere', async () => {
    const [first, second, third] = await issueCertificates(2040, 2041, 2042);
    const ecdsa = { ...(await issueEcdsa()), chain: first.chain };
    const rekeyed = { ...ecdsa, key: createPrivateKey(ecdsa.key).export({ type: 'pkcs8', format: 'pem' }) };
    const contentOf = (kind, name) =>
      object(`sys file ${kind}`, `/shop/app/${name}`) && rig.bigip.device.uploads.get(`_shop_app_${name}`);
    const files = () => [
      contentOf('ssl-cert', 'site.crt'),
      contentOf('ssl-cert', 'site-bundle.crt'),
      contentOf('ssl-key', 'site.key'),
    ];
    const filesOf = ({ leaf, chain, key }) => [leaf, chain, key];
    const output = [];

    await createBackend('shop', '10.1.0.1');
    const flags = ['--certificate-secrets', '--log-level=debug', await grantAsTheChart()];
    await Promise.all(
      [tlsSecret('shop', first), httpsHub('shop', { hub: rig.hub })].map((each) => rig.api.apply(each)),
    );
    let agent = await start(...flags);
    await expectUntroubled(agent);
    expect(files()).toEqual(filesOf(first));
    expect(object('ltm virtual', '/shop/app/front')).toBeDefined();

    for (const renewed of [ecdsa, rekeyed, second]) {
      await rig.api.apply(tlsSecret('shop', renewed));
      await expect.poll(files, { timeout: 30_000 }).toEqual(filesOf(renewed));
    }
    const expiry = () =>
      metric(agent, 'certificate_expiry_timestamp_seconds', { tenant: 'shop', certificate: 'app/site' });
    await expect.poll(expiry, { timeout: 30_000 }).toBe(Date.UTC(2041, 0) / 1000);

    const diffLive = () => runCli(['diff', '--live', ...rig.flags(), ...flags], { env: ADMIN });
    expect(await diffLive()).toMatchObject({ code: 0, stdout: '' });

    const posted = recordPosts();
    const says = (why) =>
      agent.until(async () => {
        const status = await statusOf(agent);
        output.push(JSON.stringify(status));
        return status.problems.some(({ reason, message }) => reason === 'SecretUnusable' && message.includes(why));
      });
    await rig.api.apply(tlsSecret('shop', { ...third, key: second.key }));
    await says('its tls.key does not match');
    await rig.api.apply(tlsSecret('shop', third, { tenant: null }));
    await says('it does not consent');
    await rig.api.delete('Secret/shop/web-tls');
    await says('it does not exist');
    const events = async () => JSON.stringify(await rig.api.list('Event', { namespace: rig.hub }));
    await agent.until(async () => (await events()).includes('SecretUnusable'));

    // The next agent has nothing but AS3's stored copy to take the template and the key from.
    await agent.kill();
    await rig.api.apply(httpsHub('shop', { hub: rig.hub, template: '{ "broken' }));
    output.push(agent.output());
    agent = await start(...flags);
    await says('it does not exist');
    expect(posted()).toEqual([]);
    await runPodOf(rig.api, 'shop', '10.1.0.2');
    await agent.holds('shop', ['10.1.0.1:8080', '10.1.0.2:8080']);
    expect([files(), await expiry()]).toEqual([filesOf(second), Date.UTC(2041, 0) / 1000]);

    output.push((await runCli(['status', 'shop', `--url=${agent.url}`])).stdout, (await agent.get('/metrics')).text);
    await agent.kill();
    await rig.api.create(tlsSecret('shop', third));
    await rig.api.apply(httpsHub('shop', { hub: rig.hub }));
    const diff = await diffLive();
    expect(diff).toMatchObject({ code: 1, stdout: expect.stringContaining('+ /app/site/certificate') });
    output.push(diff.stdout, diff.stderr, agent.output(), await events(), (await stored('shop')).constants.hubsync);
    expect(keysIn(output.join('\n'), first, ecdsa, rekeyed, second, third)).toEqual([]);
    expect(keysIn(JSON.stringify(await stored('shop')), second)).not.toEqual([]);
  });
});
