// The routes under `/sim`, which no BIG-IP has: they let a user look inside the simulator and make it misbehave.

import { FAULT_NAMES, FAULT_SCOPES, type Fault, type FaultSpec } from './faults.ts';
import type { Member } from './member.ts';
import { asObject, errorReply, jsonReply, notRegistered, type Call, type SimReply } from './wire.ts';

/** Keeps a caller's loop from growing the list of armed faults without end. */
const MAX_ARMED = 1000;
/** A longer timer would fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export interface Controls {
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
    case 'GET /sim/faults':
      return faultList(controls);
    case 'POST /sim/faults':
      return inject(controls, call);
    case 'DELETE /sim/faults':
      controls.clearFaults();
      return faultList(controls);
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

function inject(controls: Controls, call: Call): SimReply {
  const body = asObject(call.body);
  const { times = 1, tenant, message, applied, ms } = body;
  const name = FAULT_NAMES.find((known) => known === body.name);
  const on = FAULT_SCOPES.find((known) => known === body.on);
  if (!name) return errorReply(400, `name must be one of ${FAULT_NAMES.join(', ')}`);
  if (!on && body.on !== undefined) return errorReply(400, `on must be one of ${FAULT_SCOPES.join(', ')}`);
  if (times !== 'always' && !isCount(times)) return errorReply(400, 'times must be a whole number or "always"');
  if (applied !== undefined && !isCount(applied)) return errorReply(400, 'applied must be a whole number');
  if (ms !== undefined && !isDelay(ms)) return errorReply(400, `ms must be a whole number up to ${MAX_DELAY_MS}`);
  if (name === 'tenant-slow' && ms === undefined) return errorReply(400, 'tenant-slow needs ms');
  if (!isOptionalText(tenant) || !isOptionalText(message)) return errorReply(400, 'tenant and message must be strings');
  if (controls.pendingFaults().length >= MAX_ARMED) return errorReply(400, `${MAX_ARMED} faults are already armed`);
  controls.inject({ name, tenant, message, applied, ms, on }, { times: times === 'always' ? Infinity : times });
  return faultList(controls);
}
