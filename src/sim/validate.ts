// The checks that fail a whole declaration before anything is applied. Only the first error is reported, as in AS3.

import { ITEM_CLASSES } from './as3-classes.ts';
import { destinationsOf, type Borrowed } from './compile.ts';
import type { Device } from './device.ts';
import { normalAddress, serversOf } from './member.ts';
import { checkPool, checkRange } from './validate-pool.ts';
import { asList, asObject, invalid, isObject, Refusal, unknownWord, type Json } from './wire.ts';
import type { Write } from './write-request.ts';

const NAME = /^[A-Za-z][\w.-]{0,189}$/;
const MAX_PATH = 195;
const TENANT_FIELDS = new Set(
  `class label remark verifiers enable defaultRouteDomain useCommonRouteDomainTenant constants controls
  optimisticLockKey`.split(/\s+/),
);
const APPLICATION_FIELDS = new Set('class label remark template schemaOverlay enable constants'.split(' '));
const TEXT_FORMATS = { label: /^[^\p{Cc}"#&*<>?[\\\]`]{0,64}$/u, remark: /^[^\p{Cc}"\\]{0,64}$/u };

export interface Surroundings {
  version: string;
  device: Device;
  /** A tenant that pointers may lead into. */
  tenant(name: string): unknown;
  /** Whether the device has the object that a `bigip` reference names. */
  exists(path: string): boolean;
  /** Where validation notes what a tenant will use of Common. */
  borrowedBy(tenant: string): Borrowed;
}

export function validatorCrash(): Refusal {
  return new Refusal(500, 'Cannot convert undefined or null to object');
}

export function validate(write: Write, surroundings: Surroundings): void {
  checkHeader(write.header, surroundings.version);
  for (const [name, value] of write.tenants) {
    const tenant = checkContainer(value, `/${name}`, 'Tenant');
    checkRange(tenant.defaultRouteDomain, `/${name}/defaultRouteDomain`, 65_535);
    for (const [key, application] of Object.entries(tenant)) {
      if (TENANT_FIELDS.has(key)) continue;
      if (name === 'Common') checkShared(key, asObject(application));
      checkApplication(application, `/${name}/${key}`, surroundings);
    }
  }
}

function checkShared(name: string, application: Json): void {
  if (name !== 'Shared') throw invalid('/Common', 'should NOT have additional properties');
  if (application.template === undefined) throw invalid('/Common/Shared', "should have required property 'template'");
}

