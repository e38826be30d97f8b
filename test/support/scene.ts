// A stage with ready-made tenants, for tests of what is kept, held and repaired. A tenant's ConfigMap and Service have
// its name and lie in `hub`. One more tenant, the witness, shows that the agent has caught up.
import { expect, test } from 'vitest';
import { declaration, endpointSlice, hubConfigMap, range, service, tenant } from './builders.ts';
import { startStage } from './stage.ts';

const blocks = new Map();

/** The first addresses of a block that is this tenant's alone. */
export function pods(name, count = 1) {
  if (!blocks.has(name)) blocks.set(name, blocks.size + 1);
  return range(count).map((index) => `10.${blocks.get(name)}.0.${index + 1}`);
}

export const poolOf = (name) => `/${name}/app/pool0`;
export const configMap = (name, template = declaration(tenant(name)), options = {}) =>
  hubConfigMap('hub', name, template, options);
export const backend = (name, namespace = 'hub') => [
  service(namespace, name, { tenant: name }),
  endpointSlice(namespace, name, pods(name)),
];
export const app = (name) => [configMap(name), ...backend(name)];
export const ADOPT = { annotations: { 'hubsync.io/adopt': 'true' } };

/** A tenant with more objects in its application, or more properties of its own. */
export function tenantWith(name, objects, properties = {}) {
  const body = tenant(name)[name];
  return { [name]: { ...body, ...properties, app: { ...body.app, ...objects } } };
}

/** A tenant as another client would post it: with its members written out. */
export const filled = (name, addresses = pods(name)) => tenant(name, { slot: { serverAddresses: addresses } });

export const needing = (path) => ({ checked: { class: 'Pool', monitors: [{ bigip: path }] } });

async function startScene({ tenants = [], objects = [], appliance: options, flags = [], idle = false }, finished) {
  const everything = [[...tenants, 'witness'].map(app), objects].flat(Infinity);
  const stage = await startStage({ objects: everything, appliance: options, finished });
  const { appliance, apply, kube } = stage;
  let rounds = 0;

  const scene = {
    ...stage,
    agent: undefined,
    until: (condition, wait) => scene.agent.until(condition, wait),
    status: async () => (await scene.agent.get('/status')).json,
    marker: (name) => JSON.parse(appliance.stored(name).constants.hubsync),
    removeConfigMap: (...names) => names.forEach((name) => kube.remove('ConfigMap', 'hub', name)),
    scale: (name, count) => apply(endpointSlice('hub', name, pods(name, count))),
    has: (name, count = 1, timeoutMs = undefined) =>
      scene.until(() => stage.addresses(poolOf(name)).join() === pods(name, count).join(), {
        label: `${name} to have ${count} pods`,
        timeoutMs,
      }),
    gone: (name) => scene.until(() => !appliance.tenants().includes(name), { label: `${name} to be deleted` }),

    async run(extra = [], env = undefined) {
      return (scene.agent = await stage.start(['--delete-delay=0.3', ...flags, ...extra], env));
    },

    async restart(meanwhile = () => undefined, extra = []) {
      expect(await scene.agent.stop()).toBe(0);
      meanwhile();
      await scene.run(extra);
    },

    /** Scales a tenant and waits for its pool to follow. */
    async follows(name, count) {
      scene.scale(name, count);
      await scene.has(name, count);
    },

    /** Resolves to a problem of this reason, and of this tenant if one is given, once there is one. */
    problem: (reason, name = undefined) =>
      scene.until(
        async () =>
          (await scene.status()).problems.find((each) => each.reason === reason && (!name || each.tenant === name)),
        { label: `the problem ${reason}` },
      ),
    untroubled: () =>
      scene.until(async () => (await scene.status()).problems.length === 0, { label: 'every problem to clear' }),

    /** Sends a change down the hub's watch and then its endpoints' watch, so that earlier ones have had their effect. */
    async settle() {
      const remark = `round ${++rounds}`;
      apply(configMap('witness', declaration(tenantWith('witness', {}, { remark }))));
      await scene.until(() => appliance.stored('witness')?.remark === remark, { label: "the witness's edit" });
      await scene.follows('witness', 1 + (rounds % 2));
    },

    /** Has a later tenant come and go, so that any deletion that was due before it has happened. */
    async outlastDeleteDelay() {
      apply(app('decoy'));
      await scene.has('decoy');
      scene.removeConfigMap('decoy');
      await scene.gone('decoy');
      kube.remove('Service', 'hub', 'decoy');
      await scene.settle();
    },

    /** Returns a function that gives the tenants of each post from now on, without the witness and the decoy. */
    record(from = appliance.posts.length) {
      const shown = (names) => names.filter((name) => name !== 'witness' && name !== 'decoy');
      return () =>
        stage
          .postedSince(from)
          .map(shown)
          .filter(({ length }) => length > 0);
    },
  };

  if (idle) return scene;
  await scene.run();
  for (const name of [...tenants, 'witness']) await scene.has(name);
  return scene;
}

/**
 * Concurrent tests with the fixture `play`, which starts a scene and waits until its `tenants` are deployed. With
 * `idle`, the test starts the agent itself. Also takes `objects`, `flags` and the simulator's options as `appliance`.
 */
export const it = test.extend({
  play: ({ onTestFinished }, use) => use((options = {}) => startScene(options, onTestFinished)),
}).concurrent;
