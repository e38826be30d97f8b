// Runs a kubeconfig's exec plugin as client-go does. client-node's runner passes no KUBERNETES_EXEC_INFO, waits for
// ever, and quotes the plugin's output in its errors.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { child, isObject, listOf, parseObject, type JsonObject } from '../core/json.ts';
import { textOf } from './kubeconfig.ts';

/** A plugin that hangs would hold up every request. A person at a terminal gets as long as they need. */
const UNATTENDED_TIMEOUT_MS = 30_000;

export interface Identity {
  token?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
  /** By the wall clock. */
  expiresAt: number;
}

export type Issuer = () => Promise<Identity>;

/** The plugin runs again only when what it gave has expired. */
export function execPlugin(exec: JsonObject, cluster: JsonObject, ca: Buffer | undefined): Issuer {
  let last: Identity | undefined;
  return async () => (last = last && Date.now() < last.expiresAt ? last : await run(exec, cluster, ca));
}

async function run(exec: JsonObject, cluster: JsonObject, ca: Buffer | undefined): Promise<Identity> {
  const failure = (what: string): Error => new Error(`the exec plugin ${textOf(exec.command) ?? ''} ${what}`);
  const interactive = exec.interactiveMode !== 'Never' && isatty(0);
  if (exec.interactiveMode === 'Always' && !interactive) throw failure('needs a terminal');
  const spec = { interactive, ...(exec.provideClusterInfo === true && { cluster: clusterInfo(cluster, ca) }) };
  const info = JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec });

  const reply = parseObject(await outputOf(exec, info, interactive, failure));
  if (reply?.kind !== 'ExecCredential') throw failure('prints no ExecCredential');
  if (reply.apiVersion !== exec.apiVersion) throw failure('answers in another apiVersion than the kubeconfig names');
  const status = child(reply, 'status') ?? {};
  const [token, cert, key] = [status.token, status.clientCertificateData, status.clientKeyData].map(textOf);
  if (!cert !== !key || !(token ?? cert)) throw failure('gives neither a token nor a certificate with its key');
  return { token, cert, key, expiresAt: Date.parse(textOf(status.expirationTimestamp) ?? '') || Infinity };
}

function clusterInfo(cluster: JsonObject, ca: Buffer | undefined): object {
  const shared = ['server', 'tls-server-name', 'insecure-skip-tls-verify', 'proxy-url', 'disable-compression'];
  const extensions = listOf(cluster.extensions).filter(isObject);
  return {
    ...Object.fromEntries(shared.map((key) => [key, cluster[key]])),
    'certificate-authority-data': ca?.toString('base64'),
    config: extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

async function outputOf(
  exec: JsonObject,
  info: string,
  interactive: boolean,
  failure: (what: string) => Error,
): Promise<string> {
  const env = { ...process.env };
  for (const { name, value } of listOf(exec.env).filter(isObject)) env[textOf(name) ?? ''] = textOf(value) ?? '';
  const args = listOf(exec.args).map((each) => textOf(each) ?? '');
  const plugin = spawn(textOf(exec.command) ?? '', args, {
    env: { ...env, KUBERNETES_EXEC_INFO: info },
    // Its messages may hold credentials, so they go to a terminal but never to a log.
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', isatty(2) ? 'inherit' : 'ignore'],
  });
  const deadline = new AbortController();
  const timer = interactive ? undefined : setTimeout(() => deadline.abort(), UNATTENDED_TIMEOUT_MS);
  const [output] = await Promise.all([text(plugin.stdout), once(plugin, 'close', { signal: deadline.signal })])
    .catch((error: unknown) => {
      plugin.kill('SIGKILL');
      plugin.stdout.destroy();
      if (deadline.signal.aborted) throw failure('does not end');
      const hint = textOf(exec.installHint)?.replace(/\s+/g, ' ').trim();
      throw failure(`cannot be started: ${String((error as NodeJS.ErrnoException).code)}${hint ? `. ${hint}` : ''}`);
    })
    .finally(() => clearTimeout(timer));
  if (plugin.exitCode === 0) return output;
  throw failure(`ends with ${String(plugin.exitCode ?? plugin.signalCode)}; run it by hand to see why`);
}
