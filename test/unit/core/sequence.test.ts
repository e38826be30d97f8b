// The next post is one that AS3 applies in full, or is marked so that another follows.
import { expect, it } from 'vitest';
import { nextStep } from '../../../src/core/plan/sequence.ts';
import { bodyOf, entry } from '../../support/view.ts';

/** `1 2- | 3` is a pool with the member 10.0.0.1 and the disabled member 10.0.0.2, and another with 10.0.0.3. */
const pool = (text) =>
  bodyOf(
    Object.fromEntries(
      text
        .split(' | ')
        .map((members, index) => [
          'pq'[index],
          members.split(' ').map((each) => entry([`10.0.0.${each[0]}`], each[1] && { adminState: 'disable' })),
        ]),
    ),
  );
const notation = ({ app }) =>
  [app.p, app.q ?? []]
    .flat()
    .map(({ members }) =>
      members
        .flatMap(({ serverAddresses, adminState }) =>
          serverAddresses.map((each) => each.at(-1) + (adminState ? '-' : '')),
        )
        .sort()
        .join(' '),
    )
    .join(' | ');

it.each([
  ['adds and removes in one post', '1 2', '2 3', {}, '2 3', false],
  ['edits and removes in one post', '1 2', '1-', {}, '1-', false],
  ['edits and adds to the same pool in one post', '1', '1- 2', {}, '1- 2', false],
  ['edits and adds to a new pool in one post', '1 2', '1- 2 | 3', { newTemplate: true }, '1- 2 | 3', false],
  ["adds to one pool before it edits another's", '1 2 | 3', '1- 2 | 4', {}, '1 2 | 4', false],
  ['edits next, though there is more to add', '1 2 | 4', '1- 2 | 4 5', { deferred: 'edits' }, '1- 2 | 4', false],
  ["sends a new template's edits first", '1 2 | 3', '1- 2 | 3 4', { newTemplate: true }, '1- 2 | 3', false],
  [
    'keeps the last enabled member until its successor can join',
    '1 2 | 3',
    '1- 2 | 4',
    { newTemplate: true },
    '1- 2 | 3',
    false,
  ],
  ['marks the post after an unknown outcome', '1', '1', { outcomeUnknown: true }, '1', true],
  ['clears the mark with a second post', '1- 2', '1- 2', { unconfirmed: true }, '1- 2', false],
  ['keeps new edits out of that second post', '1- 2', '1- 2- 3', { unconfirmed: true }, '1- 2 3', false],
  ['keeps the mark if a new template has edits', '1 2', '1- 2', { unconfirmed: true, newTemplate: true }, '1- 2', true],
  ['withholds a node of another tenant, but not the rest', '1', '2 3', { taken: '10.0.0.3' }, '2', false],
])('%s', (_, from, to, { taken, newTemplate = false, ...applied }, posted, unconfirmed) => {
  const step = nextStep(
    { body: pool(from), unconfirmed: false, outcomeUnknown: false, ...applied },
    { body: pool(to), newTemplate, isTaken: ({ node }) => node === taken },
  );
  expect([notation(step.body), step.unconfirmed]).toEqual([posted, unconfirmed]);
  expect(step.withheld.map(({ node }) => node)).toEqual(taken ? [taken] : []);
});

it('keeps a private member until its node can be shared', () => {
  const body = bodyOf({ p: [entry(['10.0.0.1'], { shareNodes: true })] });
  const step = nextStep({ body: pool('1') }, { body, newTemplate: false, isTaken: () => true });
  expect(step.body).toEqual(pool('1'));
});
