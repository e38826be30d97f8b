// Liveness depends on neither server; readiness needs the hub and the appliance, and says which is missing.
import { expect, it } from 'vitest';
import { warning } from '../support/reports.ts';
import { FORBIDDEN, startShop } from '../support/scene.ts';
import { hubOf, withPool } from '../support/tenants.ts';

const codes = (agent) =>
  Promise.all(['/healthz', '/health', '/readyz'].map(async (path) => (await agent.get(path)).status));
const onHub = (answer) => (stage) =>
  (stage.kube.intercept = ({ path }) => (path.includes('/hub/') ? answer : undefined));

it.each([
  ['the API server fails', ({ kube }) => (kube.intercept = () => ({ status: 500 })), /the API server fails/],
  ['the hub is forbidden', onHub(FORBIDDEN), /list and watch on configmaps in namespace hub/],
  [
    'the appliance is down',
    ({ appliance }) => appliance.inject('down', { times: Infinity }),
    /appliance 127.*(reply|connect)/,
  ],
  ['AS3 is missing', ({ appliance }) => appliance.inject('as3-restarting', { times: Infinity }), /appliance 127.*AS3/],
])('is alive but not ready while %s, and ready afterwards', async (_, disturb, body) => {
  const stage = await startShop({ idle: true });
  disturb(stage);
  const agent = await stage.start();
  await expect.poll(async () => (await agent.get('/readyz')).text, { timeout: 30_000 }).toMatch(body);
  expect(await codes(agent)).toEqual([200, 200, 503]);
  stage.kube.intercept = undefined;
  stage.appliance.clearFaults();
  await agent.ready();
});

it('is not ready while the list of hub ConfigMaps is unanswered', async () => {
  const stage = await startShop({ idle: true });
  onHub('hang')(stage);
  const agent = await stage.start();
  await agent.until(async () => (await agent.get('/readyz')).text === 'configmaps in hub have not synced\n');
  expect(await codes(agent)).toEqual([200, 200, 503]);
});

it('stops being ready when the appliance goes away', async () => {
  const { agent, appliance } = await startShop({ flags: ['--verify-interval=0.2'] });
  appliance.inject('html-503', { times: Infinity });
  await warning(agent, 'ApplianceUnavailable');
  expect(await codes(agent)).toEqual([200, 200, 503]);
});

it('stays alive and ready with tenants that are invalid, rejected or forbidden', async () => {
  const rejected = hubOf('rejected', withPool('rejected', { monitors: [{ bigip: '/Common/absent' }] }));
  const { appliance, kube, start } = await startShop({ objects: [hubOf('broken', '{'), rejected], idle: true });
  appliance.missingObjects.add('/Common/absent');
  kube.intercept = ({ path }) => (path.includes('/shop/') ? FORBIDDEN : undefined);
  const agent = await start();
  for (const reason of ['InvalidTemplate', 'Rejected', 'Forbidden']) await warning(agent, reason);
  expect(await codes(agent)).toEqual([200, 200, 200]);
});

it('names its routes for an unknown path, and takes no writes', async () => {
  const { agent } = await startShop();
  expect(await agent.get('/')).toMatchObject({ status: 404, text: expect.stringContaining('/status') });
  expect((await fetch(`${agent.url}/status`, { method: 'POST' })).status).toBe(405);
});
