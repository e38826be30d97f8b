// Getting through to the appliance: whose certificate is trusted, and a login with its quirks.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { serveAppliance } from '../../src/sim/appliance-server.ts';
import { startAgent } from '../support/agent.ts';
import { declaration, endpointSlice, hubConfigMap, service, tenant } from '../support/builders.ts';
import { ADMIN, scratchFolder, startStage } from '../support/stage.ts';

const POOL = '/shop/app/pool0';
const podsAt = (...addresses) => endpointSlice('hub', 'web', addresses);
const SHOP = [
  hubConfigMap('hub', 'shop', declaration(tenant('shop'))),
  service('hub', 'web', { tenant: 'shop' }),
  podsAt('10.0.0.1'),
];
const certs = (cert) => ({ kind: 'ConfigMap', metadata: { namespace: 'certs', name: 'bigip' }, data: { cert } });

async function startWithoutCaFile(stage, flags, env) {
  const args = stage.argsWith(flags).filter((flag) => !flag.startsWith('--bigip-ca-file'));
  const agent = await startAgent(args, { env: { ...ADMIN, ...env } });
  onTestFinished(() => agent.kill());
}

it('syncs with one token and no complaint, though it is refused at first and the password has a line end', async () => {
  const { start, holds, appliance } = await startStage({ objects: SHOP, appliance: { tokenDelayMs: 1000 } });
  const agent = await start([], { ...ADMIN, BIGIP_PASSWORD: 'admin\n' });
  await holds(POOL, ['10.0.0.1']);
  expect(appliance.requests.filter(({ url }) => url.endsWith('/login'))).toHaveLength(1);
  expect(agent.logs.filter(({ level }) => level === 'warn')).toEqual([]);
});

it.for([
  ['SSL_CERT_FILE', 'ca.pem'],
  ['SSL_CERT_DIR', ''],
  ['NODE_EXTRA_CA_CERTS', 'ca.pem'],
])("trusts the system's authorities in %s", async ([variable, name]) => {
  const stage = await startStage({ objects: SHOP });
  const folder = scratchFolder();
  writeFileSync(join(folder, 'ca.pem'), stage.server.cert);
  await startWithoutCaFile(stage, [], { [variable]: join(folder, name) });
  await stage.holds(POOL, ['10.0.0.1']);
  expect(stage.appliance.tenants()).toEqual(['shop']);
});

it('follows --trusted-certs-cfgmap by a watch, and connects while the API server answers no request', async () => {
  const stage = await startStage({ objects: SHOP });
  stage.apply(certs(stage.server.cert));
  await startWithoutCaFile(stage, ['--trusted-certs-cfgmap=certs/bigip']);
  await stage.holds(POOL, ['10.0.0.1']);
  await expect.poll(() => stage.kube.openWatches().length).toBe(5);

  stage.kube.intercept = () => 'hang';
  await stage.server.close();
  const renewed = await serveAppliance(stage.appliance, { port: stage.server.port });
  onTestFinished(() => renewed.close());
  stage.apply(certs(renewed.cert), podsAt('10.0.0.2'));
  await stage.holds(POOL, ['10.0.0.2']);
  expect(stage.kube.requests.filter(({ path }) => path.includes('/certs/'))).toHaveLength(2);
});
