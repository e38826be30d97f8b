// Hub ConfigMaps with references, and TLS Secrets as cert-manager writes them.
import { createPrivateKey } from 'node:crypto';
import { generate } from 'selfsigned';
import { declaration } from './builders.ts';
import { hubOf, tenantWith } from './tenants.ts';

/** Options of `hubOf` that set these annotations of hubsync.io. An object becomes one line for each key. */
export function referring(references) {
  const textOf = (value) =>
    typeof value === 'string'
      ? value
      : Object.entries(value)
          .map(([key, ids]) => `${key}: ${Array.isArray(ids) ? `[${ids.join(', ')}]` : ids}\n`)
          .join('');
  const given = Object.entries(references).filter(([, value]) => value !== undefined);
  return { annotations: Object.fromEntries(given.map(([name, value]) => [`hubsync.io/${name}`, textOf(value)])) };
}

/** A team's tenant with an HTTPS virtual server, whose Certificate `app/site` comes from the Secret `web-tls`. */
export function httpsHub(name, { objects = {}, template = undefined, ...options } = {}) {
  const https = {
    site: { class: 'Certificate' },
    tls: { class: 'TLS_Server', certificates: [{ certificate: 'site' }] },
    front: { class: 'Service_HTTPS', virtualAddresses: ['192.0.2.43'], serverTLS: 'tls', pool: 'pool0' },
  };
  const references = referring({ certificates: { [`${name}/app/site`]: `${name}/web-tls` } });
  return hubOf(name, template ?? declaration(tenantWith(name, { ...https, ...objects })), {
    ...references,
    ...options,
  });
}

const AUTHORITY = [{ name: 'basicConstraints', cA: true }];
const issue = (name, options) => generate([{ name: 'commonName', value: name }], { algorithm: 'sha256', ...options });
const signedBy = ({ private: key, cert }) => ({ ca: { key, cert } });
const pem = (text) => `${text.trim().replace(/\r/g, '')}\n`;

/** For each year, a certificate that expires when it begins, issued by an intermediate. The key is PKCS #1. */
export async function issueCertificates(...years) {
  const root = await issue('root', { extensions: AUTHORITY });
  const intermediate = await issue('intermediate', { extensions: AUTHORITY, ...signedBy(root) });
  return Promise.all(
    years.map(async (year) => {
      const notAfterDate = new Date(`${year}-01-01T00:00:00Z`);
      const leaf = await issue('shop.example', { notAfterDate, ...signedBy(intermediate) });
      const key = createPrivateKey(leaf.private).export({ type: 'pkcs1', format: 'pem' });
      return { leaf: pem(leaf.cert), chain: pem(intermediate.cert), root: pem(root.cert), key };
    }),
  );
}

/** With an ECDSA key in the given form, and no chain. */
export async function issueEcdsa({ type = 'sec1', issuer = 'root' } = {}) {
  const authority = await issue(issuer, { keyType: 'ec', extensions: AUTHORITY });
  const leaf = await issue('shop.example', { keyType: 'ec', ...signedBy(authority) });
  return { leaf: pem(leaf.cert), key: createPrivateKey(leaf.private).export({ type, format: 'pem' }) };
}

/** With `tenant: null` it consents to none. */
export function tlsSecret(
  namespace,
  { leaf, chain = '', root = '', key },
  { tenant = namespace, name = 'web-tls' } = {},
) {
  const data = { 'tls.crt': leaf + chain, 'tls.key': key, 'ca.crt': root };
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/tls',
    metadata: {
      namespace,
      name,
      labels: { 'controller.cert-manager.io/fao': 'true', ...(tenant && { 'cis.f5.com/as3-tenant': tenant }) },
      annotations: { 'cert-manager.io/certificate-name': 'web', 'cert-manager.io/issuer-name': 'ca' },
    },
    data: Object.fromEntries(Object.entries(data).map(([file, text]) => [file, Buffer.from(text).toString('base64')])),
  };
}

/** The lines of these certificates' keys that a text has, as PEM or as a Secret encodes them. */
export function keysIn(text, ...issued) {
  const lines = issued.flatMap(({ key }) => [
    ...key.split('\n').filter((line) => line.length === 64),
    ...Buffer.from(key).toString('base64').match(/.{64}/g).slice(1),
  ]);
  return lines.filter((line) => text.includes(line));
}
