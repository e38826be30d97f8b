// Two of everything: appliances with a queue each, and replicas of which one writes.
import { describe, it } from 'vitest';
import { holdPosts, hostOf, startPeer } from '../support/appliances.ts';
import { podAddress } from '../support/builders.ts';
import { startReplicas } from '../support/launch.ts';
import { metric, statusOf } from '../support/reports.ts';
import { startScene } from '../support/scene.ts';
import { poolOf, sliceOf, team } from '../support/tenants.ts';

const [A, B, C] = [0, 1, 2].map(podAddress);
const POOL = poolOf('shop');
const web = (...list) => sliceOf('shop', list);
const setUp = ({ onTestFinished: finished }) =>
  startScene({ witness: 'quiet', objects: team('shop', [A]), idle: true, finished });

describe.concurrent('of two appliances', () => {
  async function setUpPair(test, flags = []) {
    const stage = await setUp(test);
    const peer = await startPeer(stage, {}, test.onTestFinished);
    return { stage, peer, start: () => stage.start([...peer.args, ...flags]) };
  }
  const filled = (agent, ...bigips) =>
    agent.until(() => bigips.every(({ appliance }) => appliance.storedTenants().length === 2));

  it('a slow one does not delay the other, and gets what it missed in one post', async (test) => {
    const { stage, peer, start } = await setUpPair(test);
    const agent = await start();
    await filled(agent, stage, peer);
    const before = peer.appliance.posts.length;
    const posts = holdPosts(peer.appliance);
    for (const addresses of [[A, B], [B], [B, C]]) {
      stage.apply(web(...addresses));
      await stage.holds(POOL, addresses);
      await posts.arrived();
    }
    posts.release();
    await peer.holds(POOL, [B, C]);
    test.expect(peer.postedSince(before)).toEqual([['shop'], ['shop']]);
  });

  it('one that is down from the start leaves the agent ready, and is filled when it comes', async (test) => {
    const { stage, peer, start } = await setUpPair(test);
    peer.appliance.inject('down', { times: Infinity });
    const agent = await start();
    await stage.holds(POOL, [A]);
    await agent.ready();
    peer.appliance.clearFaults();
    await peer.holds(POOL, [A]);
  });

  it('each has its own status and metrics', async (test) => {
    const { stage, peer, start } = await setUpPair(test);
    const agent = await start();
    await filled(agent, stage, peer);
    peer.appliance.inject('cut-before', { times: Infinity });
    stage.apply(web(A, B));
    const view = (bigip, up, state) => ({
      appliance: hostOf(bigip),
      up,
      tenants: [{ tenant: 'quiet' }, { tenant: 'shop', state }],
    });
    await test.expect
      .poll(async () => (await statusOf(agent)).appliances, { timeout: 30_000 })
      .toMatchObject([view(stage, true, 'synced'), view(peer, false, 'pending')]);

    const both = (name, labels = {}) =>
      Promise.all([stage, peer].map((bigip) => metric(agent, name, { appliance: hostOf(bigip), ...labels })));
    const positive = test.expect.toSatisfy((value) => value > 0);
    test.expect(await both('appliance_up')).toEqual([1, 0]);
    test.expect(await both('tenants', { state: 'pending' })).toEqual([0, 1]);
    test.expect(await both('posts_total', { outcome: 'failed' })).toEqual([0, positive]);
    test.expect(await both('oldest_undelivered_change_seconds')).toEqual([0, positive]);
  });

  it('the agent is not ready when both are down, and names both', async (test) => {
    const { stage, peer, start } = await setUpPair(test, ['--verify-interval=0.2']);
    const agent = await start();
    await agent.ready();
    for (const { appliance } of [stage, peer]) appliance.inject('down', { times: Infinity });
    await agent.until(async () => (await agent.get('/readyz')).status === 503);
    const { text } = await agent.get('/readyz');
    for (const bigip of [stage, peer]) test.expect(text).toContain(hostOf(bigip));
  });

  it('one that is wiped is restored alone', async (test) => {
    const { stage, peer, start } = await setUpPair(test, ['--verify-interval=0.2']);
    const agent = await start();
    await filled(agent, stage, peer);
    const before = stage.appliance.posts.length;
    peer.appliance.wipe();
    await peer.holds(POOL, [A]);
    test.expect(stage.postedSince(before)).toEqual([]);
  });
});

