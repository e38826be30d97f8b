// Saving through a task, which may take minutes and meet a device that is too busy to answer.
import { expect, it, vi } from 'vitest';
import { connected, MINUTE } from './support.ts';

async function outcomeOf(save) {
  const outcome = save.then(
    () => 'saved',
    (error) => error.message,
  );
  await vi.runAllTimersAsync();
  return outcome;
}

/** Answers the first requests of a method to the task's routes in the appliance's place. */
function answerFirst(appliance, times, method, status, message) {
  const handle = appliance.handle.bind(appliance);
  appliance.handle = async (request) =>
    request.method === method && request.url.includes('/task/') && times-- > 0
      ? { status, body: JSON.stringify({ code: status, message }) }
      : handle(request);
}

it.for([0, 90_000, 8 * MINUTE])('saves once when that takes %i ms, and polls gently', async (saveMs) => {
  const { as3, appliance } = connected({ saveMs });
  expect(await outcomeOf(as3.save())).toBe('saved');
  expect(appliance.saves).toBe(1);
  expect(appliance.requests.length).toBeLessThan(10 + saveMs / 5000);
});

it.for([
  ['POST', 503, 'There is an active asynchronous task executing.'],
  ['PUT', 503, 'There is an active asynchronous task executing.'],
  ['GET', 400, 'remoteSender'],
  ['GET', 500, 'java.util.concurrent.TimeoutException'],
  ['GET', 504, 'Gateway Timeout'],
])('outlasts a %s that is answered with %i for a while', async ([method, status, message]) => {
  const { as3, appliance } = connected({ saveMs: 1000 });
  answerFirst(appliance, 20, method, status, message);
  expect([await outcomeOf(as3.save()), appliance.saves]).toEqual(['saved', 1]);
});

it.for([
  ['fails', (appliance) => appliance.inject('save-failed')],
  ['is lost', (appliance) => setTimeout(() => appliance.reboot(), 500)],
  ['does not end', (appliance) => (appliance.options.saveMs = 60 * MINUTE)],
  ['answers HTTP 500', (appliance) => answerFirst(appliance, 1, 'PUT', 500, 'no')],
])('reports a save that %s', async ([words, disturb]) => {
  const { as3, appliance } = connected({ saveMs: 1000 });
  disturb(appliance);
  expect(await outcomeOf(as3.save())).toContain(words);
});
