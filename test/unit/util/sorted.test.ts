// Each operation on sorted lists gives what the plain way does.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { has, merge, sortedSet, union, without } from '../../../src/util/sorted.ts';
import { range } from '../../support/builders.ts';

const plainSet = (items) => [...new Set(items)].sort();
const list = fc.array(fc.nat(40).map(String), { maxLength: 60, size: 'max' }).map((items) => items.sort());

it('finds, merges and removes items, and counts repeats', () => {
  const property = fc.property(list, list, (a, b) => {
    const left = [...a];
    for (const item of b) if (left.includes(item)) left.splice(left.indexOf(item), 1);
    expect(without(a, b)).toEqual(left);
    expect(merge(a, b)).toEqual([...a, ...b].sort());
    expect(sortedSet([...b, ...a])).toEqual(plainSet([...a, ...b]));
    expect(b.map((item) => has(a, item))).toEqual(b.map((item) => a.includes(item)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it('unites any choice of overlapping sets, whichever were united before, and leaves earlier results alone', () => {
  const set = fc
    .tuple(fc.nat(500), fc.nat(300))
    .map(([first, size]) => plainSet(range(size).map((at) => `${first + at}`)));
  const choices = fc.array(fc.array(fc.nat(7), { maxLength: 8 }), { minLength: 5 });
  const property = fc.property(fc.array(set, { minLength: 8, maxLength: 8 }), choices, (sets, picks) => {
    const chosen = picks.map((pick) => pick.map((at) => sets[at]));
    expect(chosen.map(union).map(String)).toEqual(chosen.map((each) => String(plainSet(each.flat()))));
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
