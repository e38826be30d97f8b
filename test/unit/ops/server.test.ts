// Where the routes listen. Tests stay on loopback, so this looks at what is asked of Node.
import { Server } from 'node:net';
import { expect, it, onTestFinished, vi } from 'vitest';
import { AGENT_FLAGS } from '../../../src/cli/flags.ts';
import { serve } from '../../../src/ops/server.ts';

it.for([[], [':8080'], ['0.0.0.0:8080'], ['[::]:8080']])('leaves the families to Node for %j', async (given) => {
  const listen = vi.spyOn(Server.prototype, 'listen').mockImplementation(function () {
    setImmediate(() => this.emit('listening'));
    return this;
  });
  onTestFinished(() => listen.mockRestore());
  await serve(AGENT_FLAGS['http-listen-address'].read(given));
  expect(listen.mock.calls).toEqual([[{ port: 8080 }]]);
});
