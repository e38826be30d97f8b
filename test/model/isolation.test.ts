// One tenant's trouble does not delay the others.
import { describe, expect, it } from 'vitest';
import { endpointSlice } from '../support/builders.ts';
import { MINUTE, own, promptChanges, start, wait } from './scene.ts';

describe('other tenants stay prompt', () => {
  it.each([
    [
      "one's posts time out",
      (scene) => scene.appliance.inject({ name: 'hang-before', tenant: 'shop' }, { times: Infinity }),
    ],
    [
      'saves time out',
      (scene) => scene.intercept(({ url }) => (url.endsWith('/sys/config') ? new Promise(() => {}) : undefined)),
    ],
    [
      "one's edit times out",
      (scene) => {
        scene.intercept(({ body }) => (body?.includes('pool1') ? new Promise(() => {}) : undefined));
        scene.put(own('shop', { pools: 2 }));
      },
    ],
    [
      'partitions cannot be listed for a new one',
      (scene) => {
        scene.intercept(({ url }) => (url.includes('/auth/partition') ? { status: 500, body: '{}' } : undefined));
        scene.put(own('news'));
      },
    ],
  ])('while %s', async (_, fault) => {
    const scene = await start();
    fault(scene);
    scene.put(endpointSlice('shop', 'web', ['10.1.0.1']));
    await wait(30 * MINUTE);
    expect(await promptChanges(scene)).toBeGreaterThanOrEqual(15);
  });

  it("while one's partition cannot be listed", async () => {
    const scene = await start({
      objects: [own('blog')],
      prepare: (appliance) => appliance.addHandMade('shop', { virtuals: ['old'] }),
    });
    scene.intercept(({ url }) => (url.includes('/ltm/pool') ? { status: 500, body: '{}' } : undefined));
    scene.put(own('shop'));
    expect(await promptChanges(scene)).toBe(20);
    expect(scene.reasons()).toEqual(['AdoptionHeld', 'DeviceUnreadable']);
    expect(scene.posted().flat()).not.toContain('shop');
  });
});
