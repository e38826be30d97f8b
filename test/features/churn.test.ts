// Posting under load: changes share requests, requests never overlap, and constant churn starves nobody.
import { expect, it, onTestFinished } from 'vitest';
import { podAddress, range } from '../support/builders.ts';
import { startShop } from '../support/scene.ts';
import { hubOf, poolOf, SHOP, sliceOf, team, withPool } from '../support/tenants.ts';

const NAMES = range(8).map((index) => `team${index}`);
const TEAMS = NAMES.map((name, index) => team(name, [podAddress(index)]));

/** Replaces a pod of each team every few milliseconds, which is far more often than the appliance can answer. */
function churn(apply, names) {
  let next = 200_000;
  const latest = {};
  const timer = setInterval(() => {
    for (const name of names) apply(sliceOf(name, (latest[name] = [podAddress(next++)])));
  }, 3);
  const stop = () => (clearInterval(timer), latest);
  onTestFinished(() => void stop());
  return stop;
}

it('keeps posting a tenant that never stops changing, and ends on its last state', async () => {
  const { agent, apply, holds, newPosts } = await startShop({ appliance: { requestMs: 400 } });
  const stop = churn(apply, ['shop']);
  await agent.until(() => newPosts().length >= 4);
  await holds(poolOf('shop'), stop().shop);
  expect(new Set(newPosts().flat())).toEqual(new Set(['shop']));
});

it("delivers another tenant's pod change during the churn", async () => {
  const { agent, appliance, apply, holds, newPosts } = await startShop({ appliance: { requestMs: 200 } });
  churn(apply, ['blog']);
  await agent.until(() => newPosts().length > 0);
  apply(sliceOf('shop', [...SHOP, '10.1.0.3']));
  await holds(poolOf('shop'), [...SHOP, '10.1.0.3']);
  expect(appliance.posts.filter(({ status }) => status !== 200)).toEqual([]);
});

it.each([
  ['the churning tenant', 'blog', {}],
  ['another tenant', 'shop', {}],
  ['a tenant that cannot share its requests', 'shop', { syncToGroup: '/Common/pair' }],
])('delivers a template edit of %s during the churn', async (_, name, envelope) => {
  const { agent, appliance, apply, newPosts } = await startShop({ appliance: { requestMs: 200 } });
  churn(apply, ['blog']);
  await agent.until(() => newPosts().length > 0);
  apply(hubOf(name, { ...withPool(name, { minimumMembersActive: 2 }), ...envelope }));
  await agent.until(() => appliance.stored(name).app.pool0.minimumMembersActive);
  expect(appliance.stored(name).app.pool0.minimumMembersActive).toBe(2);
});

it('sends changes that arrive during a request together in the next, one request at a time', async () => {
  const { agent, appliance, apply, holds, newPosts } = await startShop({ objects: TEAMS });
  appliance.options.requestMs = 2000;
  apply(sliceOf('shop', [SHOP[0]]));
  await agent.until(() => appliance.busy);
  appliance.options.requestMs = 0;
  apply(NAMES.map((name, index) => sliceOf(name, [podAddress(100 + index)])));
  for (const [index, name] of NAMES.entries()) await holds(poolOf(name), [podAddress(100 + index)]);
  expect(newPosts().map((tenants) => tenants.toSorted())).toEqual([['shop'], NAMES]);
  const { posts } = appliance;
  expect(posts.filter((post, index) => post.startedAt < posts[index - 1]?.endedAt)).toEqual([]);
});

it('leaves --as3-post-delay between posts, and gathers the changes made meanwhile', async () => {
  const { appliance, apply, holds, roundTrip, newPosts } = await startShop({ flags: ['--as3-post-delay=2'] });
  await roundTrip();
  apply(sliceOf('shop', [SHOP[0]]));
  await roundTrip();
  await holds(poolOf('shop'), [SHOP[0]]);
  expect(newPosts().map((tenants) => tenants.toSorted())).toEqual([['blog'], ['blog', 'shop']]);
  const [first, second] = appliance.posts.slice(-2);
  expect(second.startedAt - first.endedAt).toBeGreaterThan(1990);
});
