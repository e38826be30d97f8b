// `hubsync diff` shows what the agent would do, with secrets masked, and writes nothing.
import { describe, expect, it } from 'vitest';
import { runCli } from '../support/agent.ts';
import { declaration, endpointSlice, node, service, tenant } from '../support/builders.ts';
import { FORBIDDEN, startShop } from '../support/scene.ts';
import { ADMIN } from '../support/stage.ts';
import { hubOf, leftByCis, poolOf, serviceOf, SHOP, sliceOf, team, withPool } from '../support/tenants.ts';
import { createdIn } from '../support/view.ts';

/** A stage whose tenants an agent has posted before it stopped. */
async function synced(objects = []) {
  const stage = await startShop({ objects });
  await stage.agent.stop();
  return stage;
}

/** Runs the command, and checks that it changed nothing on either server. */
async function diff({ argsWith, appliance, kube }, flags = [], env = ADMIN) {
  const state = () => [appliance.snapshot(), appliance.saves, appliance.syncs.length, appliance.activeTokens()];
  const [before, posts, requests] = [state(), appliance.posts.length, kube.requests.length];
  const result = await runCli(['diff', ...argsWith(flags)], { env });
  expect(state()).toEqual(before);
  const allowed = flags.includes('--live') ? 'dry-run' : 'no post';
  expect(appliance.posts.slice(posts).filter(({ body }) => body.action !== allowed)).toEqual([]);
  expect(kube.requests.slice(requests).filter(({ method }) => method !== 'GET')).toEqual([]);
  return result;
}

it('prints nothing and exits 0 when the appliance is in step', async () => {
  expect(await diff(await synced())).toEqual({ code: 0, stdout: '', stderr: '0 of 2 tenants differ\n' });
});

