// Which changes share a request, in which order, and what the request says.
import { describe, expect, it } from 'vitest';
import { bisect } from '../../../src/core/batch/bisect.ts';
import { buildRequest } from '../../../src/core/batch/request.ts';
import { Scheduler } from '../../../src/core/batch/scheduler.ts';

const action = (tenant, { priority = 'routine', changesTemplate = false, added = [], ...settings } = {}) => ({
  tenant,
  priority,
  changesTemplate,
  change: { added },
  template: { settings },
  next: { body: { class: 'Tenant' }, marker: { format: 1 } },
});
const NOW = 100_000;
const RESCUE = { priority: 'rescue' };
const DEAD = { priority: 'deadMembers' };
const QUARANTINED = { isolation: { kind: 'quarantined', failures: 1 } };

/** Tenants are given oldest first, a millisecond apart, unless they have an `ageMs`. */
const queueOf = (tenants) =>
  Object.entries(tenants)
    .map(([tenant, { isolation = { kind: 'healthy' }, ageMs = 0, costMs, notBefore = 0, ...rest }], index) => ({
      action: action(tenant, rest),
      since: NOW - 100 - ageMs + index,
      isolation,
      costMs,
      notBefore,
    }))
    .reverse();
const roomFor = (tenants) => ({ budgetMs: tenants * 1000, usualMs: 1000 });
const namesIn = ({ batch = [] }) => batch.map((each) => each.action.tenant).join(' ');

describe('a batch', () => {
  const node = (shared) => ({ added: [{ node: '10.0.0.1', shared }] });
  const urgentLast = { a: { priority: 'background' }, b: {}, c: {}, d: DEAD, e: RESCUE };
  const suspect = (group) => ({ isolation: { kind: 'suspect', group } });

  it.each([
    ['is ordered by harm, then age', urgentLast, 10, 'e d b c a'],
    ['takes the most urgent when it is full', urgentLast, 2, 'e d'],
    ['takes an old edit before a fresh dead member', { a: { ageMs: 31_000 }, b: DEAD }, 1, 'a'],
    ['takes no old edit before a rescue', { a: { ageMs: 90_000 }, b: RESCUE }, 1, 'b'],
    ['counts what each tenant last cost', { a: {}, b: { costMs: 8000 }, c: { costMs: 8000 }, d: {} }, 10, 'a b d'],
    ['leaves a tenant to its back-off', { a: { notBefore: NOW + 1 }, b: {} }, 10, 'b'],
    ['may be one tenant that must go alone', { a: { isolation: { kind: 'healthy', alone: true } }, b: {} }, 10, 'a'],
    ['has one sync group', { a: {}, b: { syncToGroup: 'g' }, c: {} }, 10, 'a c'],
    ['has one set of constants', { a: { constants: { x: 1 } }, b: { constants: { x: 2 } } }, 10, 'a'],
    ['leaves suspects and the quarantined out', { a: {}, b: suspect('b'), c: QUARANTINED, d: {} }, 10, 'a d'],
    ['has one group of suspects', { a: suspect('a'), b: suspect('b'), c: suspect('a') }, 10, 'a c'],
    ['has one quarantined tenant', { a: QUARANTINED, b: QUARANTINED }, 10, 'a'],
    ['introduces a private node once', { a: node(false), b: node(false), c: node(true), d: {} }, 10, 'a d'],
    ['introduces a shared node for many', { a: node(true), b: node(false), c: node(true) }, 10, 'a c'],
    ['may be empty', {}, 10, ''],
  ])('%s', (_, tenants, most, expected) => {
    expect(namesIn(new Scheduler().next(queueOf(tenants), roomFor(most), NOW))).toBe(expected);
  });
});

