// AS3 fails a tenant if one post edits a member and also changes or removes its description.
import { expect, it } from 'vitest';
import { declaration, endpointSlice, service, tenant } from '../support/builders.ts';
import { hub, own, PODS, start, wait } from './scene.ts';

const POOL = '/shop/app/pool0';
const [FIRST, SECOND] = PODS.shop;
const failures = ({ appliance }) => appliance.posts.filter(({ status }) => status !== 200);

it.each([
  [{ remark: 'new' }, { ratio: 1, description: 'new' }],
  [
    { remark: 'new', ratio: 2 },
    { ratio: 2, description: 'new' },
  ],
  [
    { description: 'new', ratio: 2 },
    { ratio: 2, description: 'new' },
  ],
  [{ ratio: 2 }, { ratio: 2, description: undefined }],
])('a slot with a remark can be edited to %j', async (slot, expected) => {
  const scene = await start({ objects: [own('shop', { slot: { remark: 'old' } })] });
  scene.put(own('shop', { slot }));
  await wait(20_000);
  const members = scene.appliance.members(POOL).map(({ ratio, description }) => ({ ratio, description }));
  expect([members, failures(scene), scene.reasons()]).toEqual([[expected, expected], [], []]);
});

it('a member that someone has described on the device can be drained', async () => {
  const scene = await start({ options: { drain: true } });
  scene.appliance.editMember(POOL, FIRST, { description: 'under observation' });
  scene.put(endpointSlice('shop', 'web', [{ address: FIRST, terminating: true, serving: true }, SECOND]));
  await wait(3000);
  expect([scene.appliance.members(POOL)[0].adminState, failures(scene)]).toEqual(['disable', []]);
});

it('a new remark does not pass for the edit that lets its pool take an addition beside the edit of another pool', async () => {
  const api = [service('shop', 'api', { tenant: 'shop', pool: 'pool1' }), endpointSlice('shop', 'api', ['10.1.2.1'])];
  const scene = await start({ objects: [own('shop', { pools: 2 }), ...api], options: { verifyIntervalMs: Infinity } });
  const body = tenant('shop', { pools: 2 });
  body.shop.app.pool0.members[0].remark = 'new';
  body.shop.app.pool1.members[0].ratio = 2;
  scene.put(hub('shop', declaration(body)), endpointSlice('shop', 'web', [FIRST, SECOND, '10.1.0.3']));
  await wait(10_000);
  expect([scene.members(), scene.reasons()]).toEqual([[FIRST, SECOND, '10.1.0.3'], []]);
});
