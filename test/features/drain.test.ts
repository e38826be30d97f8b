// Members that are disabled or otherwise edited, and the additions that AS3 would skip beside such an edit.
import { describe, it } from 'vitest';
import { holdPosts, statesOf } from '../support/appliances.ts';
import { declaration, endpoints, endpointSlice, pod, podAddress, service, tenant } from '../support/builders.ts';
import { statusOf } from '../support/reports.ts';
import { startScene } from '../support/scene.ts';
import { hubOf, poolOf, sliceOf, team } from '../support/tenants.ts';
import { until } from '../support/wait.ts';

const DRAIN = '--pod-graceful-shutdown';
const [A, B, C, D] = [0, 1, 2, 3].map(podAddress);
const [WEB, API] = ['pool0', 'pool1'].map((pool) => poolOf('shop', pool));

const leaving = (address, serving = true) => ({ address, terminating: true, serving });
const web = (...list) => sliceOf('shop', list);
const api = (...list) => endpointSlice('shop', 'api', list);
const apiService = (namespace) => service(namespace, 'api', { tenant: 'shop', pool: 'pool1' });
const disabling = (names) => ({ 'cis.f5.com/disableMembers': names });

/** Two pools, of which the first takes the properties `slot` and the entries `statics`. */
function shopHub({ slot = {}, statics = [], ...options } = {}) {
  const template = tenant('shop', { pools: 2 });
  const { members } = template.shop.app.pool0;
  Object.assign(members[0], slot);
  members.push(...statics);
  return hubOf('shop', declaration(template), options);
}

function podOf(deployment, namespace, address) {
  const manifest = pod(namespace, `${deployment}-5d4f-${address.at(-1)}`, {
    app: deployment,
    address,
    labels: { 'pod-template-hash': '5d4f' },
  });
  manifest.metadata.ownerReferences = [{ kind: 'ReplicaSet', name: `${deployment}-5d4f` }];
  return { manifest, endpoint: { address, pod: manifest.metadata.name } };
}

async function setUp({ onTestFinished: finished, expect }, objects, flags = [DRAIN]) {
  const stage = await startScene({ witness: 'quiet', objects: [team('shop', []), objects], flags, finished });
  return {
    ...stage,
    shows: (pool, states) => expect.poll(() => statesOf(stage.appliance, pool), { timeout: 30_000 }).toEqual(states),
    posted: () => stage.newPosts().flat(),
  };
}

describe.concurrent('a terminating pod', () => {
  it('is disabled while it serves, and offline from then until it is gone', async (test) => {
    const stage = await setUp(test, [web(A, B, C)]);
    stage.apply(web(leaving(A), leaving(B, false), C));
    await stage.shows(WEB, { [A]: 'disable', [B]: 'offline', [C]: 'enable' });
    stage.apply(web(C));
    await stage.shows(WEB, { [C]: 'enable' });
    test.expect(stage.posted()).toEqual(['shop', 'shop']);
  });

  it('is removed at once without the flag', async (test) => {
    const stage = await setUp(test, [web(A, B)], []);
    stage.apply(web(leaving(A), B));
    await stage.shows(WEB, { [B]: 'enable' });
  });

  it('stays enabled while it serves and no other pod does', async (test) => {
    const stage = await setUp(test, [web(A, B)]);
    stage.apply(web(leaving(A), leaving(B, false)));
    await stage.shows(WEB, { [A]: 'enable', [B]: 'offline' });
    stage.apply(web(leaving(A), C));
    await stage.shows(WEB, { [A]: 'disable', [C]: 'enable' });
  });

  it('does not disable a new pod that has its address', async (test) => {
    const stage = await setUp(test, [web(leaving(A), B)]);
    await stage.shows(WEB, { [A]: 'disable', [B]: 'enable' });
    stage.apply(endpointSlice('shop', 'web', [A], { name: 'web-1' }));
    await stage.shows(WEB, { [A]: 'enable', [B]: 'enable' });
  });

  it('is found through the selector when v1 Endpoints have dropped it', async (test) => {
    const terminating = (app, address) => {
      const manifest = pod('shop', app, { app, address });
      manifest.metadata.deletionTimestamp = new Date().toISOString();
      return manifest;
    };
    const stage = await setUp(test, [endpoints('shop', 'web', [A, B])], [DRAIN, '--endpoint-source=endpoints']);
    stage.apply(terminating('worker', C), terminating('web', A), endpoints('shop', 'web', [B]));
    await stage.shows(WEB, { [A]: 'disable', [B]: 'enable' });
    stage.kube.remove('Pod', 'shop', 'web');
    await stage.shows(WEB, { [B]: 'enable' });
  });
});

