// The logger: JSON lines, or readable ones on a terminal.
import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import { printable } from '../util/text.ts';

function readableLine(json: string): string {
  const { time, level, msg, ...fields } = JSON.parse(json) as Record<string, unknown>;
  const pairs = Object.entries(fields).map(
    ([key, value]) => `${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  const head = `${String(time).slice(11, 23)} ${String(level).toUpperCase().padEnd(5)} ${String(msg)}`;
  return `${printable([head, ...pairs].join('  '))}\n`;
}

export function createLogger(level: string): Logger {
  const options = {
    level,
    base: null,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  const terminal = { write: (json: string) => void process.stdout.write(readableLine(json)) };
  return pino(options, process.stdout.isTTY ? terminal : destination({ sync: true }));
}
