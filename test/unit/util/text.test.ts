// A near match is offered for a slip, and not for another word.
import { expect, it } from 'vitest';
import { nearest } from '../../../src/util/text.ts';

it.each([
  ['namespace', ['adopt', 'namespaces'], 'namespaces'],
  ['wbe', ['api', 'web'], 'web'],
  ['WEB', ['web'], 'web'],
  ['web', ['Web', 'web'], 'web'],
  ['web-3', ['web-2', 'web-1'], 'web-1'],
  ['web-canry', ['web-binary', 'web-canary'], 'web-canary'],
  ['api', ['web'], undefined],
  ['db', ['dc'], undefined],
  ['a-long-name-for-billing', ['a-long-name-for-search'], undefined],
  ['web', [], undefined],
])('takes %s among %j for %s', (word, candidates, expected) => {
  expect(nearest(word, candidates)).toBe(expected);
});
