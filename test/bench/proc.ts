// Reads a process's memory, CPU time and sockets from Linux's /proc.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { cpus } from 'node:os';

/** USER_HZ, which is 100 wherever Node runs. */
const TICK_MS = 10;

const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
const statusMiB = (pid, field) => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(read(pid, 'status'))?.[1]) / 1024;

export const peakMiB = (pid) => statusMiB(pid, 'VmHWM');
export const residentMiB = (pid) => statusMiB(pid, 'VmRSS');

/** User and system time of all threads. */
export function cpuMs(pid) {
  const fields = read(pid, 'stat').split(') ').at(-1).split(' ');
  return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
}

/** The result gives the share of the machine's processor time that has been in use since this call. */
export function watchProcessors() {
  const idleMs = () => cpus().reduce((sum, { times }) => sum + times.idle, 0);
  const [idleBefore, startedAt] = [idleMs(), performance.now()];
  return () => 1 - (idleMs() - idleBefore) / cpus().length / (performance.now() - startedAt);
}

/** The inodes of its open sockets. */
export function sockets(pid) {
  return readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return /^socket:\[(\d+)]$/.exec(readlinkSync(`/proc/${pid}/fd/${fd}`))?.[1] ?? [];
    } catch {
      // Closed since the folder was read.
      return [];
    }
  });
}

export function connectionsTo(pid, port) {
  const own = new Set(sockets(pid));
  return read(pid, 'net/tcp')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => own.has(fields[9]) && parseInt(fields[2].split(':')[1], 16) === port).length;
}
