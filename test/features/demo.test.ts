// `hubsync demo` needs nothing but Node, and shows that scaling one app posts one tenant.
import { expect, it } from 'vitest';
import { runCli } from '../support/agent.ts';
import { scratchFolder } from '../support/stage.ts';

it('scales one app and posts one tenant of several, from any folder', async () => {
  const { code, stdout, stderr } = await runCli(['demo'], { cwd: scratchFolder() });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const [before, after] = stdout.split(/1 of [2-9] tenants was posted \(\w+\), live after \d+ ms, with 0 API reads/);
  const members = (text) => text.match(/(\d+\.){3}\d+:\d+/g);
  expect(members(after)).toEqual(expect.arrayContaining(members(before)));
  expect(members(after)).toHaveLength(members(before).length + 2);
  expect(stdout).not.toContain('"level"');
});
