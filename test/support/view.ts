// Feeds the pure core from plain manifests: hub ConfigMaps become sources, and the rest a view of the cluster.
import { readSource } from '../../src/core/template/read/source.ts';
import { render } from '../../src/core/resolve/render.ts';
import { resourcesFor } from '../../src/kube/records.ts';
import { declaration, hubConfigMap } from './builders.ts';

export const READ_OPTIONS = { hubMode: false, reservedPartitions: [], defaultRouteDomain: 0 };

export const MEMBER_OPTIONS = {
  memberType: 'auto',
  endpointSource: 'endpointslices',
  useNodeInternal: true,
  shareNodes: false,
  drain: false,
  readinessGate: false,
};

const RESOURCES = [...Object.values(resourcesFor('endpointslices')), resourcesFor('endpoints').endpoints];

export const recordOf = (manifest) => RESOURCES.find(({ kind }) => kind === manifest.kind).decode(manifest);

export const withMetadata = (manifest, fields) => ({ ...manifest, metadata: { ...manifest.metadata, ...fields } });

export const createdIn = (year, manifest) => withMetadata(manifest, { creationTimestamp: `${year}-01-01T00:00:00Z` });

/** Reads the ConfigMap `hub/<name>`. Takes `year` of creation, the options of `hubConfigMap` and those of the reader. */
export function sourceOf(template, { name = 'main', year = 2020, ...options } = {}) {
  const manifest = createdIn(year, hubConfigMap('hub', name, template, options));
  return readSource(recordOf(manifest), { ...READ_OPTIONS, ...options });
}

/** The problem of a whole source, else that of its first unusable tenant. */
export const problemIn = ({ problem, tenants }) =>
  problem ?? [...tenants.values()].find((each) => each.problem)?.problem;

/** The template of the first tenant of a result of `tenant`, beside which ADC properties may stand. */
export function templateOf(tenants, { wrapper, ...options } = {}) {
  const source = sourceOf({ ...declaration(tenants), ...wrapper }, options);
  if (problemIn(source)) throw new Error(problemIn(source).message);
  return [...source.tenants.values()][0].template;
}

/** A tenant's body with these member entries, by pool, in the application `app`. */
export function bodyOf(pools, rest = {}) {
  const entries = Object.entries(pools).map(([name, members]) => [name, { class: 'Pool', members }]);
  return { class: 'Tenant', app: { class: 'Application', ...Object.fromEntries(entries) }, ...rest };
}

export const entry = (serverAddresses, rest = {}) => ({ servicePort: 8080, serverAddresses, ...rest });

export function viewOf(manifests) {
  const all = (kinds, namespace) =>
    manifests
      .filter(({ kind }) => kinds.includes(kind))
      .flatMap((manifest) => recordOf(manifest) ?? [])
      .filter((record) => !namespace || record.namespace === namespace);
  return {
    services: (namespace, tenant) => all(['Service'], namespace).filter((each) => each.tenant === tenant),
    relyOnServices: () => {},
    nearMatches: (namespace, path) => all(['Service'], namespace).filter(({ app, pool }) => `${app}/${pool}` === path),
    endpoints: ({ namespace, name }) =>
      all(['EndpointSlice', 'Endpoints'], namespace).filter(({ service }) => service === name),
    pod: (namespace, name) => all(['Pod'], namespace).find((each) => each.name === name),
    podsOf: (namespace, name) => all(['Pod'], namespace).filter(({ deployment }) => deployment === name),
    terminatingPods: (namespace) => all(['Pod'], namespace).filter(({ terminating }) => terminating),
    nodes: () => all(['Node']),
    service: ({ namespace, name }) => all(['Service'], namespace).find((each) => each.name === name),
    node: (name) => all(['Node']).find((each) => each.name === name),
    controlPlane: () => 'connected',
    departedService: () => undefined,
    departedEndpoints: () => [],
    justSynced: () => false,
    mayRead: () => true,
    watch() {},
    cluster: 'local',
    strictly: (work) => work(),
    attempt: (work) => ({ value: work(), freshness: 'fresh', failing: false }),
  };
}

/** Renders the tenant `T`, whose Services lie in `shop` by default. Takes member options and those of `templateOf`. */
export function renderBody(body, manifests, { keepsPrivate = () => false, ...options } = {}) {
  const template = templateOf({ T: body }, { namespaces: 'shop', ...options });
  return render(template, { view: viewOf(manifests), options: { ...MEMBER_OPTIONS, ...options }, keepsPrivate });
}
