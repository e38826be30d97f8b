// Replacing an object of Common takes two posts. The old object cannot go while tenants use it, and AS3 lets no tenant
// point to the new one until its copy of Common has that. So Common first gets a transitional template, which has both.
import { isDeepStrictEqual } from 'node:util';
import { isCommon } from '../common.ts';
import { canonical, digestOf } from '../digest.ts';
import { child, isObject, listOf, type JsonObject } from '../json.ts';
import { priorityGroupOf } from '../resolve/claims.ts';
import { feederKeyOf } from '../resolve/sources.ts';
import { isBlanked } from '../secrets.ts';
import { declaredDigest, isSlot, poolsOf, type References, type Template } from '../template/template.ts';
import { markerOf, recoverTemplate, type Stored } from './marker.ts';

/** Stands in a transitional template's digest between that of the edit and that of what is kept. */
const JOINT = '+';

/** What Common has now. One that has no marker has no slots either, so its members stay as they are. */
export interface Present extends Pick<Template, 'body' | 'digest'> {
  settings: References;
  /** As the marker has them. */
  feeders: Record<string, string>;
}

export function presentOf(tenant: string, stored: Stored, accepted: Template | undefined): Present {
  const marker = markerOf(stored);
  if (!marker) return { settings: {}, ...(accepted ?? stored), feeders: {} };
  return { ...(accepted ?? recoverTemplate(tenant, stored, marker)), feeders: marker.feeders ?? {} };
}

/**
 * `edited` with the objects that it removes. Undefined unless it replaces objects, or a replacement is under way. It is
 * also undefined if the edit changes the list of clusters, which might leave a kept pool without members.
 */
export function transitionTo(edited: Template, present: Present): Template | undefined {
  if (!isCommon(edited.tenant)) return undefined;
  const [before = {}, after = {}] = [child(present.body, 'Shared'), child(edited.body, 'Shared')];
  const replaces = Object.keys(onlyIn(after, before)).length > 0 || present.digest.includes(JOINT);
  const kept = withFreeAddresses(onlyIn(before, after), after);
  if (!replaces || Object.keys(kept).length === 0) return undefined;

  const slots = slotsIn(kept);
  if (slots.length > 0 && !isDeepStrictEqual(present.settings.clusters, edited.settings.clusters)) return undefined;
  const services = { ...feedersByName(slots, present), ...referencesTo(kept, present.settings.services) };
  const certificates = referencesTo(kept, present.settings.certificates);
  const settings = { ...edited.settings };
  if (Object.keys(services).length > 0) settings.services = { ...services, ...settings.services };
  if (Object.keys(certificates).length > 0) settings.certificates = { ...certificates, ...settings.certificates };
  const body = { ...edited.body, Shared: { ...after, ...kept } };
  const digest = declaredDigest(edited.digest) + JOINT + digestOf([Object.keys(kept).sort(), services, certificates]);
  return { ...edited, body, settings, digest, incomplete: isBlanked(kept) };
}

/** The objects of one application that the other lacks. */
function onlyIn(application: JsonObject, other: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(application).filter(([name, item]) => isObject(item) && !child(other, name)),
  );
}

/** Leaves out the virtual servers that have an address of one in `application`, since the two might clash. */
function withFreeAddresses(objects: JsonObject, application: JsonObject): JsonObject {
  const addressesOf = (parent: JsonObject, name: string): string[] =>
    listOf(child(parent, name)?.virtualAddresses).map((address) => canonical(address));
  const taken = new Set(Object.keys(application).flatMap((name) => addressesOf(application, name)));
  const isFree = (name: string): boolean => !addressesOf(objects, name).some((address) => taken.has(address));
  return Object.fromEntries(Object.entries(objects).filter(([name]) => isFree(name)));
}

type Slot = [pool: string, priorityGroup: number];

function slotsIn(objects: JsonObject): Slot[] {
  const pools = poolsOf({ Shared: { ...objects, class: 'Application' } });
  return [...pools].flatMap(([pool, entries]) =>
    entries.filter(isSlot).map((slot): Slot => [pool, priorityGroupOf(slot)]),
  );
}

/**
 * Names the Service that feeds each slot by its labels, since those are about to be changed for the slot's successor. A
 * name holds in every cluster, so a slot whose Service differs between clusters gets none.
 */
function feedersByName(slots: Slot[], { feeders, settings: { clusters } }: Present): Record<string, string[]> {
  const named = slots.flatMap((slot): [string, string[]][] => {
    const names = clusters ? Object.keys(clusters) : [undefined];
    const [service, other] = [...new Set(names.map((cluster) => feeders[feederKeyOf(...slot, cluster)] ?? ''))];
    return service && other === undefined ? [[slot.join('/'), [service]]] : [];
  });
  return Object.fromEntries(named);
}

/** The keys of `references` are `application/name`, and may go on. */
function referencesTo<T>(objects: JsonObject, references: Record<string, T> = {}): Record<string, T> {
  return Object.fromEntries(Object.entries(references).filter(([path]) => child(objects, path.split('/')[1] ?? '')));
}
