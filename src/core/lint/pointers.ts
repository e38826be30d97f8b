// Pointers that lead nowhere, by AS3's rules.
import { child, childrenOfClass, isObject, type Json, type JsonObject, type Path } from '../json.ts';
import { finderOf, suggest, VIRTUAL_SERVER, type Finding, type Item, type Tenants } from './finding.ts';

/** Where plain text is a pointer, and the class that it must lead to. Anywhere else a pointer is `{ use: … }`. */
const textPointersIn = finderOf([
  [VIRTUAL_SERVER, 'pool', 'Pool'],
  [VIRTUAL_SERVER, 'pool/use', 'Pool'],
  [VIRTUAL_SERVER, 'serverTLS', 'TLS_Server'],
  [VIRTUAL_SERVER, 'clientTLS', 'TLS_Client'],
  [VIRTUAL_SERVER, 'iRules/*', 'iRule'],
  [VIRTUAL_SERVER, 'policyEndpoint', 'Endpoint_Policy'],
  [VIRTUAL_SERVER, 'policyEndpoint/*', 'Endpoint_Policy'],
  [/^Persist$/, 'iRule', 'iRule'],
  [/^TLS_Server$/, 'certificates/*/certificate', 'Certificate'],
  [/^TLS_Server$/, 'certificates/*/proxyCertificate', 'Certificate'],
  [/^TLS_Server$/, 'authenticationTrustCA', 'CA_Bundle'],
  [/^TLS_Server$/, 'authenticationInviteCA', 'CA_Bundle'],
  [/^(TLS_Client|(GSLB_)?Monitor)$/, 'clientCertificate', 'Certificate'],
  [/^TLS_Client$/, 'c3dCertificateAuthority', 'Certificate'],
  [/^Rewrite_Profile$/, 'certificate', 'Certificate'],
  [/^GSLB_Domain$/, 'iRules/*', 'GSLB_iRule'],
  [/^Endpoint_Policy$/, 'customStrategy', 'Endpoint_Strategy'],
]);

/** A pointer that is too short is usually a device path such as `/Common/http`, which was meant for `{ bigip: … }`. */
const TOO_SHORT =
  'a pointer that starts with / must name a tenant, an application and an object; for an object on the device, use the key bigip';

/** The tenant, application and name that a pointer starts with. Undefined for the rare forms, which are left to AS3. */
function targetOf(pointer: string, [tenant, app]: Item['path']): Item['path'] | undefined {
  if (/^([@\d]|\/constants\/|$)/.test(pointer)) return undefined;
  const parts = pointer.replace(/#$/, '').split('/');
  const [first, second, name] = pointer.startsWith('/') ? parts.slice(1) : [tenant, app, ...parts];
  if (first === undefined || second === undefined || name === undefined || name === '@') return undefined;
  return [first === '@' ? tenant : first, second === '@' ? app : second, name];
}

/** The object that a pointer in `from` leads to, if it is among these tenants. */
export function follow(pointer: string, from: Item, tenants: Tenants): JsonObject | undefined {
  const target = targetOf(pointer, from.path);
  return target && child(child(tenants.get(target[0]), target[1]), target[2]);
}

function whyDangling(pointer: string, from: Item, tenants: Tenants, wanted?: string): string | undefined {
  if (/^(\/(?!constants\/)[^/]+){1,2}$/.test(pointer)) return TOO_SHORT;
  const [ownTenant, ownApp] = from.path;
  const [tenant, app = '', name = ''] = targetOf(pointer, from.path) ?? [];
  if (tenant === undefined) return undefined;
  const reach = 'a pointer must stay in its application, or lead into Shared of its tenant or of Common';
  if (tenant !== ownTenant && tenant !== 'Common') return reach + suggest(tenant, [ownTenant, 'Common']);
  if (app !== ownApp && app !== 'Shared') return reach + suggest(app, [ownApp, 'Shared']);
  // Common may well be declared in files that were not given.
  if (!tenants.has(tenant)) return undefined;
  return whyNotIn(child(tenants.get(tenant), app) ?? {}, `/${tenant}/${app}`, name, wanted);
}

function whyNotIn(
  application: JsonObject,
  place: string,
  name: string,
  wanted: string | undefined,
): string | undefined {
  const isThere = Object.hasOwn(application, name);
  if (isThere && (!wanted || child(application, name)?.class === wanted)) return undefined;
  const names = wanted
    ? childrenOfClass(application, wanted).map(([key]) => key)
    : Object.keys(application).filter((key) => child(application, key));
  const cause = isThere ? `points to something that is not of class ${wanted ?? ''}` : `points to nothing in ${place}`;
  return cause + suggest(name, names);
}

/** Metadata is free text, in which `use` is a word like any other. */
function collectUses(value: Json, path: Path, into: [string, Path][]): [string, Path][] {
  if (Array.isArray(value)) value.forEach((item, index) => collectUses(item, [...path, index], into));
  for (const [key, item] of Object.entries(isObject(value) ? value : {})) {
    if (key === 'use' && typeof item === 'string') into.push([item, [...path, key]]);
    else if (typeof item === 'object' && key !== 'metadata') collectUses(item, [...path, key], into);
  }
  return into;
}

export function danglingPointers(item: Item, tenants: Tenants): Finding[] {
  const check = (pointer: Json, path: Path, wanted?: string): Finding[] => {
    const message = typeof pointer === 'string' ? whyDangling(pointer, item, tenants, wanted) : undefined;
    return message ? [{ path, message }] : [];
  };
  return [
    ...textPointersIn(item).flatMap(([pointer, path, wanted]) => check(pointer, path, wanted)),
    ...collectUses(item.body, item.path, []).flatMap(([pointer, path]) => check(pointer, path)),
  ];
}
