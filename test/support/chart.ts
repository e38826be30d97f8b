// Renders the Helm chart, and applies the result to a test cluster.
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { startChild } from './child.ts';
import { program } from './programs.ts';

export const CHART = fileURLToPath(new URL('../../helm/hubsync', import.meta.url));

/** Runs Helm with `values`, and with no cluster unless `args` name one. Resolves to its output, or throws its error. */
export async function helm(args, values) {
  const env = { ...process.env, KUBECONFIG: '/dev/null' };
  const child = startChild(program('helm'), [...args, '--values', '-'], { env });
  let stdout = '';
  child.process.stdout.on('data', (text) => (stdout += text));
  child.process.stdin.end(JSON.stringify(values));
  if ((await child.exited) !== 0) throw new Error(child.tail());
  return stdout;
}

/** Resolves to the manifests, with the parts of them that tests ask for. */
export async function renderChart(values, { release = 'hubsync', namespace = 'hubsync' } = {}) {
  const text = await helm(['template', release, CHART, '--namespace', namespace], values);
  const manifests = parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);
  const find = (kind) => manifests.find((manifest) => manifest.kind === kind);
  const pod = find('Deployment').spec.template;
  const serviceAccount = pod.spec.serviceAccountName;
  const user = `system:serviceaccount:${namespace}:${serviceAccount}`;
  return { manifests, find, pod, args: pod.spec.containers[0].args, namespace, serviceAccount, user };
}

/** Installs a release with Helm itself. Resolves as `renderChart`, plus its notes and its ServiceAccount's token. */
export async function installChart(cluster, values, { release = 'hubsync', namespace = 'hubsync' } = {}) {
  const chart = await renderChart(values, { release, namespace });
  const kubeconfig = cluster.kubeconfig(cluster.tokens.admin);
  const notes = await helm(['install', release, CHART, '--namespace', namespace, '--kubeconfig', kubeconfig], values);
  return { ...chart, notes, token: await cluster.api.serviceAccountToken(namespace, chart.serviceAccount) };
}

/** Asks the API server about a request written as 'verb resource[.group][/subresource] [namespace|*] [name]'. */
export async function isAllowed(api, user, request) {
  const [verb, what, place = '*', name] = request.split(' ');
  const [, resource, group, subresource] = /^([^./]+)(?:\.([^/]+))?(?:\/(.+))?$/.exec(what);
  const resourceAttributes = { verb, resource, group, subresource, name, namespace: place === '*' ? '' : place };
  const review = await api.create({ kind: 'SubjectAccessReview', spec: { user, resourceAttributes } });
  return review.status.allowed;
}