describe('over several requests', () => {
  /** Tenants in `always` have another change as soon as they are served. */
  function serve(always, once, requests) {
    const scheduler = new Scheduler();
    const waiting = { ...always, ...once };
    return Array.from({ length: requests }, () => {
      const name = namesIn(scheduler.next(queueOf(waiting), roomFor(1), NOW));
      if (name in once) delete waiting[name];
      return name;
    }).join(' ');
  }

  it.each([
    ['dead members wait for the rest of their round', { a: DEAD, b: DEAD }, { c: {} }, 'a b c a b'],
    ['a rescue jumps the queue once a round', { a: RESCUE }, { b: {}, c: {} }, 'a a b c a'],
    ['young background work holds up no round', { a: DEAD }, { b: { priority: 'background' } }, 'a a a'],
    ['old background work does', { a: RESCUE }, { b: { priority: 'background', ageMs: 300_000 } }, 'a a b'],
  ])('%s', (_, always, once, expected) => {
    expect(serve(always, once, expected.split(' ').length)).toBe(expected);
  });

  it.each([
    [
      'a quick failure pauses all in quarantine for ten times what exceeds the allowance',
      5000,
      { a: 20_000, b: 20_000 },
    ],
    ['a long one pauses its own tenant, which then shares the tenth with the rest', 40_000, { a: 800_000, b: 200_000 }],
  ])('%s', (_, failedMs, pauses) => {
    const scheduler = new Scheduler();
    const queue = queueOf({ a: QUARANTINED, b: QUARANTINED });
    const { batch } = scheduler.next(queue, roomFor(10), NOW);
    scheduler.ended(batch, { endedAt: NOW, durationMs: failedMs, overran: false, failedMs });
    expect(scheduler.next(queue, roomFor(10), NOW)).toHaveProperty('waitUntil');
    for (const [name, pauseMs] of Object.entries(pauses)) {
      const others = queue.map((each) => (each.action.tenant === name ? each : { ...each, notBefore: Infinity }));
      const withHealthy = [...others, ...queueOf({ c: {} })];
      const at = (now) => {
        scheduler.ended(queueOf({ c: {} }), { endedAt: now, durationMs: 1000 });
        return namesIn(scheduler.next(withHealthy, roomFor(10), now));
      };
      expect([at(NOW + pauseMs - 1), at(NOW + pauseMs)]).toEqual(['c', name]);
    }
  });
});

it.each([
  ['halves', 'a b c d', {}, 'a b, c d'],
  ['edits from member changes', 'a B c d', {}, 'B, a c d'],
  ['a named tenant from the rest', 'a b c d', { named: 'b' }, 'b, a c d'],
  ['the rest as well, when a name was wrong before', 'a b c', { named: 'b', dividedBefore: true }, 'b, a, c'],
  ['every tenant after a timeout', 'a b c d', { lostMs: 70_000, fixedMs: 1000 }, 'a, b, c, d'],
  ['halves after a timeout, if requests are dear', 'a b c d', { lostMs: 70_000, fixedMs: 30_000 }, 'a b, c d'],
])('bisection sets apart %s', (_, tenants, clues, expected) => {
  const actions = tenants.split(' ').map((tenant) => action(tenant, { changesTemplate: /[A-Z]/.test(tenant) }));
  const groups = bisect(actions, clues).map((group) => group.map(({ tenant }) => tenant).join(' '));
  expect(groups.join(', ')).toBe(expected);
});

describe('a request', () => {
  it('is selective, marks what it deploys, and deletes with a bare tenant', () => {
    const batch = [
      { action: action('a', { syncToGroup: '/Common/pair', constants: { x: 1 } }), lockKey: 'key' },
      { action: { ...action('b'), next: undefined } },
    ];
    expect(buildRequest(batch, '3.56.0', false)).toEqual({
      class: 'AS3',
      action: 'deploy',
      persist: false,
      syncToGroup: '/Common/pair',
      declaration: {
        class: 'ADC',
        schemaVersion: '3.56.0',
        id: 'hubsync',
        updateMode: 'selective',
        constants: { x: 1 },
        a: { class: 'Tenant', constants: { class: 'Constants', hubsync: '{"format":1}' }, optimisticLockKey: 'key' },
        b: { class: 'Tenant' },
      },
    });
  });

  it.each([
    [['3.9.0', '3.10.0', '3.1.0'], '3.56.0', '3.10.0'],
    [['3.56.0', '3.1.0'], '3.36.1', '3.36.1'],
    [['3.1.0', undefined], '3.50.0', '3.50.0'],
    [['3.56.0'], undefined, '3.56.0'],
  ])('for schema versions %j on AS3 %s says %s', (versions, installed, expected) => {
    const batch = versions.map((schemaVersion, at) => ({ action: action(`t${at}`, { schemaVersion }) }));
    expect(buildRequest(batch, installed, true).declaration.schemaVersion).toBe(expected);
  });
});
