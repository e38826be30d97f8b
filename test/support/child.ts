// Starts child processes that end with this one, and keeps the tail of their output for error messages.
import { spawn } from 'node:child_process';
import { Hopeless } from './wait.ts';

const TAIL_CHARS = 4000;
const running = new Set();

process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

export function startChild(command, args, options = {}) {
  const child = spawn(command, args, options);
  running.add(child);
  let tail = '';
  const remember = (text) => (tail = (tail + text).slice(-TAIL_CHARS));
  child.stdout.setEncoding('utf8').on('data', remember);
  child.stderr.setEncoding('utf8').on('data', remember);
  child.on('error', (error) => remember(error.message));

  const exited = new Promise((resolve) => {
    child.on('close', (code) => {
      running.delete(child);
      resolve(code);
    });
  });

  return {
    process: child,
    /** Resolves to the exit code, or to null after death by a signal, once all output has been read. */
    exited,
    tail: () => tail,
    assertRunning() {
      if (running.has(child)) return;
      throw new Hopeless(`${command} ended with ${child.exitCode ?? child.signalCode}:\n${tail}`);
    },
    signal(name) {
      child.kill(name);
      return exited;
    },
  };
}
