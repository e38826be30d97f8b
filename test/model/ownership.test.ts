// Tenants and partitions that belong to someone else.
import { describe, expect, it } from 'vitest';
import { declaration, tenant } from '../support/builders.ts';
import { hub, MINUTE, own, PODS, shared, start, wait } from './scene.ts';

describe("someone else's work is not overwritten", () => {
  it('when AS3 loses its stored copy of a tenant that is theirs', async () => {
    const theirs = tenant('shop', { slot: { serverAddresses: ['10.9.0.1'] } });
    theirs.shop.constants = { class: 'Constants', hubsync: '{"format":2}' };
    const scene = await start({ objects: [own('shop')], prepare: (appliance) => appliance.declare(theirs) });
    scene.appliance.restore({ ...scene.appliance.snapshot(), stored: new Map() });
    await wait(5 * MINUTE);
    expect([scene.members(), scene.reasons()]).toEqual([['10.9.0.1'], ['OwnedElsewhere']]);
  });

  it('when they build by hand a tenant that failed to be created', async () => {
    const failing = (appliance) => appliance.inject({ name: 'tenant-failed', tenant: 'shop' }, { times: Infinity });
    const scene = await start({ objects: [own('shop')], prepare: failing });
    scene.appliance.addHandMade('shop', { pools: { mine: ['10.9.0.1:80'] } });
    scene.appliance.clearFaults();
    await wait(10 * MINUTE);
    expect([scene.appliance.storedTenants(), scene.reasons()]).toEqual([[], ['AdoptionHeld']]);
  });

  it('when they do so after a creation that got no reply and was then refused', async () => {
    const scene = await start({
      objects: [own('shop')],
      prepare: (appliance) => {
        appliance.inject('cut-before');
        appliance.inject({ name: 'invalid-unnamed', tenant: 'shop' }, { times: Infinity });
      },
    });
    scene.appliance.addHandMade('shop', { pools: { mine: ['10.9.0.1:80'] } });
    scene.appliance.clearFaults();
    scene.remove('shop');
    await wait(10 * MINUTE);
    expect(scene.appliance.tenants()).toEqual(['shop']);
  });

  it('when they take over a Common that is no longer declared', async () => {
    const scene = await start({
      objects: [own('shop'), hub('common', declaration(shared({ ours: { class: 'Pool' } })))],
    });
    scene.remove('common');
    await wait(MINUTE);
    scene.appliance.declare(shared({ theirs: { class: 'Pool' } }));
    await wait(5 * MINUTE);
    expect([scene.posted(), scene.reasons()]).toEqual([[], []]);
  });

  it('when adopting it would move its members to another port', async () => {
    const theirs = tenant('shop', { servicePort: 8443, slot: { serverAddresses: PODS.shop } });
    const scene = await start({ objects: [own('shop')], prepare: (appliance) => appliance.declare(theirs) });
    expect([scene.appliance.posts, scene.reasons()]).toEqual([[], ['AdoptionHeld']]);
  });
});
