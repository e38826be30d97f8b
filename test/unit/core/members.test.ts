// The difference between two pools is that of their sets of members, whatever shortcut finds it.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { diffMembers } from '../../../src/core/members.ts';
import { podAddress, tenant } from '../../support/builders.ts';

it('finds exactly the addresses that come and go, in any order', () => {
  const addresses = fc.uniqueArray(fc.nat(6).map(podAddress), { maxLength: 7 });
  const body = (serverAddresses) => tenant('shop', { slot: { serverAddresses } }).shop;
  const property = fc.property(addresses, addresses, (before, after) => {
    const { added, removed, edited } = diffMembers(body(before), body(after));
    expect(added.map(({ node }) => node)).toEqual(after.filter((address) => !before.includes(address)));
    expect(removed.map(({ node }) => node)).toEqual(before.filter((address) => !after.includes(address)));
    expect(edited).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
