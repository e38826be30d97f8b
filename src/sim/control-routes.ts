// The routes under `/sim`, which no BIG-IP has: they let a user look inside the simulator and make it misbehave.

import type { ByHand } from './by-hand.ts';
import { FAULT_NAMES, FAULT_SCOPES, type Fault, type FaultSpec } from './faults.ts';
import { normalAddress, type Member } from './member.ts';
import type { Net } from './net.ts';
import { asObject, errorReply, isObject, jsonReply, notRegistered, Refusal, type Call, type SimReply } from './wire.ts';

/** Keeps a caller's loop from growing the list of armed faults without end. */
const MAX_ARMED = 1000;
/** A longer timer would fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

const HAND_EDITS = {
  'add-member': 'addMember',
  'delete-member': 'deleteMember',
  'disable-member': 'disableMember',
  'force-offline': 'forceOffline',
  'enable-member': 'enableMember',
  'delete-pool': 'deletePool',
  'delete-virtual': 'deleteVirtual',
  'add-object': 'addObject',
  'delete-object': 'deleteObject',
} as const satisfies Record<string, keyof ByHand>;

export interface Controls {
  readonly byHand: ByHand;
  readonly net: Net;
  readonly unreachable: Set<string>;
  readonly connections: Map<string, number>;
  inject(fault: Fault, options: { times: number }): void;
  pendingFaults(): (FaultSpec & { times: number })[];
  clearFaults(): void;
  pools(): Record<string, Member[]>;
  reboot(): void;
  wipe(): void;
  expireTokens(): void;
}

export function serveControl(controls: Controls, call: Call): SimReply {
  switch (`${call.method} ${call.path}`) {
    case 'GET /sim/pools':
      return jsonReply(200, controls.pools());
    case 'GET /sim/net':
      return jsonReply(200, controls.net.entries());
    case 'GET /sim/faults':
      return faultList(controls);
    case 'POST /sim/faults':
      return inject(controls, call);
    case 'DELETE /sim/faults':
      controls.clearFaults();
      return faultList(controls);
    case 'POST /sim/edit':
      return editByHand(controls, call);
    case 'GET /sim/unreachable':
      return jsonReply(200, [...controls.unreachable]);
    case 'PUT /sim/unreachable':
      return setUnreachable(controls, call);
    case 'GET /sim/connections':
      return jsonReply(200, Object.fromEntries(controls.connections));
    case 'PUT /sim/connections':
      return setConnections(controls, call);
    case 'POST /sim/reboot':
      controls.reboot();
      return jsonReply(200, {});
    case 'POST /sim/wipe':
      controls.wipe();
      return jsonReply(200, {});
    case 'POST /sim/expire-tokens':
      controls.expireTokens();
      return jsonReply(200, {});
    default:
      return notRegistered(call.path);
  }
}

function faultList(controls: Controls): SimReply {
  const armed = controls.pendingFaults().map((one) => (one.times === Infinity ? { ...one, times: 'always' } : one));
  return jsonReply(200, { armed, names: FAULT_NAMES });
}

const isCount = (value: unknown): value is number => Number.isInteger(value) && (value as number) >= 0;
const isDelay = (value: unknown): value is number => isCount(value) && value <= MAX_DELAY_MS;
const isOptionalText = (value: unknown): value is string | undefined =>
  value === undefined || typeof value === 'string';

function editByHand(controls: Controls, call: Call): SimReply {
  const { action, path, member = '' } = asObject(call.body);
  const [, edit] = Object.entries(HAND_EDITS).find(([name]) => name === action) ?? [];
  if (!edit) return errorReply(400, `action must be one of ${Object.keys(HAND_EDITS).join(', ')}`);
  if (typeof path !== 'string' || typeof member !== 'string') return errorReply(400, 'path and member must be strings');
  try {
    controls.byHand[edit](path, member);
    return jsonReply(200, {});
  } catch (error) {
    if (error instanceof Refusal) return errorReply(error.code, error.message);
    throw error;
  }
}

function setUnreachable({ unreachable }: Controls, { body }: Call): SimReply {
  if (!Array.isArray(body) || !body.every((one) => typeof one === 'string')) {
    return errorReply(400, 'the body must be a list of addresses');
  }
  unreachable.clear();
  for (const address of body) unreachable.add(normalAddress(address));
  return jsonReply(200, [...unreachable]);
}

function setConnections({ connections }: Controls, { body }: Call): SimReply {
  if (!isObject(body) || !Object.values(body).every(isCount)) {
    return errorReply(400, 'the body must give a whole number for each address');
  }
  connections.clear();
  for (const [address, count] of Object.entries(body)) connections.set(normalAddress(address), Number(count));
  return jsonReply(200, Object.fromEntries(connections));
}

function inject(controls: Controls, call: Call): SimReply {
  const body = asObject(call.body);
  const { times = 1, tenant, message, applied, ms, path } = body;
  const name = FAULT_NAMES.find((known) => known === body.name);
  const on = FAULT_SCOPES.find((known) => known === body.on);
  if (!name) return errorReply(400, `name must be one of ${FAULT_NAMES.join(', ')}`);
  if (!on && body.on !== undefined) return errorReply(400, `on must be one of ${FAULT_SCOPES.join(', ')}`);
  if (times !== 'always' && !isCount(times)) return errorReply(400, 'times must be a whole number or "always"');
  if (applied !== undefined && !isCount(applied)) return errorReply(400, 'applied must be a whole number');
  if (ms !== undefined && !isDelay(ms)) return errorReply(400, `ms must be a whole number up to ${MAX_DELAY_MS}`);
  if (name === 'tenant-slow' && ms === undefined) return errorReply(400, 'tenant-slow needs ms');
  if (!isOptionalText(tenant) || !isOptionalText(message)) return errorReply(400, 'tenant and message must be strings');
  if (!isOptionalText(path)) return errorReply(400, 'path must be a string');
  if (controls.pendingFaults().length >= MAX_ARMED) return errorReply(400, `${MAX_ARMED} faults are already armed`);
  controls.inject({ name, tenant, message, applied, ms, on, path }, { times: times === 'always' ? Infinity : times });
  return faultList(controls);
}
