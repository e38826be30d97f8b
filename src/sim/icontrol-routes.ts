// The few iControl REST routes under `/mgmt/tm`: listing what is on the device, saving it, and its licence.

import type { Machine } from './machine.ts';
import { memberName, type Member } from './member.ts';
import { saveAtOnce } from './save-tasks.ts';
import { errorReply, jsonReply, notRegistered, type Call, type Json, type SimReply } from './wire.ts';

export async function serveIControl(machine: Machine, call: Call): Promise<SimReply> {
  switch (`${call.method} ${call.path.replace(/\/$/, '')}`) {
    case 'GET /mgmt/tm/auth/partition': {
      const names = new Set(['Common', ...machine.device.partitions.current.keys()]);
      const items = [...names].map((name) => ({ name, fullPath: name }));
      return jsonReply(200, { kind: 'tm:auth:partition:partitioncollectionstate', items });
    }
    case 'GET /mgmt/tm/ltm/virtual':
      return listObjects(machine, call, 'virtual');
    case 'GET /mgmt/tm/ltm/pool':
      return listObjects(machine, call, 'pool');
    case 'GET /mgmt/tm/shared/licensing/registration':
      return jsonReply(200, { vendor: 'simulator', registrationKey: 'SIMUL-ATEDB-IGIP0-00000-0000000' });
    case 'POST /mgmt/tm/sys/config':
      return saveAtOnce(machine, call);
    default:
      return notRegistered(call.path);
  }
}

function isOfKind(className: string, kind: 'virtual' | 'pool'): boolean {
  return kind === 'pool' ? className === 'Pool' : /^Service_(?!Address|Profile)/.test(className);
}

function listObjects(machine: Machine, call: Call, kind: 'virtual' | 'pool'): SimReply {
  const filter = call.query.get('$filter');
  const only = /^partition eq '?([^\s']+)'?$/.exec(filter ?? '')?.[1];
  if (filter !== null && only === undefined) return errorReply(400, 'only "partition eq <name>" is a valid $filter');
  const expand = call.query.get('expandSubcollections') === 'true';
  const items: Json[] = [];
  for (const name of only === undefined ? machine.device.partitions.current.keys() : [only]) {
    const partition = machine.device.get(name);
    for (const [path, { className }] of partition?.objects ?? []) {
      if (!isOfKind(className, kind)) continue;
      const members = partition?.pools.get(path);
      const listed = expand && members?.length ? { items: members.map(describeMember) } : {};
      items.push({ ...identity(path), ...(members && { membersReference: { isSubcollection: true, ...listed } }) });
    }
  }
  return jsonReply(200, { kind: `tm:ltm:${kind}:${kind}collectionstate`, ...(items.length > 0 && { items }) });
}

function identity(fullPath: string): Json {
  const [, partition, ...rest] = fullPath.split('/');
  const name = rest.pop();
  return { name, partition, ...(rest.length > 0 && { subPath: rest.join('/') }), fullPath };
}

function describeMember(member: Member): Json {
  const { address, adminState, priorityGroup, ratio } = member;
  const session = adminState === 'enable' ? 'user-enabled' : 'user-disabled';
  const state = adminState === 'offline' ? 'user-down' : 'unchecked';
  return { ...identity(memberName(member)), address, session, state, priorityGroup, ratio };
}
