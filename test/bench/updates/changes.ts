// Makes one change for several runs at once, times its delivery to each, and counts the calls that it takes.
import { setTimeout as sleep } from 'node:timers/promises';
import { poolAt } from '../fleet.ts';
import { percentile } from '../sampling.ts';

/** One run's wait, from now until all these pools pass `test`. */
export function waitFor(run, pools, test) {
  const wait = { run, startedAt: performance.now(), endedAt: undefined };
  wait.ended = Promise.all(pools.map((pool) => run.held(pool, test))).then(
    (moments) => (wait.endedAt = Math.max(...moments)),
  );
  // `delivered` reports the failure.
  wait.ended.catch(() => undefined);
  return wait;
}

/** Resolves, once the change is written, to the wait of each run. */
export async function replacePod(runs, index) {
  const [{ fleet }] = runs;
  const kinds = [...new Set(runs.map(({ contender }) => contender.kind))];
  const writes = kinds.map(async (kind) => {
    const { manifest, isIn } = fleet.replacePod(kind, index);
    const readers = runs.filter(({ contender }) => contender.kind === kind);
    const waits = readers.map((run) => waitFor(run, [poolAt(index)], isIn));
    await fleet.put(manifest);
    return waits;
  });
  return (await Promise.all(writes)).flat();
}

export async function delivered(waits, withinMs = undefined) {
  const limit = withinMs ? [sleep(withinMs, undefined, { ref: false })] : [];
  await Promise.race([Promise.all(waits.map(({ ended }) => ended)), ...limit]);
}

/** Each figure is `{ ms, atLeast }`. A wait that has not ended counts as long as it is now, which gives a lower bound. */
export function figuresOf(run, waits) {
  const now = performance.now();
  const own = waits.filter((wait) => wait.run === run);
  const lengthOf = ({ startedAt, endedAt = now }) => endedAt - startedAt;
  const at = (share) => {
    const ms = percentile(own.map(lengthOf), share);
    return { ms, atLeast: own.some((wait) => wait.endedAt === undefined && lengthOf(wait) <= ms) };
  };
  return { p50: at(0.5), p99: at(0.99), max: at(1) };
}

export const isPost = ({ method, url }) => method === 'POST' && url.startsWith('/mgmt/shared/appsvcs/declare');
export const isMemberWrite = ({ method, url }) => method !== 'GET' && url.startsWith('/mgmt/tm/ltm/');

function tenantsIn({ body }) {
  const posted = JSON.parse(body);
  return Object.values(posted.declaration ?? posted).filter((each) => each?.class === 'Tenant').length;
}

/** Counts a run's calls to its appliance. The result stops that, and gives them for each of so many changes. */
export function countCalls(run) {
  const counts = { posts: 0, tenants: 0, writes: 0, others: 0, busy: 0 };
  const stop = run.onRequest((request) => {
    counts[isPost(request) ? 'posts' : isMemberWrite(request) ? 'writes' : 'others']++;
    if (isPost(request)) counts.tenants += tenantsIn(request);
    void request.reply.then(({ status }) => (counts.busy += Number(status === 503)));
  });
  return (changes) => {
    stop();
    return Object.fromEntries(Object.entries(counts).map(([kind, count]) => [kind, count / changes]));
  };
}
