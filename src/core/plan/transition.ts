// Replacing an object of Common takes two posts. The old object cannot go while tenants use it, and AS3 lets no tenant
// point to the new one until its copy of Common has that. So Common first gets a transitional template, which has both.
import { isCommon } from '../common.ts';
import { digestOf } from '../digest.ts';
import { child, isObject, type JsonObject } from '../json.ts';
import { isBlanked } from '../secrets.ts';
import { declaredDigest, isVirtualServer, type Template } from '../template/template.ts';

/** The template in force. For a Common that is yet to be adopted, it is the stored copy, whose members stay as they are. */
type Present = Pick<Template, 'body'> & Partial<Template>;

/**
 * `edited` with the objects that it removes from `present`. Undefined unless it both adds and removes some. Virtual
 * servers are not kept, since their successors may need their addresses.
 */
export function transitionTo(edited: Template, present: Present): Template | undefined {
  if (!isCommon(edited.tenant)) return undefined;
  const [before = {}, after = {}] = [child(present.body, 'Shared'), child(edited.body, 'Shared')];
  const removed = objectsOnlyIn(before, after).filter(([, item]) => !isVirtualServer(item));
  if (removed.length === 0 || objectsOnlyIn(after, before).length === 0) return undefined;

  const kept = Object.fromEntries(removed);
  const body = { ...edited.body, Shared: { ...after, ...kept } };
  const settings = { ...edited.settings };
  for (const kind of ['services', 'certificates'] as const) {
    const references = Object.entries(present.settings?.[kind] ?? {}).filter(([path]) => namesOneOf(kept, path));
    const merged = { ...Object.fromEntries(references), ...settings[kind] };
    if (references.length > 0) Object.assign(settings, { [kind]: merged });
  }
  // The digest begins with the edit's, so that a refusal of this template is remembered while that edit is declared.
  const digest = `${declaredDigest(edited.digest)}+${digestOf(kept)}`;
  return { ...edited, body, settings, digest, incomplete: isBlanked(kept) };
}

function objectsOnlyIn(application: JsonObject, other: JsonObject): [string, JsonObject][] {
  return Object.entries(application).filter(
    (entry): entry is [string, JsonObject] => isObject(entry[1]) && !child(other, entry[0]),
  );
}

/** `path` is `application/name`, and may go on. */
function namesOneOf(objects: JsonObject, path: string): boolean {
  return child(objects, path.split('/')[1] ?? '') !== undefined;
}
