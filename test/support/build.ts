// Builds the bin once per run, so that no test sees a stale one.
import { execFileSync } from 'node:child_process';

export function setup() {
  execFileSync(process.execPath, ['.config/build.js'], { stdio: 'inherit' });
}
