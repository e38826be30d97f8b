// A stage with teams on it and an agent at work. One more team, the witness, shows that the agent has caught up.
import { expect, test } from 'vitest';
import { declaration, podAddress } from './builders.ts';
import { settled, statusOf } from './reports.ts';
import { startStage } from './stage.ts';
import { hubOf, pods, poolOf, SHOP, sliceOf, team, tenantWith } from './tenants.ts';

/** A reply for `kube.intercept`. */
export const FORBIDDEN = { status: 403, body: '{"kind":"Status","code":403,"reason":"Forbidden"}' };

/**
 * Starts both servers and an agent, and waits until that has nothing left to post.
 *
 * - `tenants`: the names of teams with one pod each. `witness` names the witness.
 * - `namespace`: one namespace for all those teams' Services. They then share watches, so that their changes reach the
 *   agent in order, and after a restart together.
 * - `objects`: more manifests, which replace the teams' own of the same name.
 * - `flags`: for each agent that `run` starts. With `idle`, the test starts the first itself.
 * - `appliance` and `finished`: as for `startStage`.
 */
export async function startScene(options = {}) {
  const { tenants = [], witness = 'witness', namespace, objects = [], flags = [], idle = false, ...rest } = options;
  const teams = [...tenants, witness].map((name) => team(name, pods(name), namespace));
  const stage = await startStage({ objects: [teams, objects].flat(Infinity), ...rest });
  const { appliance, apply, kube } = stage;
  let [rounds, postsAtStart] = [0, 0];

  const scene = {
    ...stage,
    agent: undefined,
    until: (condition, wait) => scene.agent.until(condition, wait),
    status: () => statusOf(scene.agent),
    marker: (name) => JSON.parse(appliance.stored(name).constants.hubsync),
    removeConfigMap: (...names) => names.forEach((name) => kube.remove('ConfigMap', 'hub', name)),
    setPods: (name, addresses) => apply(sliceOf(name, addresses, namespace)),
    scale: (name, count) => scene.setPods(name, pods(name, count)),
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

    /** Replaces the witness's pod and waits for that one post, so that whatever was due before has been posted. */
    async roundTrip() {
      const addresses = [podAddress(60_000 + rounds++)];
      scene.setPods(witness, addresses);
      await stage.holds(poolOf(witness), addresses);
    },

    /** As `roundTrip`, but first sends an edit down the hub's watch, so that earlier edits have had their effect too. */
    async settle() {
      const remark = `round ${rounds++}`;
      const template = declaration(tenantWith(witness, {}, { remark }));
      apply(hubOf(witness, template, { namespaces: namespace ?? witness }));
      await scene.until(() => appliance.stored(witness)?.remark === remark, { label: "the witness's edit" });
      await scene.roundTrip();
    },

    /** Has a later tenant come and go, so that any deletion that was due before it has happened. */
    async outlastDeleteDelay() {
      apply(team('decoy'));
      await scene.has('decoy');
      scene.removeConfigMap('decoy');
      await scene.gone('decoy');
      kube.remove('Service', 'decoy', 'web');
      await scene.settle();
    },

    /** Returns a function that gives the tenants of each post from now on, without the witness and the decoy. */
    record(from = appliance.posts.length) {
      const shown = (names) => names.filter((name) => name !== witness && name !== 'decoy');
      return () =>
        stage
          .postedSince(from)
          .map(shown)
          .filter(({ length }) => length > 0);
    },

    /** The tenants of each post since the scene was set, with the witness. */
    newPosts: () => stage.postedSince(postsAtStart),
  };

  if (idle) return scene;
  await settled(await scene.run());
  for (const name of tenants) await scene.has(name);
  postsAtStart = appliance.posts.length;
  return scene;
}

/** The commonest scene: `shop` with the two pods of `SHOP`, and `blog` as the witness. */
export const startShop = ({ objects = [], ...options } = {}) =>
  startScene({ witness: 'blog', objects: [team('shop', SHOP), objects], ...options });

/** Concurrent tests with the fixture `play`, which is `startScene` for as long as the test lasts. */
export const it = test.extend({
  play: ({ onTestFinished }, use) => use((options) => startScene({ ...options, finished: onTestFinished })),
}).concurrent;
