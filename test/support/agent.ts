// Runs the built bin as a child process: as the agent, or for one command.
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { startChild } from './child.ts';
import { until } from './wait.ts';

const BIN = fileURLToPath(new URL('../../dist/hubsync.js', import.meta.url));

// A developer's own cluster and appliance must be out of a test's reach.
const INHERITED = Object.entries(process.env).filter(([name]) => !/^(BIGIP_|KUBERNETES_)/.test(name));

function startBin(args, { env, cwd, nodeArgs = [] }) {
  return startChild(process.execPath, [...nodeArgs, BIN, ...args], {
    cwd,
    env: { ...Object.fromEntries(INHERITED), KUBECONFIG: '/dev/null', ...env },
  });
}

/** Resolves once the agent listens. Options: `env`, `cwd`, `nodeArgs`. */
export async function startAgent(args, options = {}) {
  const child = startBin([...args, '--http-listen-address=127.0.0.1:0'], options);
  const logs = [];
  let output = '';
  child.process.stderr.on('data', (text) => (output += text));
  createInterface({ input: child.process.stdout }).on('line', (line) => {
    output += `${line}\n`;
    try {
      logs.push(JSON.parse(line));
    } catch {
      // Not a log line; `output()` has it.
    }
  });

  /** `until`, but it fails at once if the agent ends, and shows the agent's last words. */
  const waitFor = (condition, { label = String(condition), ...rest } = {}) =>
    until(
      async () => {
        child.assertRunning();
        return condition();
      },
      { ...rest, label: () => `${label}. The agent's last output:\n${child.tail()}` },
    );

  const listening = () => logs.find((line) => line.msg === 'listening');
  const { port } = await waitFor(listening, { label: 'the agent to listen', intervalMs: 5 }).catch(async (error) => {
    await child.signal('SIGKILL');
    throw error;
  });
  const url = `http://127.0.0.1:${port}`;

  async function get(path) {
    const response = await fetch(url + path, { signal: AbortSignal.timeout(10_000) });
    const text = await response.text();
    const json = response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : undefined;
    return { status: response.status, text, json };
  }

  return {
    pid: child.process.pid,
    port,
    url,
    logs,
    output: () => output,
    exited: child.exited,
    get,
    until: waitFor,
    ready: (wait) => waitFor(async () => (await get('/readyz')).status === 200, { label: '/readyz', ...wait }),
    stop: () => child.signal('SIGTERM'),
    kill: () => child.signal('SIGKILL'),
  };
}

/** Runs one command to its end. Options: `input` and those of `startAgent`. */
export async function runCli(args, { input, ...options } = {}) {
  const child = startBin(args, options);
  let stdout = '';
  let stderr = '';
  child.process.stdout.on('data', (text) => (stdout += text));
  child.process.stderr.on('data', (text) => (stderr += text));
  // A command may refuse its input before it has read all of it.
  child.process.stdin.on('error', () => {}).end(input);
  const code = await child.exited;
  return { code, stdout, stderr };
}
