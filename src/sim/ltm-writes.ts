// The writes under `/mgmt/tm/ltm`: adding, changing and deleting members and nodes.

import { isIP } from 'node:net';
import { addMember, addNode, changeMember, deleteNode, findMember, findNode, membersIn, notFound } from './edits.ts';
import type { Target } from './ltm-reads.ts';
import { describeMember, identity } from './ltm-shapes.ts';
import type { Machine } from './machine.ts';
import { memberName, normalAddress, settingsOf, type Member, type Node } from './member.ts';
import { asList, asObject, Refusal, type Json } from './wire.ts';

/** Undefined if there is no such route. */
export function writeLtm(machine: Machine, method: string, { route, paths }: Target, body: Json): Json | undefined {
  const { device } = machine;
  const [path = '', name = ''] = paths;
  switch (`${method} ${route}`) {
    case 'POST node': {
      const node = newNode(pathIn(body), body);
      addNode(device, node);
      return { kind: 'tm:ltm:node:nodestate', ...identity(node.node), address: node.address };
    }
    case 'DELETE node/*':
      deleteNode(device, path);
      return {};
    case 'POST pool/*/members': {
      membersIn(device, path);
      const member = newMember(machine, body);
      addMember(device, path, member);
      return describeMember(machine, path, findMember(device, path, memberName(member)));
    }
    case 'PATCH pool/*/members/*':
      changeMember(device, path, name, changeIn(body, findMember(device, path, name)));
      return describeMember(machine, path, findMember(device, path, name));
    case 'DELETE pool/*/members/*':
      changeMember(device, path, name, null);
      return {};
    default:
      return undefined;
  }
}

/** Without a partition, the object lands in Common. */
function pathIn({ name, partition = 'Common', subPath }: Json): string {
  if (typeof name !== 'string' || name === '') throw new Refusal(400, 'a name is required');
  return name.startsWith('/')
    ? name
    : ['', partition, subPath, name].filter((part) => typeof part === 'string').join('/');
}

function newNode(path: string, { address, metadata }: Json): Node {
  const written = typeof address === 'string' ? address : path.slice(path.lastIndexOf('/') + 1);
  if (!isIP(written.replace(/%\d+$/, ''))) throw notFound(`Node (${path})`);
  const shared = asList(metadata).some((item) => asObject(item).name === 'references');
  return { address: normalAddress(written), node: path, shared };
}

function newMember({ device }: Machine, body: Json): Member {
  const [, path, port] = /^(.+)[:.](\d+)$/.exec(pathIn(body)) ?? [];
  if (path === undefined) throw new Refusal(400, 'the name of a member ends in its port');
  // Only this form reads back as the `monitors` of a declaration do.
  const monitor = typeof body.monitor === 'string' && body.monitor !== 'default' ? body.monitor : undefined;
  const listed = /^min 1 of \{ (.+) \}$/.exec(monitor ?? '')?.[1]?.split(' ');
  const monitors = listed?.map((one) => one.replace(/^\/Common\//, '')) ?? (monitor ? [{ all: monitor }] : []);
  const { rateLimit, dynamicRatio } = body;
  const settings = settingsOf({ servicePort: Number(port), rateLimit, dynamicRatio, monitors }, '');
  const member = { ...settings, ...(findNode(device, path) ?? newNode(path, { address: body.address })) };
  return { ...member, ...changeIn(body, member) };
}

function changeIn(body: Json, { adminState }: Member): Partial<Member> {
  const { session, state, description } = body;
  const writable = { session: ['user-enabled', 'user-disabled'], state: ['user-up', 'user-down'] };
  for (const [key, values] of Object.entries<unknown[]>(writable)) {
    if (key in body && !values.includes(body[key])) {
      throw new Refusal(400, `invalid property value "${key}":${JSON.stringify(body[key])}`);
    }
  }
  const offline = state === undefined ? adminState === 'offline' : state === 'user-down';
  const disabled = session === undefined ? adminState !== 'enable' : session === 'user-disabled';
  const change: Partial<Member> = { adminState: offline ? 'offline' : disabled ? 'disable' : 'enable' };
  for (const key of ['ratio', 'priorityGroup', 'connectionLimit'] as const) {
    if (typeof body[key] === 'number') change[key] = body[key];
  }
  if (typeof description === 'string') {
    change.description = ['', 'none'].includes(description) ? undefined : description;
  }
  return change;
}
