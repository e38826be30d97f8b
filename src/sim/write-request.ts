// Reads a POST or DELETE on `/declare` into the work it asks for, refusing a bad wrapper or query.

import { randomUUID } from 'node:crypto';
import { asObject, childrenOfClass, declareFilter, isObject, Refusal, type Call, type Json } from './wire.ts';

const ADC_FIELDS = new Set(
  'class $schema updateMode schemaVersion id target label remark constants controls scratch'.split(' '),
);
const PARAMETERS =
  /^(async|show|showHash|filterClass|unchecked|controls\.(dryRun|logLevel|trace(Response)?|userAgent))$/;

export interface Write {
  /** The declaration's top-level fields. */
  header: Json;
  /** In body order, after the path filter. Not yet validated. */
  tenants: Map<string, unknown>;
  /** Whether stored tenants that are not listed are deleted. */
  complete: boolean;
  dryRun: boolean;
  persist: boolean;
  syncToGroup: string;
  showHash: boolean;
}

function declarationOf(body: unknown): unknown {
  return asObject(body).class === 'ADC' ? body : asObject(body).declaration;
}

/** The tenants a write names, for logs and for aiming faults. Never throws. */
export function tenantsNamed(call: Call): string[] {
  const filter = declareFilter(call.path) ?? [];
  if (call.method === 'DELETE') return filter;
  return childrenOfClass(asObject(declarationOf(call.body)), 'Tenant')
    .map(([name]) => name)
    .filter((name) => filter.length === 0 || filter.includes(name));
}

export function badParameter(call: Call): string | undefined {
  const forbidden = call.method === 'GET' ? 'async' : 'age';
  return [...call.query.keys()].find((key) => key === forbidden || !(key === 'age' || PARAMETERS.test(key)));
}

function checkWrapper(wrapper: Json): void {
  const { action = 'deploy', persist = true, syncToGroup = '', historyLimit = 4 } = wrapper;
  const checks: [string, boolean][] = [
    ['class', wrapper.class === 'AS3'],
    ['action', action === 'deploy' || action === 'dry-run'],
    ['persist', typeof persist === 'boolean'],
    ['syncToGroup', typeof syncToGroup === 'string'],
    ['historyLimit', typeof historyLimit === 'number' && historyLimit >= 2 && historyLimit <= 15],
    ['declaration', isObject(wrapper.declaration)],
  ];
  const failed = checks.find(([, holds]) => !holds);
  if (failed) throw new Refusal(422, `Invalid request: /${failed[0]}: is missing or has a value that is not allowed`);
}

export function readWrite(call: Call): Write {
  const filter = declareFilter(call.path) ?? [];
  const body = call.method === 'DELETE' ? deletion(filter) : call.body;
  if (body === undefined) throw new Refusal(400, 'cannot parse JSON POST payload');
  const wrapper = asObject(body).class === 'ADC' ? { class: 'AS3', declaration: body } : asObject(body);
  checkWrapper(wrapper);

  const header: Json = { id: `autogen_${randomUUID()}`, updateMode: 'selective' };
  const tenants = new Map<string, unknown>();
  for (const [key, value] of Object.entries(asObject(wrapper.declaration))) {
    if (ADC_FIELDS.has(key)) header[key] = value;
    else if (filter.length === 0 || filter.includes(key)) tenants.set(key, value);
  }
  const asksDryRun = (holder: unknown): boolean => asObject(asObject(holder).controls).dryRun === true;
  return {
    header,
    tenants,
    complete: header.updateMode === 'complete',
    dryRun:
      wrapper.action === 'dry-run' ||
      call.query.get('controls.dryRun') === 'true' ||
      [header, ...tenants.values()].some(asksDryRun),
    persist: wrapper.persist !== false,
    syncToGroup: typeof wrapper.syncToGroup === 'string' ? wrapper.syncToGroup : '',
    showHash: call.query.get('showHash') === 'true',
  };
}

function deletion(names: string[]): Json {
  const updateMode = names.length > 0 ? 'selective' : 'complete';
  const tenants = Object.fromEntries(names.map((name) => [name, { class: 'Tenant' }]));
  return { ...tenants, class: 'ADC', schemaVersion: '3.0.0', updateMode };
}
