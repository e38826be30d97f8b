// Loaded into an agent before its own code. Each SIGUSR2 puts the clock that it measures time with ahead by
// CLOCK_SKIP_MS. Timers keep their times, so nothing times out, and the agent notices at its next wake-up.
const STEP_MS = Number(process.env.CLOCK_SKIP_MS);

const now = performance.now.bind(performance);
let aheadMs = 0;
performance.now = () => now() + aheadMs;
process.on('SIGUSR2', () => {
  aheadMs += STEP_MS;
  process.stdout.write(`${JSON.stringify({ msg: 'clock skipped' })}\n`);
});
