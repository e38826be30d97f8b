// Ready-made tenants. A team has a tenant, a ConfigMap in `hub` and a namespace, all of its name, and there the Service
// `web` feeds its pool. Each has a virtual address and a block of pod addresses of its own.
import { declaration, endpointSlice, hubConfigMap, range, service, tenant } from './builders.ts';

// Other teams' blocks start at 10.102, which leaves 10.3 to 10.101 for addresses that a test writes out.
const blocks = new Map([
  ['shop', 1],
  ['blog', 2],
]);

/** The first addresses of the team's block. */
export function pods(name, count = 1) {
  if (!blocks.has(name)) blocks.set(name, 100 + blocks.size);
  return range(count).map((index) => `10.${blocks.get(name)}.0.${index + 1}`);
}

export const SHOP = pods('shop', 2);
export const BLOG = pods('blog');

export const poolOf = (name, pool = 'pool0') => `/${name}/app/${pool}`;

/** Takes the options of `hubConfigMap`, and the ConfigMap's namespace as `hub`. */
export const hubOf = (name, template = declaration(tenant(name)), { hub = 'hub', ...options } = {}) =>
  hubConfigMap(hub, name, template, { namespaces: name, ...options });

/** Outside its own namespace a Service has its team's name, so that several teams can share a namespace. */
const serviceName = (name, namespace) => (namespace === name ? 'web' : name);

/** Takes the options of `service`, and its `namespace`. */
export const serviceOf = (name, { namespace = name, ...options } = {}) =>
  service(namespace, serviceName(name, namespace), { tenant: name, ...options });

export const sliceOf = (name, addresses = pods(name), namespace = name) =>
  endpointSlice(namespace, serviceName(name, namespace), addresses);

/** A team without its ConfigMap. */
export const backend = (name, addresses = pods(name), namespace = name) => [
  serviceOf(name, { namespace }),
  sliceOf(name, addresses, namespace),
];

export const team = (name, addresses = pods(name), namespace = name) => [
  hubOf(name, undefined, { namespaces: namespace }),
  ...backend(name, addresses, namespace),
];

/** Options that make a ConfigMap adopt its tenants. */
export const ADOPT = { annotations: { 'hubsync.io/adopt': 'true' } };

/** Options that make a Service of type NodePort. */
export const onNodePort = (nodePort) => ({
  type: 'NodePort',
  ports: [{ name: 'http', protocol: 'TCP', port: 80, targetPort: 8080, nodePort }],
});

/** A tenant with more objects in its application, or more properties of its own. */
export function tenantWith(name, objects, properties = {}) {
  const body = tenant(name)[name];
  return { [name]: { ...body, ...properties, app: { ...body.app, ...objects } } };
}

/** A team's template with more properties in its first pool. */
export function withPool(name, properties) {
  const declared = tenant(name);
  Object.assign(declared[name].app.pool0, properties);
  return declaration(declared);
}

/** Objects for `tenantWith` that refer to a monitor on the appliance. */
export const needing = (path) => ({ checked: { class: 'Pool', monitors: [{ bigip: path }] } });

/** A tenant as another client would post it: with its members written out. */
export const filled = (name, addresses = pods(name)) => tenant(name, { slot: { serverAddresses: addresses } });

/** A tenant as CIS leaves it: no marker, the route domain written out, and one member object for each address. */
export function leftByCis(name, addresses, { port = 8080, ...options } = {}) {
  const declared = tenant(name, options);
  const pool = declared[name].app.pool0;
  pool.members = addresses.map((address) => ({ ...pool.members[0], servicePort: port, serverAddresses: [address] }));
  declared[name].defaultRouteDomain = 0;
  return declared;
}
