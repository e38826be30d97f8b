// Starts AS3 in a process of its own, and talks to it.
import { fork } from 'node:child_process';
import { once } from 'node:events';

const GONE = { status: 502, body: '' };

export async function startWorker({ as3Dir, devicePort, log }) {
  const child = fork(new URL('worker.js', import.meta.url), [as3Dir, devicePort], { execArgv: ['--no-deprecation'] });
  const waiting = new Map();
  let lastId = 0;

  await new Promise((resolve, reject) => {
    child.on('message', (message) => {
      if (message.log) log(message.log);
      else if (message.ready) resolve();
      else if (message.failed) reject(new Error(`AS3 failed to start: ${message.failed}`));
      else waiting.get(message.id)?.(message);
    });
    child.on('exit', () => {
      reject(new Error(`AS3 in ${as3Dir} exited while starting. See its output above, and docs/real-as3.md.`));
      for (const answer of waiting.values()) answer(GONE);
    });
  }).catch((error) => {
    child.kill('SIGKILL');
    throw error;
  });

  return {
    /** Takes `{ method, path, headers, body }` and gives `{ status, body }`, both bodies as text. */
    async handle(request) {
      if (!child.connected) return GONE;
      const id = ++lastId;
      const reply = await new Promise((resolve) => {
        waiting.set(id, resolve);
        child.send({ id, ...request });
      });
      waiting.delete(id);
      return reply;
    },
    hurry: (hurried) => child.send({ hurried }),
    async stop() {
      if (child.kill('SIGKILL')) await once(child, 'exit');
    },
  };
}
