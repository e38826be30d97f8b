// The readiness gate on a pair of appliances, one of which keeps failing one tenant's posts.
import { expect, it } from 'vitest';
import { endpointSlice, pod, READINESS_GATE } from '../support/builders.ts';
import { MINUTE, PODS, start, wait } from './scene.ts';

async function startPair() {
  const scene = await start({ appliances: 2, options: { readinessGate: true } });
  const [, peer] = scene.appliances;
  peer.inject({ name: 'echo-500', tenant: 'shop' }, { times: Infinity });
  scene.put(endpointSlice('shop', 'web', ['10.1.0.1']));
  await wait(5 * MINUTE);
  return {
    peer,
    scene,
    addGatedPod: (name, address) =>
      scene.put(
        pod(name, 'new', { app: 'web', address, gate: true }),
        endpointSlice(name, 'web', [...PODS[name], { address, ready: false, pod: 'new' }]),
      ),
    isOpen: (name) =>
      scene.api.store
        .get('Pod', name, 'new')
        .status.conditions.some(({ type, status }) => type === READINESS_GATE && status === 'True'),
  };
}

it("another tenant's pod waits for both", async () => {
  const { scene, peer, addGatedPod, isOpen } = await startPair();
  peer.options.requestMs = 8000;
  addGatedPod('blog', '10.1.1.9');
  await wait(7000);
  expect([scene.members('blog'), isOpen('blog')]).toEqual([[...PODS.blog, '10.1.1.9'], false]);
  await wait(5000);
  expect([scene.members('blog', peer), isOpen('blog')]).toEqual([[...PODS.blog, '10.1.1.9'], true]);
});

it("that tenant's own pod waits only for the appliance that answers it", async () => {
  const { addGatedPod, isOpen } = await startPair();
  addGatedPod('shop', '10.1.0.9');
  await wait(5000);
  expect(isOpen('shop')).toBe(true);
});
