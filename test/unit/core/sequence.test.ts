// The next post is one that AS3 applies in full, or is marked so that another follows.
import { expect, it } from 'vitest';
import { nextStep } from '../../../src/core/plan/sequence.ts';
import { bodyOf, entry } from '../../support/view.ts';

/** `1 2-` is a pool with the member 10.0.0.1 and the disabled member 10.0.0.2. */
const pool = (text) =>
  bodyOf({
    p: text.split(' ').map((each) => entry([`10.0.0.${each[0]}`], each[1] && { adminState: 'disable' })),
  });
const notation = ({ app }) =>
  app.p.members
    .flatMap(({ serverAddresses, adminState }) => serverAddresses.map((each) => each.at(-1) + (adminState ? '-' : '')))
    .sort()
    .join(' ');

it.each([
  ['adds and removes in one post', '1 2', '2 3', {}, '2 3', false],
  ['edits and removes in one post', '1 2', '1-', {}, '1-', false],
  ['marks a post that edits and adds', '1', '1- 2', {}, '1- 2', true],
  ['clears the mark with a second post', '1- 2', '1- 2', { unconfirmed: true }, '1- 2', false],
  ['keeps new edits out of that second post', '1- 2', '1- 2- 3', { unconfirmed: true }, '1- 2 3', false],
  ['sends a new template whole', '1 2', '1- 2', { unconfirmed: true, newTemplate: true }, '1- 2', true],
  ['marks the post after an unknown outcome', '1', '1', { outcomeUnknown: true }, '1', true],
  ['keeps the last enabled member until its successor is sure', '1 2', '1- 3', { newTemplate: true }, '1- 2 3', true],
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
