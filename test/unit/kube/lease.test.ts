// Leader election under fake time: who may write, and from when to when.
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { ApiError } from '../../../src/kube/api.ts';
import { LeaseElector } from '../../../src/kube/lease.ts';
import { sleep } from '../../../src/util/time.ts';

const STEP_MS = 50;
const NEVER = new AbortController().signal;

let lease;
let version;
let replicas;

beforeEach(() => {
  vi.useFakeTimers();
  [lease, version, replicas] = [undefined, 0, []];
});
afterEach(() => vi.useRealTimers());

function store(spec) {
  lease = spec && { metadata: { resourceVersion: String(++version) }, spec };
  for (const { sink, fault } of replicas) if (!fault) sink?.[spec ? 'put' : 'remove']();
}

function answer({ verb, body }) {
  if (verb !== 'create' && !lease) throw new ApiError(404, 'not found');
  if (verb === 'get') return lease;
  if (body.metadata.resourceVersion !== lease?.metadata.resourceVersion) throw new ApiError(409, 'conflict');
  store(body.spec);
  return lease;
}

/** Set a replica's `fault` to a function that runs around each of its requests; it then gets no events either. */
function join(identity, { watches = true } = {}) {
  const stop = new AbortController();
  const replica = { identity, changes: [] };
  const api = {
    async stream(request) {
      await Promise.resolve();
      const reply = await (replica.fault ?? answer)(request);
      return [Buffer.from(JSON.stringify(reply))];
    },
  };
  const onProblem = (problem) => (replica.problem = problem);
  const elector = new LeaseElector(api, { namespace: 'hub', name: 'hubsync', identity, onProblem });
  elector.onChange(() => replica.changes.push(elector.term() !== undefined));
  const reflector = { run: (resource, spec, sink) => (replica.sink = watches ? sink : undefined) };
  const running = elector.run(reflector, stop.signal);
  replica.term = () => elector.term();
  replica.stop = () => {
    stop.abort();
    return running;
  };
  replicas.push(replica);
  return replica;
}

const leaders = () => replicas.filter(({ term }) => term() !== undefined).map(({ identity }) => identity);

/** Lets time pass, with never two leaders on the way, and returns who leads then. */
async function after(ms) {
  for (let passed = 0; passed < ms; passed += STEP_MS) {
    await vi.advanceTimersByTimeAsync(STEP_MS);
    expect(leaders().length).toBeLessThan(2);
  }
  return leaders();
}

/** Returns at the moment of a renewal by `a`. */
async function leaderAndStandby(options) {
  const a = join('a');
  await after(1000);
  const b = join('b', options);
  await after(3000);
  return { a, b };
}

const refuse = (status) => () => Promise.reject(new ApiError(status, 'refused'));

describe('leader election', () => {
  it('gives a new lease to one of two that start together, for as long as it renews', async () => {
    const [a, b] = [join('a'), join('b')];
    expect(await after(60_000)).toEqual(['a']);
    expect(lease.spec).toMatchObject({ holderIdentity: 'a', leaseDurationSeconds: 15, leaseTransitions: 0 });
    expect(lease.spec.renewTime).toMatch(/\.\d{6}Z$/);
    expect([a.changes, b.changes, b.problem]).toEqual([[true], [], undefined]);
  });

  it.each([
    ['is refused', refuse(500)],
    ['times out', ({ timeoutMs }) => sleep(timeoutMs, NEVER).then(refuse(504))],
    ['never returns', () => new Promise(() => {})],
  ])('ends a term 10 s after its last renewal and starts the next at 15 s when renewing %s', async (_, fault) => {
    const { a } = await leaderAndStandby();
    a.fault = fault;
    expect(await after(9900)).toEqual(['a']);
    expect(await after(100)).toEqual([]);
    expect(await after(4900)).toEqual([]);
    expect(await after(200)).toEqual(['b']);
    expect(lease.spec).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
  });

  it('counts a term from the start of a renewal whose reply is late', async () => {
    const { a } = await leaderAndStandby();
    a.fault = async (request) => {
      const reply = answer(request);
      if (request.verb === 'get') return reply;
      a.fault = refuse(500);
      await sleep(4000, NEVER);
      return reply;
    };
    expect(await after(11_900)).toEqual(['a']);
    expect(await after(100)).toEqual([]);
  });

  it.each([
    { outageMs: 6000, terms: 1, changes: [true] },
    { outageMs: 13_000, terms: 2, changes: [true, false, true] },
  ])('has $terms term(s) around an outage of $outageMs ms', async ({ outageMs, terms, changes }) => {
    const a = join('a');
    await after(STEP_MS);
    const first = a.term();
    a.fault = refuse(403);
    await after(outageMs);
    expect(a.problem).toMatchObject({ reason: 'Forbidden', message: expect.stringContaining('Lease hub/hubsync') });
    a.fault = undefined;
    expect(await after(2000)).toEqual(['a']);
    expect(new Set([first, a.term()]).size).toBe(terms);
    expect([a.changes, a.problem]).toEqual([changes, undefined]);
  });

  it.each([
    { watches: true, withinMs: STEP_MS },
    { watches: false, withinMs: 2000 },
  ])('hands over within $withinMs ms of a stop (watch: $watches)', async ({ watches, withinMs }) => {
    const { a } = await leaderAndStandby({ watches });
    await a.stop();
    expect(await after(withinMs)).toEqual(['b']);
  });

  it('leaves the lease alone when a standby stops', async () => {
    const { b } = await leaderAndStandby();
    await b.stop();
    expect(lease.spec.holderIdentity).toBe('a');
  });

  it.each(['2000', '2200'])("waits out another's lease by its own clock, though renewed in %s", async (year) => {
    store({ holderIdentity: 'other', leaseDurationSeconds: 30, renewTime: `${year}-01-01T00:00:00.000000Z` });
    join('a');
    expect(await after(29_900)).toEqual([]);
    expect(await after(200)).toEqual(['a']);
  });

  it('ends a term at the next renewal when another holds the lease', async () => {
    const a = join('a');
    await after(STEP_MS);
    store({ ...lease.spec, holderIdentity: 'other' });
    expect(await after(2000)).toEqual([]);
    expect(a.changes).toEqual([true, false]);
  });

  it.each(['b', '', 'a', 'gone'])('never has two leaders when a backup that names %j is restored', async (holder) => {
    store({ holderIdentity: '', leaseTransitions: 4 });
    await leaderAndStandby();
    store({ holderIdentity: holder, leaseDurationSeconds: holder ? 15 : 1, leaseTransitions: 3 });
    expect(await after(17_100)).toHaveLength(1);
  });

  it('has one leader throughout when the lease is deleted', async () => {
    await leaderAndStandby();
    store(undefined);
    expect(await after(20_000)).toHaveLength(1);
  });
});
