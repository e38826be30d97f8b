// `hubsync diff --live` on real AS3, which finds a change in some tenants on every post.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { runCli, startAgent } from '../support/agent.ts';
import { declaration, tenant } from '../support/builders.ts';
import { settled } from '../support/reports.ts';
import { ADMIN, startStage } from '../support/stage.ts';
import { backend, hubOf, tenantWith } from '../support/tenants.ts';
import { startRealAs3 } from './bigip.ts';
import { as3Missing } from './checkout.ts';
import { CERTIFICATE, common } from './sequences/steps.ts';

const passphrase = { ciphertext: btoa('swordfish'), protected: btoa('{"alg":"dir","enc":"none"}').replace(/=+$/, '') };
const site = { ...CERTIFICATE, passphrase };
const login = { class: 'Monitor', monitorType: 'ldap', username: 'u', passphrase, base: 'a', filter: 'b' };
const sharing = (name, address, slot = {}) => [
  hubOf(name, declaration(tenant(name, { slot: { shareNodes: true, ...slot } }))),
  backend(name, [address]),
];

it.skipIf(as3Missing)('finds no difference in untouched tenants, and an edit by hand in each', async () => {
  const bigip = await startRealAs3();
  onTestFinished(() => bigip.stop());
  const { folder, kubeconfig } = await startStage({
    objects: [
      [hubOf('keyed', declaration(tenantWith('keyed', { site, login }))), backend('keyed')],
      hubOf('common', declaration({ Common: common({ site, spare: { class: 'Pool' } }) })),
      sharing('watched', '10.3.0.1', { monitors: ['http'] }),
      sharing('twice', '10.3.0.1', { monitors: ['tcp', 'icmp'] }),
      sharing('beside', '10.3.0.1'),
      sharing('short', 'fd00::1'),
    ].flat(2),
  });
  writeFileSync(join(folder, 'real.pem'), bigip.cert);
  const appliance = [`--bigip-url=${bigip.url}`, `--bigip-ca-file=${join(folder, 'real.pem')}`];
  const args = [`--kubeconfig=${kubeconfig}`, '--namespace=hub', ...appliance];
  const agent = await startAgent(args, { env: ADMIN });
  onTestFinished(() => agent.kill());
  await settled(agent);
  await agent.stop();
  const diff = (...flags) => runCli(['diff', '--live', ...flags, ...args], { env: ADMIN });
  expect(await diff()).toEqual({ code: 0, stdout: '', stderr: '0 of 6 tenants differ\n' });

  const edits = {
    Common: ['~Common~Shared~spare', { loadBalancingMode: 'ratio-member' }],
    keyed: ['~keyed~app~pool0', { loadBalancingMode: 'ratio-member' }],
    short: ['~short~app~pool0/members/~Common~fd00::1.8080', { session: 'user-disabled' }],
    watched: ['~watched~app~pool0/members/~Common~10.3.0.1:8080', { monitor: '/Common/tcp' }],
  };
  for (const [path, fields] of Object.values(edits)) {
    expect((await bigip.call(`PATCH /mgmt/tm/ltm/pool/${path}`, fields)).status).toBe(200);
  }
  const { code, stdout, stderr } = await diff('--output=json');
  const drifted = JSON.parse(stdout).tenants.filter(({ device }) => device !== 'same');
  expect([code, drifted.map((each) => each.tenant)]).toEqual([1, Object.keys(edits)]);
  expect(stdout + stderr).not.toMatch(new RegExp(`swordfish|${passphrase.ciphertext}|PRIVATE KEY|\\$M`));
});