describe.concurrent('of two replicas', () => {
  const postsOf = (agent) => agent.logs.filter(({ msg }) => msg === 'posted').map(({ tenants }) => tenants);

  async function setUpReplicas(test) {
    const stage = await setUp(test);
    const { leader, standby } = await startReplicas(stage.start, ['--verify-interval=0']);
    await leader.until(() => postsOf(leader).flat().length === 2);
    await standby.until(async () => (await statusOf(standby)).watches.endpoints?.synced === 2);
    return { stage, leader, standby };
  }

  it('the standby is ready and posts nothing, and takes over with warm caches', async (test) => {
    const { stage, leader, standby } = await setUpReplicas(test);
    stage.apply(web(A, B));
    await stage.holds(POOL, [A, B]);
    test.expect([await metric(leader, 'leader'), await metric(standby, 'leader')]).toEqual([1, 0]);
    test.expect(postsOf(standby)).toEqual([]);

    const [posts, requests] = [stage.appliance.posts.length, stage.kube.requests.length];
    await leader.stop();
    stage.apply(web(C));
    await stage.holds(POOL, [C]);
    test.expect(stage.postedSince(posts)).toEqual([['shop']]);
    const isList = ({ path, query }) => /(configmaps|services|endpointslices)$/.test(path) && !query.has('watch');
    test.expect(stage.kube.requests.slice(requests).filter(isList)).toEqual([]);
  });

  it('the standby reads the appliance afresh, even if the cluster is again as it last read it', async (test) => {
    const { stage, leader } = await setUpReplicas(test);
    stage.apply(web(B));
    await stage.holds(POOL, [B]);
    // Its second post is lost, and it is told to stop before it can learn so.
    stage.appliance.inject('cut-before', { times: Infinity });
    stage.apply(web(A));
    await leader.until(() => leader.logs.some(({ outcome }) => outcome === 'failed'));
    await leader.stop();
    stage.appliance.clearFaults();
    await stage.holds(POOL, [A]);
  });

  it('the leader keeps its lease until its last post has ended', async (test) => {
    const { stage, leader, standby } = await setUpReplicas(test);
    const lease = () => stage.kube.get('Lease', 'hub', 'hubsync').spec;
    const posts = holdPosts(stage.appliance);
    stage.apply(web(A, B));
    await posts.arrived();
    const stopped = leader.stop();
    await leader.until(() => leader.logs.some(({ msg }) => msg === 'stopping'));
    const { holderIdentity, renewTime } = lease();
    await standby.until(() => lease().renewTime !== renewTime);
    test.expect(lease().holderIdentity).toBe(holderIdentity);
    posts.release();
    test.expect(await stopped).toBe(0);
    await standby.until(async () => (await statusOf(standby)).leader);
  });

  it('a leader that cannot renew posts nothing until it leads again', async (test) => {
    const stage = await setUp(test);
    const agent = await stage.start(['--leader-elect', '--leader-elect-namespace=hub', '--verify-interval=0.2']);
    await stage.holds(POOL, [A]);
    stage.kube.intercept = ({ path }) => (path.includes('/leases') ? { status: 500 } : undefined);
    await agent.until(async () => !(await statusOf(agent)).leader);
    stage.apply(web(B));
    await agent.until(async () => (await statusOf(agent)).appliances[0].tenants[1].state === 'pending');
    const seen = stage.appliance.requests.length;
    await agent.until(() => stage.appliance.requests.length > seen + 1);
    test.expect(stage.addresses(POOL)).toEqual([A]);

    stage.kube.intercept = undefined;
    await stage.holds(POOL, [B]);
  });
});