describe.concurrent('while members are kept', () => {
  const silent = (name) => ({ ...node(name), status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
  const unready = SHOP.map((address) => ({ address, ready: false, nodeName: 'a' }));
  const older = createdIn(1999, service('shop', 'older', { tenant: 'shop' }));

  it.for([
    ['ServiceRelabelled', [serviceOf('shop', { tenant: 'shpo' })], [], 0],
    ['ServiceClash', [older, endpointSlice('shop', 'older', ['10.3.0.1'])], [], 0],
    ['NodesUnknown', [silent('a'), silent('b'), sliceOf('shop', unready)], [], 0],
    ['FlagsHeld', [], ['--pool-member-type=nodeport'], 1],
  ])('names %s, and shows no member leaving', async ([reason, objects, flags, exitCode], { onTestFinished }) => {
    const stage = await startShop({ finished: onTestFinished });
    await stage.agent.stop();
    stage.apply(objects);
    const { code, stdout, stderr } = await diff(stage, flags);
    expect([code, stdout + stderr]).toEqual([exitCode, expect.stringContaining(reason)]);
    expect(stdout).not.toMatch(/^[-+] /m);
  });
});

describe('with every outcome at once', () => {
  async function everyOutcome() {
    const stage = await synced([team('gone', ['10.3.0.1'])]);
    stage.kube.remove('ConfigMap', 'hub', 'gone');
    stage.apply(
      hubOf('shop', withPool('shop', { loadBalancingMode: 'ratio-member' })),
      sliceOf('shop', [SHOP[0], '10.1.0.3']),
      team('fresh', ['10.4.0.1']),
      team('cis', ['10.5.0.1', '10.5.0.2']),
      hubOf('unfed'),
    );
    stage.appliance.declare({
      ...leftByCis('cis', ['10.5.0.2', '10.5.0.1']),
      ...leftByCis('unfed', ['10.6.0.1']),
      ...leftByCis('foreign', ['10.7.0.1']),
    });
    return stage;
  }

  it('shows each tenant that differs, and exits 1', async () => {
    const stage = await everyOutcome();
    const { code, stdout, stderr } = await diff(stage);
    const blocks = stdout.replaceAll(` on ${new URL(stage.server.url).host}`, '').split('\n\n');
    expect(blocks.filter(Boolean).map((block) => block.split('\n'))).toEqual([
      ['adopt cis', '  nothing changes but the ownership marker'],
      expect.arrayContaining(['create fresh', '+ /app/pool0/members: 10.4.0.1:8080']),
      expect.arrayContaining(['delete gone', '- /app/pool0/members: 10.3.0.1:8080']),
      [
        'change shop',
        '+ /app/pool0/loadBalancingMode: "ratio-member"',
        '- /app/pool0/members: 10.1.0.2:8080',
        '+ /app/pool0/members: 10.1.0.3:8080',
      ],
      expect.arrayContaining(['hold unfed', expect.stringMatching(/^! AdoptionHeld: .*hubsync.io\/adopt/)]),
    ]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: '5 of 6 tenants differ\n' });
  });

  it('gives the same as JSON', async () => {
    const { code, stdout } = await diff(await everyOutcome(), ['--output', 'json', '--live']);
    const { tenants } = JSON.parse(stdout);
    const actions = Object.fromEntries(tenants.map(({ tenant, action }) => [tenant, action]));
    expect(actions).toEqual({
      blog: 'none',
      cis: 'adopt',
      fresh: 'create',
      gone: 'delete',
      shop: 'change',
      unfed: 'hold',
    });
    expect(tenants.find(({ tenant }) => tenant === 'shop').differences).toContainEqual({
      path: '/app/pool0/members',
      to: '10.1.0.3:8080',
    });
    expect(code).toBe(1);
  });
});

it.each([
  ["another owner's tenant", ['--owner-id=other'], () => {}, 'OwnedElsewhere'],
  [
    'a mass deletion',
    ['--max-deletions=0'],
    ({ kube }) => ['shop', 'blog'].map((name) => kube.remove('ConfigMap', 'hub', name)),
    'DeletionHeld',
  ],
])('shows %s as held', async (_, flags, change, reason) => {
  const stage = await synced();
  change(stage);
  const { code, stdout } = await diff(stage, flags);
  expect(stdout).toMatch(new RegExp(`^hold shop on .*\n! ${reason}`, 'm'));
  expect(code).toBe(1);
});

it('shows a partition made by hand as held', async () => {
  const stage = await startShop({ idle: true });
  stage.appliance.addHandMade('shop', { virtuals: ['legacy'] });
  expect((await diff(stage)).stdout).toMatch(/^hold shop on .*\n! AdoptionHeld/m);
});

it.each(['text', 'json'])('masks secrets, old and new, in %s', async (output) => {
  const withSecrets = (word) => {
    const declared = tenant('shop');
    declared.shop.app[`cert_${word.length}`] = {
      class: 'Certificate',
      certificate: 'public',
      privateKey: `-----BEGIN PRIVATE KEY-----\n${word}\n-----END PRIVATE KEY-----`,
      passphrase: { ciphertext: btoa(word), protected: btoa('{"alg":"dir","enc":"none"}') },
    };
    declared.shop.app.check = { class: 'Monitor', monitorType: 'http', send: `GET /\r\nAuthorization: Basic ${word}` };
    declared.shop.app.headers = { class: 'HTTP_Profile', insertHeader: { name: 'X-Caller', value: word } };
    declared.shop.app.rule = { class: 'iRule', iRule: `when RULE_INIT { set static::pw ${word} }` };
    declared.shop.app.remote = { class: 'iRule', iRule: { url: `https://example.com/rule?sig=${word}` } };
    declared.shop.app.probe = { class: 'Monitor', monitorType: 'external', arguments: `-p ${word}` };
    return hubOf('shop', declaration(declared));
  };
  const stage = await synced([withSecrets('swordfish')]);
  expect((await diff(stage)).code).toBe(0);
  stage.apply(withSecrets('opensesame12'));
  const { stdout, stderr } = await diff(stage, [`--output=${output}`]);
  expect(stdout).toMatch(/\/app\/check\/send\W+(from\W+)?\(secret\)/);
  for (const word of ['swordfish', 'opensesame12'])
    expect(stdout + stderr).not.toMatch(new RegExp(`${word}|${btoa(word)}`));
});

describe('--live', () => {
  it('finds an edit made by hand, which the stored copy hides', async () => {
    const stage = await synced();
    expect((await diff(stage, ['--live'])).code).toBe(0);
    stage.appliance.editMember(poolOf('shop'), SHOP[0], null);
    expect((await diff(stage)).code).toBe(0);
    const { code, stdout } = await diff(stage, ['--live']);
    expect(stdout).toMatch(
      /^drift shop on .*\n! on the device, member 10.1.0.1:8080 of pool app\/pool0 is missing\n\n$/,
    );
    expect(code).toBe(1);
  });

  it('names a member that was forced offline by hand, in JSON too', async () => {
    const stage = await synced();
    stage.appliance.byHand.forceOffline(poolOf('shop'), SHOP[0]);
    const { code, stdout } = await diff(stage, ['--live', '--output=json']);
    const shop = JSON.parse(stdout).tenants.find(({ tenant }) => tenant === 'shop');
    expect([code, shop.deviations]).toEqual([1, ['member 10.1.0.1:8080 of pool app/pool0 is offline']]);
  });

  it('retries a 503 from either server, whichever request meets it', async () => {
    const stage = await synced();
    stage.apply(team('later'));
    const expected = await diff(stage, ['--live']);
    const met = new Set();
    const isFirst = (key) => !met.has(key) && met.add(key);
    const handle = stage.appliance.handle.bind(stage.appliance);
    stage.appliance.handle = async (request, ...rest) =>
      request.method !== 'DELETE' && isFirst(`${request.method} ${request.url}`)
        ? { status: 503, headers: {}, body: '<html>' }
        : handle(request, ...rest);
    stage.kube.intercept = ({ path }) => (isFirst(path.split('?')[0]) ? { status: 503, body: '{}' } : undefined);
    expect(await diff(stage, ['--live'])).toEqual(expected);
    expect([expected.code, [...met].join()]).toEqual([1, expect.stringMatching(/login.*configmaps.*POST \S+declare/)]);
  });

  it('names the one tenant that AS3 would reject, with its text', async () => {
    const stage = await synced();
    stage.appliance.missingObjects.add('/Common/absent');
    stage.apply(hubOf('shop', withPool('shop', { monitors: [{ bigip: '/Common/absent' }] })));
    const { code, stdout } = await diff(stage, ['--live']);
    expect(stdout).toMatch(/^change shop on .*AS3 would reject it: .*\/Common\/absent/s);
    expect(stdout).not.toContain('blog');
    expect(code).toBe(2);
  });
});

it.each([
  ['a broken template', ({ apply }) => apply(hubOf('shop', '{\n"class": "AS3"\n"a": 1}')), /hub\/shop.*line 3/],
  [
    'a forbidden namespace',
    ({ kube }) => (kube.intercept = ({ path }) => (path.includes('/shop/') ? FORBIDDEN : undefined)),
    /unknown shop .*\n! Forbidden.*namespace shop/,
  ],
  [
    'a forbidden hub',
    ({ kube }) => (kube.intercept = ({ path }) => (path.includes('/hub/') ? FORBIDDEN : undefined)),
    /configmaps/,
  ],
  ['an API server that is down', ({ kube }) => kube.close(), /^hubsync: the API server (?!.*keeps trying)/],
  ['an appliance that is down', ({ server }) => server.close(), /^hubsync: appliance 127.0.0.1:\d+.*--bigip-url/],
  ['a wrong password', ({ appliance }) => (appliance.options.password = 'new'), /^hubsync: appliance .*password/],
])('exits 2 for %s, and says so', async (_, disturb, message) => {
  const stage = await startShop({ idle: true });
  await disturb(stage);
  const { code, stdout, stderr } = await diff(stage);
  expect(stdout + stderr).toMatch(message);
  expect(code).toBe(2);
});
