// Random changes to nodes and pods, with faults and restarts. The rules watch the simulated device.
import { expect, it } from 'vitest';
import { range } from '../../support/builders.ts';
import { MINUTE, wait } from '../scene.ts';
import { addRoute, FLANNEL, macOf, podsOf, ROUTES, routeTo, startNetwork, worker } from './world.ts';

const SEEDS = range(Number(process.env.SEQUENCES ?? 16));
const pick = (items) => items[Math.floor(Math.random() * items.length)];
const nodeOf = (pod) => Number(pod.split('.')[2]);
/** It is always there, so that no pool is ever bare and takes a pod without a way. */
const ANCHOR = '10.244.1.5';

it.each(SEEDS)('every member has a way at all times, and the device converges (seed %i)', async (seed) => {
  const isFlannel = seed % 2 === 1;
  const flags = { ...(isFlannel ? FLANNEL : ROUTES), 'member-updates': seed % 4 < 2 ? 'as3' : 'direct' };
  const scene = await startNetwork(
    { ...flags, 'max-deletions': '100', 'delete-delay': seed % 3 === 0 ? '0' : '10' },
    {
      seed,
      objects: [podsOf('shop', [ANCHOR])],
      costs: { restMs: 20, restBusy: seed % 8 < 4 ? 'script' : 'post' },
      device: (appliance) => addRoute(appliance, { name: 'office', network: '172.16.0.0/16', gw: '192.0.2.1' }),
    },
  );
  const { appliance } = scene;
  const hasWay = (pod) =>
    isFlannel ? scene.arp().includes(`${pod} ${macOf(nodeOf(pod))}`) : scene.routes().includes(routeTo(nodeOf(pod)));
  const unreached = new Set();
  const check = () => scene.members().forEach((pod) => hasWay(pod) || unreached.add(pod));
  appliance.onApply(check);
  scene.intercept(async (request, handle) => {
    const reply = await handle(request);
    check();
    return reply;
  });

  let [nodes, pods, last] = [[1, 2, 3], [], 3];
  const setPods = (next) => scene.put(podsOf('shop', [ANCHOR, ...(pods = next)]));
  const others = () => nodes.slice(1);
  const steps = [
    () => (nodes.push(++last), scene.put(worker(last))),
    () => setPods([...new Set([...pods, `10.244.${pick(nodes)}.${pick([6, 7, 8])}`])]),
    () => (nodes.push(++last), setPods([...pods, `10.244.${last}.6`]), scene.put(worker(last))),
    () => setPods(pods.filter(() => Math.random() < 0.6)),
    () => others().length > 0 && scene.put(worker(pick(others()), pick([{}, { podCIDR: undefined, annotations: {} }]))),
    () => {
      const gone = pick(others());
      if (!gone) return;
      nodes = nodes.filter((n) => n !== gone);
      scene.removeNode(gone);
      setPods(pods.filter((pod) => nodeOf(pod) !== gone));
    },
    () => {
      const name = pick(['cut-before', 'cut-after', 'hang-before', 'hang-after', 'ltm-busy', 'ltm-restarting']);
      appliance.inject({ name, on: 'net-write' }, { times: pick([1, 3]) });
    },
    () => scene.restart(),
  ];
  for (let turn = 0; turn < 40; turn++) {
    pick(steps)();
    await wait(pick([0, 30, 700, 4000, 20_000]));
  }
  appliance.clearFaults();
  scene.put(...nodes.map((n) => worker(n)));
  await wait(15 * MINUTE);

  expect([...unreached]).toEqual([]);
  expect(scene.members().sort()).toEqual([ANCHOR, ...pods].sort());
  expect(scene.routes()).toContain('172.16.0.0/16 192.0.2.1');
  // What is neither wanted nor deleted went while no agent ran, and must be reported.
  const counts = Object.values(scene.status().appliances[0].network.entries);
  const total = (state) => counts.reduce((sum, each) => sum + each[state], 0);
  const wanted = nodes.length + (isFlannel ? pods.length + 1 : 0);
  expect(['synced', 'pending', 'failed', 'unwanted'].map(total)).toEqual([wanted, 0, 0, 0]);
  expect(scene.routes().length - 1 + scene.records().length + scene.arp().length).toBe(wanted + total('leftover'));
  expect(scene.reasons()).toEqual(total('leftover') > 0 ? ['NetworkLeftover'] : []);
});
