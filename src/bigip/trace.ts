// Reads the trace of a dry run. AS3 finds a change in some tenants on every post, and the trace tells those from real
// ones. It holds keys and passphrases, so nothing but a verdict leaves this file.
import { child, isObject, listOf, type Json, type JsonObject } from '../core/json.ts';

/** One entry of AS3's comparison: `lhs` is the device's side, and `kind` is New, Deleted or Edited. */
type Change = JsonObject & { path: Json[] };

const CRYPTOGRAM = /^"?\\*\$M\\*\$/;

/** The device keeps a secret encrypted with a fresh salt, so it never equals the declared one. */
function isSalted({ kind, lhs, rhs }: Change): boolean {
  return kind === 'E' && typeof lhs === 'string' && typeof rhs === 'string' && CRYPTOGRAM.test(lhs);
}

/** The members that the device has, by the path of their node. */
function membersByNode(current: JsonObject): Map<Json | undefined, JsonObject[]> {
  const byNode = new Map<Json | undefined, JsonObject[]>();
  for (const pool of Object.values(current).filter(isObject)) {
    if (pool.command !== 'ltm pool') continue;
    for (const [name, member] of Object.entries(child(child(pool, 'properties'), 'members') ?? {})) {
      const node = name.replace(/[:.]\d+$/, '');
      if (isObject(member)) byNode.set(node, [...(byNode.get(node) ?? []), member]);
    }
  }
  return byNode;
}

/** `members` are those that the device has on the node. */
function isMisreadNode({ kind, path, lhs }: Change, members: JsonObject[]): boolean {
  // AS3 overlooks a shared node with a short IPv6 address, which must exist since it has members.
  if (path.length === 1) return lhs === undefined && members.length > 0;
  // It takes the monitors of a member for those of its shared node.
  const [, , property, monitor] = path;
  if (property !== 'monitor' || typeof monitor !== 'string') return false;
  const ofMembers = members.flatMap((member) => Object.keys(child(member, 'monitor') ?? {}));
  if (kind === 'D') return ofMembers.includes(monitor);
  return kind === 'N' && monitor === 'default' && ofMembers.some((name) => name !== 'default');
}

/** Whether the reply's trace shows that all the changes found in a tenant are ones that AS3 finds every time. */
export function hasOnlyFalseChanges(reply: JsonObject, tenant: string): boolean {
  const traces = child(reply, 'traces');
  const changes = listOf(traces?.[`${tenant}Diff`])
    .filter(isObject)
    .map((change): Change => ({ ...change, path: listOf(change.path) }));
  if (changes.length === 0) return false;
  const members = membersByNode(child(traces, `${tenant}Current`) ?? {});
  const salted = new Set(changes.filter(isSalted).map(({ path }) => path[0]));
  return changes.every((change) => {
    const [object, , property] = change.path;
    if (change.command === 'ltm node') return isMisreadNode(change, members.get(object) ?? []);
    // A file is uploaded again whenever anything else about it differs.
    return isSalted(change) || (salted.has(object) && typeof property === 'string' && property.startsWith('iControl_'));
  });
}
