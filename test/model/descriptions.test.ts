// AS3 fails a tenant if one post edits a member and also changes or removes its description.
import { expect, it } from 'vitest';
import { endpointSlice } from '../support/builders.ts';
import { own, PODS, start, wait } from './scene.ts';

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
