// Under a flood of problems, serious Events go first, like ones are summed up, and every drop is told.
import { Readable } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { parseId } from '../../../src/core/records.ts';
import { EventWriter } from '../../../src/kube/events.ts';
import { range } from '../../support/builders.ts';

const wait = (ms) => vi.advanceTimersByTimeAsync(ms);

function start() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance', 'Date'] });
  const [written, drops, stop] = [[], [], new AbortController()];
  const stream = async ({ body }) => (written.push(body), Readable.from([Buffer.from('{}')]));
  const writer = new EventWriter(
    { stream },
    {
      isLeader: () => true,
      findConfigMap: (id) => ({ kind: 'ConfigMap', ...parseId(id), uid: id }),
      onFailure: (error) => expect.unreachable(error),
      onDrop: (counts) => drops.push(counts),
    },
  );
  void writer.run(stop.signal);
  onTestFinished(() => (stop.abort(), vi.useRealTimers()));
  const report = (problems, active = true) => problems.forEach((problem) => writer.report(problem, active));
  return { written, drops, report };
}

const flood = (count, configMaps, reason = 'NoReadyPods') =>
  range(count).map((at) => ({ reason, configMap: `hub/c${at % configMaps}`, pool: `app/p${at}`, message: 'no pods' }));
const BROKEN = { reason: 'InvalidTemplate', configMap: 'hub/broken', message: 'line 1' };

it.each([
  [1, 'NoReadyPods'],
  [505, 'NoReadyPods'],
  [5050, 'NoReadyPods'],
  [5050, 'Rejected'],
])('writes a broken template next, after 5,050 problems on %i ConfigMaps of %s', async (configMaps, reason) => {
  const { written, report } = start();
  report(flood(5050, configMaps, reason));
  await wait(3000);
  report([BROKEN]);
  await wait(1300);
  expect(written.filter((event) => event.reason === 'InvalidTemplate')).toHaveLength(1);
});

it('writes every serious Event before a minor one', async () => {
  const { written, report } = start();
  report([...flood(3, 3), ...flood(3, 3, 'Rejected')]);
  await wait(5000);
  expect(written.map(({ reason }) => reason)).toEqual([...Array(3).fill('Rejected'), ...Array(3).fill('NoReadyPods')]);
});

it('sums up like problems in one Event, keeps its count true, and tells its end', async () => {
  const { written, drops, report } = start();
  const problems = flood(5050, 1);
  report(problems);
  await wait(5000);
  report(problems.slice(50), false);
  await wait(61_000);
  report(problems.slice(0, 50), false);
  await wait(5000);
  expect(written.map(({ message }) => message)).toEqual([
    expect.stringMatching(/^5050 problems like .*pool app\/p0: no pods; also \(pool app\/p1\).* and 5044 more$/),
    expect.stringMatching(/^50 problems like/),
    'NoReadyPods has cleared',
  ]);
  expect([written[1].metadata, drops]).toEqual([written[0].metadata, []]);
});

it('tells the end of a problem that was written before its like were summed up', async () => {
  const { written, report } = start();
  const [first, ...rest] = flood(10, 1);
  for (const [problems, active] of [[[first]], [rest], [[first], false]]) {
    report(problems, active);
    await wait(5000);
  }
  expect(written.map(({ reason }) => reason)).toEqual(['NoReadyPods', 'NoReadyPods', 'Resolved']);
  expect(written[2].message).toBe('NoReadyPods has cleared for pool app/p0');
});

it('tells of Events that found no room, and of those whose problem cleared while they waited', async () => {
  const { written, drops, report } = start();
  const problems = flood(5050, 5050);
  report(problems);
  await wait(10_000);
  expect(drops).toEqual([{ NoReadyPods: 50 }]);
  report(problems, false);
  await wait(60_000);
  expect(drops[1].NoReadyPods).toBe(5000 - written.filter(({ type }) => type === 'Warning').length);
});
