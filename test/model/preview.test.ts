// The engine as `hubsync diff --live` runs it.
import { expect, it } from 'vitest';
import { startRig } from './rig.ts';
import { MINUTE, wait } from './scene.ts';
import { startSite, teams } from './site.ts';

it('does not wait for each tenant in turn when reads of the device hang', async () => {
  const { api, appliances, appliance } = await startSite(teams(20));
  appliance.inject({ name: 'hang-before', on: 'ltm' }, { times: Infinity });
  let previews;
  void startRig({ api, appliances, preview: { live: true } }).running.then((result) => (previews = result));
  await wait(2 * MINUTE);
  expect(previews?.[0].tenants.map(({ plan }) => plan.state)).toEqual(teams(20).map(() => 'synced'));
});
