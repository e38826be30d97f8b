// What has no counterpart in the simulator: the check of the checkout, the sandbox, AS3's scripts and iControl REST.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { scratchFolder } from '../support/stage.ts';
import { DECLARE } from '../unit/sim/support.ts';
import { startRealAs3 } from './bigip.ts';
import { as3Missing, checkout } from './checkout.ts';
import { app, at, DRAINED, member, pool, post, SHARED, tenant, web } from './sequences/steps.ts';

describe('AS3_DIR', () => {
  const sources = (version) => ({ 'src/nodejs/restWorker.js': '', 'package.json': JSON.stringify({ version }) });

  it.each([
    [{}, 'does not exist'],
    [{ 'package.json': '{}' }, 'is not a checkout of F5Networks/f5-appsvcs-extension'],
    [sources('3.50.0-5'), 'holds AS3 3.50.0-5, but the tests need 3.56'],
    [sources('3.56.0-10'), 'is not prepared. Run there: npm ci'],
    [{ ...sources('3.56.0-10'), 'node_modules/ajv/index.js': '' }, 'Run there: node scripts/build/schema-build.js'],
  ])('is refused with the reason, when it holds %j', (files, reason) => {
    const folder = join(scratchFolder(), 'as3');
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
    expect(() => checkout(folder)).toThrow(reason);
  });
});

describe.skipIf(as3Missing)('real AS3 on the stub device', () => {
  const MEMBERS = '/mgmt/tm/ltm/pool/~T~A~web/members';
  let bigip;
  beforeAll(async () => {
    bigip = await startRealAs3();
  });
  beforeEach(() => bigip.wipe());
  afterAll(() => bigip?.stop());

  async function declare(T) {
    const { line, body } = post({ T });
    const { json } = await bigip.call(line, body);
    return json.results?.[0].message ?? json.message;
  }
  const live = () => Object.keys(bigip.device.members('/T/A/web'));

  /** Sends `[line, json]` pairs in one transaction, and gives the status of its commit. */
  async function transact(...calls) {
    const { transId } = (await bigip.call('POST /mgmt/tm/transaction', {})).json;
    for (const [line, json] of calls) await bigip.call(line, json, { 'x-f5-rest-coordination-id': transId });
    return (await bigip.call(`PATCH /mgmt/tm/transaction/${transId}`, { state: 'VALIDATING' })).status;
  }

  it('adds a member without touching the others', async () => {
    await declare(tenant('10.0.0.1'));
    await declare(tenant('10.0.0.1', '10.0.0.2'));
    expect(bigip.device.scripts.at(-1).commands.filter((line) => line.includes(' ltm '))).toEqual([
      expect.stringContaining('modify ltm pool /T/A/web members add { /T/10.0.0.2:80 '),
      expect.stringContaining('create ltm node /T/10.0.0.2 '),
    ]);
  });

  it('deletes a member and adds it again to drain it', async () => {
    await declare(tenant('10.0.0.1'));
    const before = bigip.device.memberEvents.length;
    await declare(at('10.0.0.1', DRAINED));
    expect(bigip.device.memberEvents.slice(before).map(({ event }) => event)).toEqual(['removed', 'added']);
  });

  it('finds no change after members were changed by iControl REST', async () => {
    await declare(tenant('10.0.0.1', '10.0.0.3'));
    await bigip.call(`DELETE ${MEMBERS}/~T~10.0.0.3:80`);
    await bigip.call('DELETE /mgmt/tm/ltm/node/~T~10.0.0.3');
    const status = await transact(
      [`POST ${MEMBERS}`, { name: '10.0.0.2:80', partition: 'T' }],
      [`PATCH ${MEMBERS}/~T~10.0.0.1:80`, { session: 'user-disabled' }],
    );
    expect(status).toBe(200);
    expect(await declare(web(member(['10.0.0.2']), member(['10.0.0.1'], DRAINED)))).toBe('no change');
  });

  it('applies nothing of a transaction that fails', async () => {
    await declare(tenant('10.0.0.1'));
    const status = await transact(
      [`POST ${MEMBERS}`, { name: '10.0.0.2:80', partition: 'T' }],
      [`DELETE ${MEMBERS}/~T~10.0.0.9:80`],
    );
    expect([status, live()]).toEqual([404, ['/T/10.0.0.1:80']]);
  });

  it('miscounts a shared node that a tenant drops from two pools at once, and then refuses its next user', async () => {
    const using = (...addresses) => app({ one: pool(member(addresses, SHARED)), two: pool(member(addresses, SHARED)) });
    await declare(using('10.0.0.1'));
    const { line, body } = post({ T: using(), U: at('10.0.0.1', SHARED) });
    expect((await bigip.call(line, body)).status).toBe(200);
    expect(await declare(using('10.0.0.1'))).toBe('declaration failed');
    expect(bigip.device.scripts.at(-1).errors).toContainEqual(expect.stringContaining('already exists'));
  });

  it('fails a tenant whose script runs too long, and stores nothing, though the script applies', async () => {
    await declare(tenant('10.0.0.1'));
    const apply = bigip.lateScript();
    const { line, body } = post({ T: tenant('10.0.0.2') });
    const { status, json } = await bigip.call(line, body);
    expect([status, json.results, live()]).toMatchObject([
      422,
      [{ code: 422, message: 'declaration failed', response: 'TMSH CLI script taking longer than expected' }],
      ['/T/10.0.0.1:80'],
    ]);
    apply();
    expect(live()).toEqual(['/T/10.0.0.2:80']);
    expect((await bigip.call(`GET ${DECLARE}/T`)).json.T).toEqual(tenant('10.0.0.1'));
  });

  it('keeps the stored copy over a restart of AS3', async () => {
    await declare(tenant('10.0.0.1'));
    await bigip.restart();
    expect((await bigip.call(`GET ${DECLARE}/T`)).json.T).toEqual(tenant('10.0.0.1'));
  });

  it('cannot fetch a URL', async () => {
    let connections = 0;
    const server = createServer().on('connection', () => connections++);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close());
    const rule = { class: 'iRule', iRule: { url: `http://127.0.0.1:${server.address().port}/` } };
    expect(await declare(app({ rule }))).toContain('no outside connection');
    expect(connections).toBe(0);
  });
});