function checkHeader(header: Json, installed: string): void {
  const rank = (version: string): number => version.split('.').reduce((sum, part) => sum * 1000 + parseInt(part), 0);
  const { schemaVersion, id, updateMode } = header;
  const known = typeof schemaVersion === 'string' && /^3\.\d+\.\d+$/.test(schemaVersion);
  const checks: [string, boolean][] = [
    ['class', header.class === 'ADC'],
    ['schemaVersion', known && rank(schemaVersion) <= rank(installed)],
    ['updateMode', updateMode === 'selective' || updateMode === 'complete'],
    ['id', typeof id === 'string' && /^[^\s"']{0,255}$/.test(id)],
  ];
  const failed = checks.find(([, holds]) => !holds);
  if (failed) throw invalid(`/${failed[0]}`, 'should be equal to one of the allowed values');
  checkAnnotations(header, '');
}

function checkName(pointer: string, name: string): void {
  if (NAME.test(name)) return;
  const parent = pointer.slice(0, -name.length - 1) || '/';
  throw invalid(parent, `propertyName "${name}" should match pattern "${NAME.source}"`);
}

function checkContainer(value: unknown, pointer: string, className: 'Tenant' | 'Application'): Json {
  const depth = className === 'Tenant' ? 1 : 2;
  checkName(pointer, pointer.split('/').slice(depth).join('/'));
  if (!isObject(value)) throw invalid(pointer, 'should be object');
  if (value.class !== className) throw invalid(`${pointer}/class`, `should be equal to constant "${className}"`);
  checkAnnotations(value, pointer);
  return value;
}

function holdsNull(value: unknown): boolean {
  return typeof value === 'object' && (value === null || Object.values(value).some(holdsNull));
}

function checkAnnotations(object: Json, pointer: string): void {
  for (const [key, format] of Object.entries(TEXT_FORMATS)) {
    const text = object[key];
    if (text !== undefined && !(typeof text === 'string' && format.test(text))) {
      throw invalid(`${pointer}/${key}`, `should match format "f5${key}"`);
    }
  }
  if (object.constants === undefined) return;
  const constants = asObject(object.constants);
  if (constants.class !== 'Constants') throw invalid(`${pointer}/constants`, "should have required property 'class'");
  const badKey = Object.keys(constants).find((key) => !/^[A-Za-z]\w{0,63}$/.test(key));
  if (badKey !== undefined) throw invalid(`${pointer}/constants`, `propertyName "${badKey}" is not allowed`);
  if (holdsNull(constants)) throw validatorCrash();
}

function checkApplication(value: unknown, appPointer: string, surroundings: Surroundings): void {
  for (const [name, item] of Object.entries(checkContainer(value, appPointer, 'Application'))) {
    if (APPLICATION_FIELDS.has(name)) continue;
    const pointer = `${appPointer}/${name}`;
    checkName(pointer, name);
    if (name.endsWith('-')) throw invalid(pointer, `propertyName "${name}" should not end in "-"`);
    if (pointer.length > MAX_PATH) {
      throw new Refusal(422, `Path ${pointer} is longer than ${MAX_PATH} characters`);
    }
    if (!isObject(item)) throw invalid(pointer, 'should be object');
    if (typeof item.class !== 'string') throw invalid(pointer, "should have required property 'class'");
    if (!ITEM_CLASSES.has(item.class)) throw unknownWord(item.class);
    checkAnnotations(item, pointer);
    if (item.class === 'Pool') {
      checkPool(item, pointer);
      checkNodes(item, pointer, surroundings);
    }
    borrowVirtualAddresses(item, pointer, surroundings);
    if (typeof item.pool === 'string') checkPointer(item.pool, `${pointer}/pool`, surroundings);
    checkReferences(item, pointer, surroundings);
  }
}

/** Sees the nodes present before the request, and looks each address up as written, without a default route domain. */
function checkNodes(pool: Json, pointer: string, surroundings: Surroundings): void {
  const [, name = ''] = pointer.split('/');
  for (const [index, entry] of asList(pool.members).map(asObject).entries()) {
    for (const address of serversOf(entry).map((server) => normalAddress(server.address))) {
      const { node, shared } = surroundings.device.node(address) ?? {};
      if (node === undefined || node.startsWith(`/${name}/`)) continue;
      if (!node.startsWith('/Common/')) {
        const subject = `pool member ${pointer}/members/${index} static address ${address}`;
        throw invalid(`${pointer}/members`, `${subject} conflicts with bigip node ${node}`);
      }
      if (!shared) surroundings.borrowedBy(name).nodes.set(address, { address, node, shared: false });
      else if (entry.shareNodes !== true) {
        throw invalid(`${pointer}/members`, `The node /${name}/${address} conflicts with /Common/${address}`);
      }
    }
  }
}

function borrowVirtualAddresses(item: Json, pointer: string, surroundings: Surroundings): void {
  const [, name = ''] = pointer.split('/');
  for (const address of destinationsOf(item)) {
    if (surroundings.device.sharesVirtualAddress(address)) surroundings.borrowedBy(name).virtualAddresses.add(address);
  }
}

function checkReferences(value: unknown, pointer: string, surroundings: Surroundings): void {
  if (value === null) throw invalid(pointer, 'should NOT be null');
  if (typeof value !== 'object') return;
  const { use, bigip } = value as Json;
  if (typeof use === 'string') checkPointer(use, `${pointer}/use`, surroundings);
  if (typeof bigip === 'string' && !surroundings.exists(bigip)) {
    throw new Refusal(422, `Unable to find ${bigip} for ${pointer}`);
  }
  for (const [key, child] of Object.entries(value)) {
    if (typeof child === 'object') checkReferences(child, `${pointer}/${key}`, surroundings);
  }
}

/** A relative target starts at the application; `@` in an absolute one repeats that step of the pointer's own path. */
function checkPointer(target: string, pointer: string, surroundings: Surroundings): void {
  if (target.length < 2) throw invalid(pointer, 'should match format "f5pointer"');
  const here = pointer.split('/');
  const steps = target.startsWith('/') ? target.split('/') : [...here.slice(0, 3), ...target.split('/')];
  const [, tenant = '', ...rest] = steps.map((step, index) => (step === '@' ? (here[index] ?? step) : step));
  let found = surroundings.tenant(tenant);
  for (const step of rest) {
    found = typeof found === 'object' && found && Object.hasOwn(found, step) ? (found as Json)[step] : undefined;
  }
  if (found === undefined) {
    throw invalid(pointer, `contains path to non-existent object ${rest.at(-1) ?? tenant}`);
  }
}
