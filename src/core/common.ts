// The partition Common, and every way in which it differs from other tenants.
import { isDeepStrictEqual } from 'node:util';
import { child, findAll, isObject, type Json, type JsonObject } from './json.ts';

export const COMMON = 'Common';
const SHARED = '/Common/Shared/';

export function isCommon(tenant: string): boolean {
  return tenant === COMMON;
}

/** Tenants that hubsync cannot see may use Common, so only an empty declaration removes it. */
export function outlivesItsConfigMap(tenant: string): boolean {
  return isCommon(tenant);
}

/** Common's nodes lie in /Common, and so are shared whether or not its members have `shareNodes`. */
export function sharesAllNodes(tenant: string): boolean {
  return isCommon(tenant);
}

/** Common stays in route domain 0. */
export function takesDefaultRouteDomain(tenant: string): boolean {
  return !isCommon(tenant);
}

/** A post replaces a tenant's whole partition, but of Common only the folder Shared. */
export function replacesFolder(tenant: string, folder: string): boolean {
  return !isCommon(tenant) || folder === 'Shared';
}

/** The objects of the tenant Common that a tenant names, in pointers or in text such as an iRule. */
export const sharedObjectsIn = findAll(/(\/Common\/Shared\/[\w.-]+)/g);

/** The paths of the objects that are added, removed or changed between two versions of Common. Members do not count. */
export function sharedObjectsChanged(from: JsonObject | undefined, to: JsonObject | undefined): string[] {
  const [before = {}, after = {}] = [child(from, 'Shared'), child(to, 'Shared')];
  const essence = (item: Json | undefined): unknown => (isObject(item) ? { ...item, members: null } : undefined);
  return Object.keys({ ...before, ...after })
    .filter((name) => !isDeepStrictEqual(essence(before[name]), essence(after[name])))
    .map((name) => SHARED + name);
}
