// Builds plain manifests and AS3 templates. The defaults fit together: application `app`, pools `pool0`, `pool1`, ...,
// Service port 80 named `http`, pod port 8080, and the label `app: <Service name>` on pods. Addresses are only data.

export const READINESS_GATE = 'hubsync.io/load-balancer-ready';

const PORT = 80;
const POD_PORT = 8080;

export const range = (length) => Array.from({ length }, (_, index) => index);

/** A different address for each number: 10.0.0.1, 10.0.0.2, ..., never ending in 0 or 255. */
export function podAddress(index) {
  const block = Math.floor(index / 254);
  return `10.${block >> 8}.${block & 255}.${(index % 254) + 1}`;
}

export const podAddresses = (count, first = 0) => range(count).map((index) => podAddress(first + index));

// No two tenants may share a virtual address, and a tenant that is built again must come out the same.
const virtualAddresses = new Map();
function virtualAddress(tenant) {
  if (!virtualAddresses.has(tenant)) {
    virtualAddresses.set(tenant, podAddress(virtualAddresses.size).replace(/^10\.0\./, '198.18.'));
  }
  return virtualAddresses.get(tenant);
}

/** `{ [name]: tenant }`, each pool with one slot and a virtual. `pools` is a count or a list of names. */
export function tenant(name, { pools = 1, app = 'app', servicePort = PORT, slot = {} } = {}) {
  const names = Array.isArray(pools) ? pools : range(pools).map((index) => `pool${index}`);
  const application = { class: 'Application', template: 'generic' };
  for (const [index, pool] of names.entries()) {
    application[pool] = { class: 'Pool', members: [{ servicePort, serverAddresses: [], ...slot }] };
    application[`${pool}_vs`] = {
      class: 'Service_TCP',
      virtualAddresses: [virtualAddress(name)],
      virtualPort: 8000 + index,
      pool,
    };
  }
  return { [name]: { class: 'Tenant', [app]: application } };
}

/** Wraps results of `tenant`, or any other properties of the ADC class. */
export function declaration(...parts) {
  return { class: 'AS3', declaration: Object.assign({ class: 'ADC', schemaVersion: '3.50.0' }, ...parts) };
}

function manifest(apiVersion, kind, metadata, rest) {
  // The round trip drops unset fields, as a server does.
  return JSON.parse(JSON.stringify({ apiVersion, kind, metadata, ...rest }));
}

export function namespace(name, { labels } = {}) {
  return manifest('v1', 'Namespace', { name, labels });
}

/** `template` is an object or text. `namespaces` sets the annotation hubsync.io/namespaces. */
export function hubConfigMap(namespace, name, template, { labels, annotations, namespaces } = {}) {
  const metadata = {
    namespace,
    name,
    labels: { f5type: 'virtual-server', as3: 'true', ...labels },
    annotations: { 'hubsync.io/namespaces': namespaces && String(namespaces), ...annotations },
  };
  const text = typeof template === 'string' ? template : JSON.stringify(template);
  return manifest('v1', 'ConfigMap', metadata, { data: { template: text } });
}

/**
 * With a `tenant`, it claims a pool. `selector: null` leaves its endpoints to the test even when controllers run.
 * Other options go into the spec.
 */
export function service(namespace, name, options = {}) {
  const { tenant, app = 'app', pool = 'pool0', labels, annotations, selector = { app: name }, ...spec } = options;
  const claim = tenant && {
    'cis.f5.com/as3-tenant': tenant,
    'cis.f5.com/as3-app': app,
    'cis.f5.com/as3-pool': pool,
  };
  const metadata = { namespace, name, labels: { ...claim, ...labels }, annotations };
  const ports = [{ name: 'http', protocol: 'TCP', port: PORT, targetPort: POD_PORT }];
  return manifest('v1', 'Service', metadata, {
    spec: { type: 'ClusterIP', selector: selector ?? undefined, ports, ...spec },
  });
}

const ENDPOINT_PORTS = [{ name: 'http', protocol: 'TCP', port: POD_PORT }];

