// A tenant that was read from the appliance stays unparsed, to save memory, until its body is asked for.
import { expect, it, vi } from 'vitest';
import { contentDigest } from '../../../src/core/digest.ts';
import { makeMarker, withMarker } from '../../../src/core/plan/marker.ts';
import { makeTemplate } from '../../../src/core/template/template.ts';
import { Observed } from '../../../src/engine/appliance/observed.ts';
import { podAddresses, tenant } from '../../support/builders.ts';

const { shop: body } = tenant('shop', { pools: 2, slot: { serverAddresses: podAddresses(40) } });
const template = makeTemplate({ tenant: 'shop', source: 'hub/shop', body, settings: { lookup: 'any' } });
const marker = { ...makeMarker(template, 'someone', contentDigest(body)), direct: true };

async function read() {
  const text = JSON.stringify({ ...withMarker(body, marker), optimisticLockKey: 'key' });
  const open = vi.fn(() => JSON.parse(text));
  const heard = [];
  const observed = new Observed((_, __, after) => heard.push(after.body));
  await observed.replace(new Map([['shop', { lockKey: 'key', open }]]));
  return { observed, open, heard };
}

it('gives the whole tenant, and the same one each time', async () => {
  const { observed, open, heard } = await read();
  expect(heard).toEqual([body]);
  expect(observed.get('shop')).toMatchObject({ marker, digest: marker.digest, lockKey: 'key' });
  expect(observed.get('shop').body).toEqual(body);
  expect(observed.get('shop').body).toBe(observed.get('shop').body);
  expect(open).toHaveBeenCalledTimes(2);
});

it('keeps no objects of a tenant that was only doubted', async () => {
  const { observed, open } = await read();
  observed.doubtAll();
  open.mockClear();
  expect(observed.get('shop').body).toEqual(body);
  expect(open).toHaveBeenCalledOnce();
});

it('holds equal lists of nodes once', async () => {
  const { pool0, pool1 } = (await read()).observed.get('shop').body.app;
  expect(pool0.members[0].serverAddresses).toBe(pool1.members[0].serverAddresses);
});