describe.concurrent('cis.f5.com/disableMembers', () => {
  it("disables the named Deployments' pods in each of the tenant's namespaces, until it is removed", async (test) => {
    const [blue, green] = [podOf('blue', 'shop', A), podOf('blue-green', 'shop', B)];
    const [far, later] = [podOf('red', 'backend', C), podOf('red', 'backend', D)];
    const hub = (annotations) => shopHub({ namespaces: 'shop,backend', annotations });
    const farSlice = (...pods) =>
      endpointSlice(
        'backend',
        'api',
        pods.map(({ endpoint }) => endpoint),
      );
    const objects = [hub(), apiService('backend'), web(blue.endpoint, green.endpoint), farSlice(far)];
    const stage = await setUp(test, [objects, [blue, green, far].map(({ manifest }) => manifest)].flat(), []);
    const watchesPods = () => stage.kube.openWatches().some((path) => path.endsWith('/pods'));
    test.expect(watchesPods()).toBe(false);

    stage.apply(hub(disabling('blue, red')));
    await stage.shows(WEB, { [A]: 'disable', [B]: 'enable' });
    stage.apply(later.manifest, farSlice(far, later));
    await stage.shows(API, { [C]: 'disable', [D]: 'disable' });

    stage.apply(hub());
    await stage.shows(WEB, { [A]: 'enable', [B]: 'enable' });
    await stage.shows(API, { [C]: 'enable', [D]: 'enable' });
    await stage.agent.until(() => !watchesPods());
    test.expect(stage.posted()).not.toContain('quiet');
  });
});

describe.concurrent('an addition to one pool is not lost beside a member edit in another', () => {
  const blue = podOf('blue', 'shop', A);
  const base = [shopHub(), apiService('shop'), blue.manifest, web(blue.endpoint, B), api(C)];
  const fixed = (ratio) => shopHub({ statics: [{ servicePort: 80, serverAddresses: ['10.0.0.0'], ratio }] });
  const grouped = (priorityGroup) => [
    shopHub({ slot: { priorityGroup } }),
    service('shop', 'web', {
      tenant: 'shop',
      labels: { 'cis.f5.com/as3-pool-member-priorityGroup': `${priorityGroup}` },
    }),
  ];
  const draining = web(leaving(A), B);
  const EDITS = [
    { name: 'a pod drains', edit: draining, member: { adminState: 'disable' } },
    { name: 'a member is enabled', from: draining, edit: web(A, B), member: { adminState: 'enable' } },
    { name: 'disableMembers', edit: shopHub({ annotations: disabling('blue') }), member: { adminState: 'disable' } },
    ...Object.entries({ adminState: 'offline', ratio: 5, connectionLimit: 100 }).map(([name, value]) => ({
      name: `the slot's ${name}`,
      edit: shopHub({ slot: { [name]: value } }),
      member: { [name]: value },
    })),
    { name: 'back to a default', from: shopHub({ slot: { ratio: 5 } }), edit: shopHub(), member: { ratio: 1 } },
    { name: 'the priority group', from: grouped(1), edit: grouped(2), member: { priorityGroup: 2 } },
    { name: 'a static member', from: fixed(2), edit: fixed(3), member: { ratio: 3 } },
  ];

  /** Makes the changes while no agent runs, so that the next one finds them together. */
  async function setUpBoth(test, { from = [], edit }) {
    const stage = await setUp(test, [...base, from].flat());
    await stage.agent.stop();
    stage.apply(edit, api(C, D));
    return stage;
  }

  it.for(EDITS)('$name', async (row, test) => {
    const stage = await setUpBoth(test, row);
    await stage.start([DRAIN]);
    await stage.holds(API, [C, D]);
    // Where the edit needs a new watch, the addition goes first.
    await until(() => stage.posted().length > 1);
    test.expect(stage.appliance.members(WEB)[0]).toMatchObject(row.member);
    test.expect(stage.posted()).toEqual(['shop', 'shop']);
  });

  it('across a crash between the two posts', async (test) => {
    const stage = await setUpBoth(test, { edit: draining });
    const posts = holdPosts(stage.appliance, { skip: 1 });
    const agent = await stage.start([DRAIN]);
    await posts.arrived();
    await agent.kill();
    posts.discard();
    test.expect(stage.addresses(API)).toEqual([C, D]);
    await stage.start([DRAIN]);
    await stage.shows(WEB, { [A]: 'disable', [B]: 'enable' });
  });

  it.for([['cut-after'], ['cut-before'], [{ name: 'task-cancelled', applied: 1 }]])(
    'when the first post ends in %j',
    async ([fault], test) => {
      const stage = await setUpBoth(test, { edit: draining });
      stage.appliance.inject(fault);
      await stage.start([DRAIN]);
      await stage.holds(API, [C, D]);
      await stage.shows(WEB, { [A]: 'disable', [B]: 'enable' });
    },
  );

  it.for([
    ['pods drain', (round) => web(round % 2 ? A : leaving(A), B)],
    ['the template is edited', (round) => shopHub({ slot: { connectionLimit: round } })],
  ])('while %s during every post', async ([, edit], test) => {
    const stage = await setUp(test, base);
    stage.appliance.options.requestMs = 100;
    const handle = stage.appliance.handle.bind(stage.appliance);
    const added = [C];
    const churn = () => {
      added.push(podAddress(10 + added.length));
      stage.apply(edit(added.length), api(...added));
    };
    stage.appliance.handle = (request) => {
      if (request.method === 'POST') churn();
      return handle(request);
    };
    churn();
    await stage.agent.until(() => stage.addresses(API).length > 6);

    stage.appliance.handle = handle;
    await stage.holds(API, added);
    await stage.agent.until(async () =>
      (await statusOf(stage.agent)).appliances[0].tenants.every(({ state }) => state === 'synced'),
    );
  });
});
