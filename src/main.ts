#!/usr/bin/env node
// The `hubsync` entry point.
import { runProgram } from './cli/program.ts';

process.exitCode = await runProgram(process.argv.slice(2));
// Idle connections would keep the process alive, so it exits as soon as its output has drained.
process.stderr.write('', () => process.stdout.write('', () => process.exit()));