/** An endpoint is an address, or `{ address, ready, serving, terminating, nodeName, pod }`. */
function toEndpoint(namespace, endpoint) {
  const { pod, ...fields } = typeof endpoint === 'string' ? { address: endpoint } : endpoint;
  return { ready: !fields.terminating, ...fields, targetRef: pod && { kind: 'Pod', namespace, name: pod } };
}

export function endpointSlice(namespace, service, addresses, options = {}) {
  const { name = `${service}-0`, ports = ENDPOINT_PORTS, labels } = options;
  const endpoints = addresses.map((entry) => {
    const { address, nodeName, targetRef, ...conditions } = toEndpoint(namespace, entry);
    return { addresses: [address], conditions, nodeName, targetRef };
  });
  const addressType = options.addressType ?? (endpoints[0]?.addresses[0].includes(':') ? 'IPv6' : 'IPv4');
  const metadata = { namespace, name, labels: { 'kubernetes.io/service-name': service, ...labels } };
  return manifest('discovery.k8s.io/v1', 'EndpointSlice', metadata, { addressType, ports, endpoints });
}

export function endpoints(namespace, service, addresses, { ports = ENDPOINT_PORTS, labels } = {}) {
  const all = addresses.map((entry) => toEndpoint(namespace, entry));
  const whose = (readiness) =>
    all
      .filter(({ ready }) => ready === readiness)
      .map(({ address, nodeName, targetRef }) => ({ ip: address, nodeName, targetRef }));
  const subsets = all.length > 0 ? [{ addresses: whose(true), notReadyAddresses: whose(false), ports }] : [];
  return manifest('v1', 'Endpoints', { namespace, name: service, labels }, { subsets });
}

export const condition = (type, holds) => ({ type, status: holds ? 'True' : 'False' });

/** Other options go into the spec. */
export function node(
  name,
  { address = '192.0.2.1', externalAddress, ready = true, labels, annotations, ...spec } = {},
) {
  const addresses = [{ type: 'InternalIP', address }];
  if (externalAddress) addresses.push({ type: 'ExternalIP', address: externalAddress });
  const status = { addresses, conditions: [condition('Ready', ready)] };
  return manifest('v1', 'Node', { name, labels, annotations }, { spec, status });
}

/** One of Calico's address blocks. Other options go into the spec. */
export function blockAffinity(node, cidr, spec = {}) {
  const name = `${node}-${cidr.replace(/[./]/g, '-')}`;
  const confirmed = { node, cidr, state: 'confirmed', deleted: 'false', ...spec };
  return manifest('crd.projectcalico.org/v1', 'BlockAffinity', { name }, { spec: confirmed });
}

function podSpec({ gate, preStopSeconds, image = 'app:1', ports, nodeName }) {
  const container = {
    name: 'app',
    image,
    ports: ports ?? [{ name: 'http', containerPort: POD_PORT }],
    lifecycle: preStopSeconds ? { preStop: { sleep: { seconds: preStopSeconds } } } : undefined,
  };
  return { nodeName, containers: [container], readinessGates: gate ? [{ conditionType: READINESS_GATE }] : undefined };
}

/**
 * With an `address` it has the status of a running pod, which a real server ignores on create: see `runPod`.
 * A pod with `gate` has ready containers but is not Ready. Also takes `preStopSeconds`, `image`, `ports`, `nodeName`.
 */
export function pod(namespace, name, { app, address, ready = true, labels, annotations, ...options } = {}) {
  const status = address && {
    phase: 'Running',
    podIP: address,
    podIPs: [{ ip: address }],
    conditions: [condition('ContainersReady', ready), condition('Ready', ready && !options.gate)],
  };
  const metadata = { namespace, name, labels: { app, ...labels }, annotations };
  return manifest('v1', 'Pod', metadata, { spec: podSpec(options), status });
}

/** Apply it again with another `image` to roll it. Also takes `gate`, `preStopSeconds` and `ports`. */
export function deployment(namespace, name, { replicas = 1, app = name, rollingUpdate, ...options } = {}) {
  const spec = {
    replicas,
    selector: { matchLabels: { app } },
    strategy: { type: 'RollingUpdate', rollingUpdate },
    template: { metadata: { labels: { app } }, spec: podSpec(options) },
  };
  return manifest('apps/v1', 'Deployment', { namespace, name }, { spec });
}
