// Which changes share a request, in which order, and what the request says.
import { describe, expect, it } from 'vitest';
import { buildRequest, chooseBatch, persists } from '../../../src/core/batch/batch.ts';

const action = (tenant, { purpose = 'members', edit = false, added = [], ...settings } = {}) => ({
  tenant,
  purpose,
  edit,
  change: { added },
  template: { settings },
  next: { body: { class: 'Tenant' }, marker: { format: 1 } },
});

describe('a batch', () => {
  const node = (shared) => ({ added: [{ node: '10.0.0.1', shared }] });
  const urgentLast = {
    a: { purpose: 'marker' },
    b: { purpose: 'template' },
    c: {},
    d: {},
    e: { purpose: 'members out' },
  };

  it.each([
    ['is ordered by urgency, then age', urgentLast, {}, 'e c d b a'],
    ['takes the most urgent when it is full', urgentLast, { most: 2 }, 'e c'],
    ['makes room for the oldest when it would starve', urgentLast, { most: 2, oldestLeads: true }, 'e a'],
    ['starts with Common', { a: { purpose: 'members out' }, Common: {} }, {}, 'Common a'],
    ['holds an edit of Common alone', { a: {}, Common: { edit: true } }, {}, 'Common'],
    ['has one sync group', { a: {}, b: { syncToGroup: 'g' }, c: {} }, {}, 'a c'],
    ['has one set of constants', { a: { constants: { x: 1 } }, b: { constants: { x: 2 } } }, {}, 'a'],
    ['leaves a suspect out', { a: {}, b: { group: 1 }, c: {} }, {}, 'a c'],
    ['introduces a private node once', { a: node(false), b: node(false), c: node(true), d: {} }, {}, 'a d'],
    ['introduces a shared node for many', { a: node(true), b: node(false), c: node(true) }, {}, 'a c'],
    ['may be empty', {}, {}, ''],
  ])('%s', (_, oldestFirst, limits, expected) => {
    const queue = Object.entries(oldestFirst).map(([tenant, { group = 0, ...rest }], since) => ({
      action: action(tenant, rest),
      since,
      group,
    }));
    const batch = chooseBatch(queue.reverse(), { most: 10, oldestLeads: false, ...limits });
    expect(batch.map((each) => each.action.tenant).join(' ')).toBe(expected);
  });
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

  it.each([
    [{ purpose: 'template', edit: true }, true],
    [{ purpose: 'members out', edit: true }, true],
    [{ purpose: 'template', edit: true, persist: false }, false],
    [{ purpose: 'members' }, false],
    [{ purpose: 'marker', edit: true }, false],
  ])('for %j persists: %s', (options, expected) => {
    expect(persists(action('a', options))).toBe(expected);
  });
});
