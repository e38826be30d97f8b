// `hubsync simulate`: serves the appliance simulator until it is stopped.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { serveAppliance } from '../sim/appliance-server.ts';
import { Appliance } from '../sim/appliance.ts';
import { messageOf } from '../util/text.ts';
import type { Values } from './flag-table.ts';
import type { SIMULATE_FLAGS } from './flags.ts';
import { print } from './output.ts';
import { stopSignal } from './signals.ts';
import { parseFingerprint, UsageError } from './values.ts';

export async function simulate(flags: Values<typeof SIMULATE_FLAGS>): Promise<number> {
  const { username, password, 'as3-version': version } = flags;
  if (!/^3\.\d+\.\d+$/.test(version)) throw new UsageError('--as3-version must be a version such as 3.56.0');
  const costs = { requestMs: flags['request-ms'], tenantMs: flags['tenant-ms'], saveMs: flags['save-ms'] };
  const device = { restMs: flags['rest-ms'], restBusy: flags['rest-busy'], monitorMs: flags['monitor-ms'] };
  const appliance = new Appliance({ username, password, version, logLimit: 100, ...costs, ...device });
  for (const name of [...flags.partition, ...flags.tunnel.map(({ partition }) => partition)]) {
    if (name !== 'Common') appliance.addHandMade(name, {});
  }
  for (const { partition, tunnel } of flags.tunnel) appliance.net.addTunnel(`/${partition}/${tunnel}`);
  appliance.net.subnets = flags.subnet;
  const { host = '0.0.0.0', port } = flags.listen;
  const stopped = once(stopSignal(), 'abort');
  const server = await serveAppliance(appliance, { host, port }).catch((error: unknown) => {
    throw new UsageError(`--listen cannot be used: ${messageOf(error)}`);
  });
  if (flags['cert-file']) await writeFile(flags['cert-file'], server.cert);
  const fingerprint = parseFingerprint(new X509Certificate(server.cert).fingerprint256);
  print([
    `Simulating a BIG-IP with AS3 ${version}. Run the agent as user ${username} with:`,
    `  --bigip-url=${server.url} --bigip-cert-sha256=${fingerprint}`,
  ]);
  appliance.onApply((tenant) => print([`tenant ${tenant} changed`]));
  await stopped;
  await server.close();
  return 0;
}
