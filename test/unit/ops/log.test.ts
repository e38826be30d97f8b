// The log when its reader stalls or fails.
import { Writable } from 'node:stream';
import { expect, it } from 'vitest';
import { createLogger } from '../../../src/ops/log.ts';
import { Metrics } from '../../../src/ops/metrics.ts';

const STATUS = { leader: true, appliances: [], problems: [], watches: {} };

it.for(['info', 'error'])('at level %s holds a bounded amount, and tells once how much it dropped', async (level) => {
  const lines = [];
  let resume;
  const output = new Writable({
    write(line, _, done) {
      if (lines.push(JSON.parse(line)) === 1) resume = done;
      else done();
    },
  });
  const log = createLogger(level, output);
  for (let count = 0; count < 10_000; count++) log.error('x'.repeat(1000));
  expect(output.writableLength).toBeLessThan(4.1 * 2 ** 20);
  const dropped = log.droppedLines();
  expect(await new Metrics([], log.droppedLines).scrape(STATUS)).toContain(`log_lines_dropped_total ${dropped}\n`);

  resume();
  await expect.poll(() => lines.at(-1)).toMatchObject({ level: 'warn', lines: dropped });
  expect(lines).toHaveLength(10_000 - dropped + 1);
});
