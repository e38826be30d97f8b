import { defineConfig } from 'vitest/config';

// Suites that start servers get long time-outs and few workers: they wait on conditions, often on two shared cores.
const slow = { testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    globalSetup: ['test/support/build.ts'],
    projects: [
      { test: { name: 'unit', include: ['test/{unit,model}/**/*.test.ts'], testTimeout: 60_000 } },
      { test: { name: 'features', include: ['test/features/**/*.test.ts'], ...slow } },
      { test: { name: 'e2e', include: ['test/e2e/**/*.test.ts'], ...slow } },
      {
        test: {
          name: 'real-as3',
          include: ['test/real-as3/**/*.test.ts'],
          globalSetup: ['test/real-as3/setup.ts'],
          ...slow,
        },
      },
    ],
    maxWorkers: 3,
  },
});
