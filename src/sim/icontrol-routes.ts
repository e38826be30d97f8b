// The plain iControl REST calls under `/mgmt/tm`: what they cost, when they are turned away, and where they lead.

import { notFound } from './edits.ts';
import { readLtm, type Target } from './ltm-reads.ts';
import { writeLtm } from './ltm-writes.ts';
import type { Machine } from './machine.ts';
import { spend } from './options.ts';
import { routeDomainOf } from './partition.ts';
import { saveAtOnce } from './save-tasks.ts';
import { asObject, jsonReply, LTM_ROOT, NET_ROOT, notRegistered, Refusal, restError, taskExecuting } from './wire.ts';
import type { Call, Json, SimReply } from './wire.ts';

const PARTITIONS = '/mgmt/tm/auth/partition';

export async function serveIControl(machine: Machine, call: Call): Promise<SimReply> {
  if (machine.options.restMs > 0) await spend(machine.options.restMs);
  if (machine.refusesPlainCalls) return taskExecuting();
  const path = call.path.replace(/\/$/, '');
  if (call.method === 'POST' && path === '/mgmt/tm/sys/config') return saveAtOnce(machine, call);
  try {
    const body = answer(machine, { ...call, path });
    return body ? jsonReply(200, body) : notRegistered(call.path);
  } catch (error) {
    if (error instanceof URIError) return restError(400, 'the URL is not escaped properly');
    if (error instanceof Refusal) return restError(error.code, error.message);
    throw error;
  }
}

function answer(machine: Machine, { method, path, query, body }: Call): Json | undefined {
  if (path.startsWith(LTM_ROOT)) {
    const target = targetOf(path);
    return method === 'GET' ? readLtm(machine, target, query) : writeLtm(machine, method, target, asObject(body));
  }
  if (path.startsWith(NET_ROOT)) return machine.net.serve({ method, path, query, body });
  if (method !== 'GET') return undefined;
  if (path === '/mgmt/tm/shared/licensing/registration') {
    return { vendor: 'simulator', registrationKey: 'SIMUL-ATEDB-IGIP0-00000-0000000' };
  }
  const { device } = machine;
  if (path === PARTITIONS) {
    const items = [...new Set(['Common', ...device.partitions.current.keys()])].map((name) => ({
      name,
      fullPath: name,
    }));
    return { kind: 'tm:auth:partition:partitioncollectionstate', items };
  }
  if (!path.startsWith(`${PARTITIONS}/`)) return undefined;
  const name = decodeURIComponent(path.slice(PARTITIONS.length + 1));
  if (name !== 'Common' && !device.get(name)) throw notFound(`folder (/${name})`);
  return { kind: 'tm:auth:partition:partitionstate', name, defaultRouteDomain: routeDomainOf(device.get(name)) };
}

function targetOf(path: string): Target {
  const segments = path.slice(LTM_ROOT.length).split('/').map(decodeURIComponent);
  const isPath = (segment: string): boolean => segment.startsWith('~');
  return {
    route: segments.map((segment) => (isPath(segment) ? '*' : segment)).join('/'),
    paths: segments.filter(isPath).map((segment) => segment.replaceAll('~', '/')),
  };
}
