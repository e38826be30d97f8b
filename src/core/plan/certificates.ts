// Fills a template's Certificates from their Secrets. The result is a template of its own, with another digest for each
// renewal, so a renewal is posted, saved, refused and retried as any edit is.
import { X509Certificate } from 'node:crypto';
import { memoize } from '../../util/memoize.ts';
import { digestOf } from '../digest.ts';
import { child, type JsonObject } from '../json.ts';
import type { Problem } from '../problem.ts';
import { ANY_TENANT, LABELS, parseId, type KeyPair, type Named, type Secret } from '../records.ts';
import type { Reading } from '../resolve/view.ts';
import { declaredDigest, type Template } from '../template/template.ts';

/** `off`: the agent may read no Secrets. */
export type SecretReader = (name: Named) => (Reading & { secret: Secret | undefined; forbidden: boolean }) | 'off';

export interface Certified {
  /** Undefined if a Certificate can be filled neither from its Secret nor from the template in force. */
  template: Template | undefined;
  /** Whether a Secret has yet to be read. */
  syncing: boolean;
  problems: Problem[];
}

export interface CertificateReport {
  /** `application/name` */
  certificate: string;
  secret: string;
  /** ISO time. Undefined unless the appliance has the certificate. */
  notAfter: string | undefined;
}

/** Where a Secret cannot be used, the certificate that `accepted` has stays in force. */
export function certify(template: Template, accepted: Template | undefined, read: SecretReader): Certified {
  const { tenant, source, settings } = template;
  if (!settings.certificates) return { template, syncing: false, problems: [] };
  const found = Object.entries(settings.certificates).map(([path, id]) => {
    const offer = offerOf(read(parseId(id)), tenant);
    return { path, id, offer, pair: offer.pair ?? pairIn(accepted?.body, path) };
  });
  const problems = found.flatMap(({ path, id, offer: { fault }, pair }): Problem[] => {
    const outcome = pair ? 'so the one in force stays' : 'so this template is not deployed';
    const message = `Certificate ${path} cannot be filled from Secret ${id}, ${outcome}: ${fault ?? ''}`;
    return fault ? [{ reason: 'SecretUnusable', configMap: source, tenant, message }] : [];
  });
  const syncing = found.some(({ offer }) => !offer.pair && !offer.fault);
  const pairs = found.flatMap(({ path, pair }): [string, KeyPair][] => (pair ? [[path, pair]] : []));
  return { template: pairs.length === found.length ? withPairs(template, pairs) : undefined, syncing, problems };
}

/** Neither, while the Secret has yet to be read. */
function offerOf(reading: ReturnType<SecretReader>, tenant: string): { pair?: KeyPair; fault?: string } {
  if (reading === 'off') return { fault: 'start the agent with --certificate-secrets' };
  const { secret, freshness, failing, forbidden } = reading;
  if (forbidden) {
    return {
      fault: "RBAC forbids it; grant hubsync's account list and watch on it (in the chart: certificates.secrets)",
    };
  }
  if (freshness !== 'fresh') return failing ? { fault: 'the API server fails' } : {};
  if (!secret) return { fault: 'it does not exist, or its type is not kubernetes.io/tls' };
  if (secret.tenant !== tenant && secret.tenant !== ANY_TENANT) {
    return { fault: `it does not consent; give it the label ${LABELS.tenant}: ${tenant}` };
  }
  return 'fault' in secret.content ? secret.content : { pair: secret.content };
}

function itemAt(body: JsonObject | undefined, path: string): JsonObject | undefined {
  const [app = '', name = ''] = path.split('/');
  return child(child(body, app), name);
}

/** AS3's stored copy gives an inline key back as it was posted, so this works for a recovered template too. */
function pairIn(body: JsonObject | undefined, path: string): KeyPair | undefined {
  const { certificate, privateKey, chainCA = '', passphrase } = itemAt(body, path) ?? {};
  const isPlain = typeof certificate === 'string' && typeof privateKey === 'string' && typeof chainCA === 'string';
  return isPlain && passphrase === undefined && privateKey.includes('PRIVATE KEY')
    ? { certificate, privateKey, ...(chainCA && { chainCA }) }
    : undefined;
}

function withPairs(template: Template, pairs: [string, KeyPair][]): Template {
  const body = { ...template.body };
  for (const [path, pair] of pairs) {
    const [app = '', name = ''] = path.split('/');
    const { chainCA, ...item } = itemAt(body, path) ?? {};
    body[app] = { ...child(body, app), [name]: { ...item, ...pair } };
  }
  const digest = digestOf(Object.fromEntries(pairs.map(([path, pair]) => [path, { ...pair }])));
  return { ...template, body, digest: `${declaredDigest(template.digest)}.${digest}` };
}

const expiryOf = memoize(({ certificate }: JsonObject): Pick<CertificateReport, 'notAfter'> => {
  try {
    return { notAfter: new Date(new X509Certificate(certificate as string).validTo).toISOString() };
  } catch {
    return { notAfter: undefined };
  }
});

/** The referenced certificates of a template, as the appliance has them in `stored`. */
export function reportCertificates(
  { settings }: Template,
  stored: JsonObject | undefined,
): CertificateReport[] | undefined {
  return (
    settings.certificates &&
    Object.entries(settings.certificates).map(([certificate, secret]) => ({
      certificate,
      secret,
      ...expiryOf(itemAt(stored, certificate) ?? {}),
    }))
  );
}
