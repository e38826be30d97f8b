// Finds the cluster and user to act as, by kubectl's rules. client-node's loader merges files the other way round, and
// drops `tokenFile`, `as-groups` and extensions.
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { parse, YAMLError } from 'yaml';
import { child, isObject, listOf, type Json, type JsonObject } from '../core/json.ts';
import { messageOf } from '../util/text.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const FILE_KEYS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];

/** `cluster` and `user` have the keys of a kubeconfig, with absolute paths. */
export interface KubeContext {
  name: string;
  namespace: string;
  cluster: JsonObject;
  user: JsonObject;
}

interface KubeconfigFile {
  folder: string;
  content: JsonObject;
}

/** An empty string counts as unset, as in kubectl. */
export function textOf(value: Json | undefined): string | undefined {
  return (typeof value === 'string' && value) || undefined;
}

export function podContext({
  KUBERNETES_SERVICE_HOST: host = '',
  KUBERNETES_SERVICE_PORT: port,
}: NodeJS.ProcessEnv): KubeContext {
  const namespace = join(SERVICE_ACCOUNT, 'namespace');
  return {
    name: '',
    namespace: existsSync(namespace) ? readFileSync(namespace, 'utf8').trim() : 'default',
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port ?? 443}`,
      'certificate-authority': join(SERVICE_ACCOUNT, 'ca.crt'),
    },
    user: { tokenFile: join(SERVICE_ACCOUNT, 'token') },
  };
}

/** Of the files in KUBECONFIG, missing ones are skipped, and the first to define a name or a current context wins. */
export function loadContext(file: string | undefined, environment: NodeJS.ProcessEnv, wanted?: string): KubeContext {
  const listed = environment.KUBECONFIG
    ? environment.KUBECONFIG.split(delimiter)
    : [join(homedir(), '.kube', 'config')];
  const files = (file ? [file] : listed.filter((path) => existsSync(path))).map(readKubeconfig);
  const name = wanted ?? files.map(({ content }) => textOf(content['current-context'])).find(Boolean);
  if (!name) {
    throw new Error('no Kubernetes cluster is configured; pass --kubeconfig with a file that has a current context');
  }
  const context = entryOf(files, 'context', name);
  const cluster = entryOf(files, 'cluster', textOf(context?.cluster));
  if (!context || !cluster) {
    throw new Error(`--kubeconfig or KUBECONFIG lacks ${context ? 'the cluster of ' : ''}the context ${name}`);
  }
  const user = entryOf(files, 'user', textOf(context.user)) ?? {};
  return { name, namespace: textOf(context.namespace) ?? 'default', cluster, user };
}

function readKubeconfig(path: string): KubeconfigFile {
  let cause = 'it is no kubeconfig';
  try {
    const content: unknown =
      parse(readFileSync(path, 'utf8'), { merge: true, uniqueKeys: false, logLevel: 'error' }) ?? {};
    if (isObject(content)) return { folder: dirname(path), content };
  } catch (error) {
    // The parser's own messages quote the file.
    if (error instanceof YAMLError) cause = `line ${error.linePos?.[0].line ?? 1} is not YAML`;
    else if (error instanceof Error && 'errno' in error) cause = messageOf(error);
  }
  throw new Error(`cannot read ${path}, of --kubeconfig or KUBECONFIG: ${cause}`);
}

function entryOf(
  files: KubeconfigFile[],
  kind: 'context' | 'cluster' | 'user',
  name: string | undefined,
): JsonObject | undefined {
  for (const { folder, content } of files) {
    const entry = listOf(content[`${kind}s`])
      .filter(isObject)
      .find((each) => each.name === name);
    if (entry) return withAbsolutePaths(child(entry, kind) ?? {}, folder);
  }
  return undefined;
}

/** Paths are relative to the file that has them. A command without a folder is looked for on PATH. */
function withAbsolutePaths(entry: JsonObject, folder: string): JsonObject {
  const resolved = { ...entry };
  for (const key of FILE_KEYS) {
    const path = textOf(entry[key]);
    if (path) resolved[key] = resolve(folder, path);
  }
  const exec = child(entry, 'exec');
  const command = textOf(exec?.command);
  if (command?.includes(sep)) resolved.exec = { ...exec, command: resolve(folder, command) };
  return resolved;
}
