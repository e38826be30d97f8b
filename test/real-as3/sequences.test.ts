// One table of request sequences, with the outcome of every step, which real AS3 and the simulator must both follow.
import { afterAll, beforeAll, describe, test } from 'vitest';
import { Appliance } from '../../src/sim/appliance.ts';
import { call } from '../unit/sim/support.ts';
import { startRealAs3 } from './bigip.ts';
import { as3Missing } from './checkout.ts';
import { COMMON } from './sequences/common.ts';
import { DESCRIPTIONS } from './sequences/descriptions.ts';
import { DEVICE } from './sequences/device.ts';
import { MEMBERS } from './sequences/members.ts';
import { NODES } from './sequences/nodes.ts';
import { play } from './sequences/play.ts';
import { REFUSALS } from './sequences/refusals.ts';
import { TENANTS } from './sequences/tenants.ts';
import { VIRTUALS } from './sequences/virtuals.ts';

const SEQUENCES = [TENANTS, MEMBERS, NODES, VIRTUALS, COMMON, REFUSALS, DEVICE, DESCRIPTIONS].flatMap(Object.entries);

describe('the simulator', () => {
  test.each(SEQUENCES)('%s', async (_name, steps) => {
    const appliance = new Appliance();
    appliance.missingObjects.add('/Common/gone');
    await play(steps, (line, json) => call(appliance, line, json), appliance.byHand);
  });
});

describe.skipIf(as3Missing)('real AS3', () => {
  let bigip;
  beforeAll(async () => {
    bigip = await startRealAs3();
  });
  afterAll(() => bigip?.stop());

  test.each(SEQUENCES)('%s', async (_name, steps) => {
    bigip.wipe();
    await play(steps, bigip.call, bigip.device.byHand);
  });
});
