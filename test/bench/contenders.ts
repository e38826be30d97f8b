// How each program under test is started. `user` names it in the audit log, and `kind` is what it reads endpoints from.
import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { startChild } from '../support/child.ts';

const BIN = fileURLToPath(new URL('../../dist/hubsync.js', import.meta.url));
const LISTEN = '--http-listen-address=127.0.0.1:0';

// Nothing else is inherited, so that no proxy, cluster or appliance of the developer's is within reach.
const ENV = { PATH: process.env.PATH, BIGIP_USERNAME: 'admin', BIGIP_PASSWORD: 'admin' };

function connection(cluster, user, bigip) {
  return [`--kubeconfig=${cluster.kubeconfig(cluster.tokens[user])}`, `--bigip-url=${bigip.url}`];
}

export function hubsync(node, nodeArgs) {
  const command = (args) => startChild(node, [...nodeArgs, BIN, ...args], { env: ENV });
  const flags = (cluster, bigip, hub) => [
    ...connection(cluster, 'agent', bigip),
    `--bigip-cert-sha256=${new X509Certificate(bigip.cert).fingerprint256}`,
    `--namespace=${hub}`,
  ];
  return {
    name: 'hubsync',
    user: 'agent',
    kind: 'EndpointSlice',
    command,
    flags,
    start: (cluster, bigip, { hub, args }) => command([...flags(cluster, bigip, hub), LISTEN, ...args]),
  };
}

// Its best case: no --namespace, and ConfigMaps with the label isTenantNameServiceNamespace.
const CIS_FLAGS = [
  '--disable-teems=true',
  '--running-in-cluster=false',
  '--insecure=true',
  '--manage-ingress=false',
  '--filter-tenants=true',
  '--hubmode=true',
  '--pool-member-type=cluster',
  '--bigip-partition=cis',
];

// CIS needs its ARP helper to stay alive. This one lasts as long as its parent.
const DRIVER = '#!/bin/sh\nwhile kill -0 $PPID 2>/dev/null; do sleep 1; done\n';

export function cis(binary, extraArgs) {
  const schemas = `--schema-db-base-dir=${pathToFileURL(resolve(dirname(binary), 'schemas'))}/`;
  return {
    name: 'CIS',
    user: 'peer',
    kind: 'Endpoints',
    start(cluster, bigip, { args: overrides }) {
      writeFileSync(join(cluster.folder, 'bigipconfigdriver.py'), DRIVER, { mode: 0o755 });
      const env = { ...ENV, PATH: cluster.folder + delimiter + ENV.PATH, TMPDIR: cluster.folder };
      const args = [...extraArgs, ...connection(cluster, 'peer', bigip), ...CIS_FLAGS, schemas, LISTEN, ...overrides];
      return startChild(resolve(binary), args, { env });
    },
  };
}
