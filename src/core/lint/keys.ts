// Near misses of the AS3 keys and classes that hubsync reads. They need no schema.
import { memoize } from '../../util/memoize.ts';
import { nearest } from '../../util/text.ts';
import { child, isObject, type Json, type JsonObject, type Path } from '../json.ts';
import { itemsOf, valuesAt, VIRTUAL_SERVER, type Finding, type Item } from './finding.ts';

const words = (text: string): string[] => text.split(' ');

/**
 * The keys that hubsync reads. Each list also has the valid AS3 keys that are spelt like one, so that they are not
 * reported.
 */
const KEYS = {
  request: words('class action persist syncToGroup declaration controls'),
  declaration: words('class schemaVersion constants controls'),
  controls: words('class dryRun'),
  tenant: words('class enable defaultRouteDomain constants controls'),
  application: words('class enable'),
  item: words('class'),
  virtualServer: words(
    'class enable pool virtualAddresses virtualPort virtualType layer4 redirect80 sourceAddress shareAddresses allowVlans rejectVlans',
  ),
  pool: words('class members monitors'),
  member: words(
    'servicePort serverAddresses servers shareNodes adminState priorityGroup enable routeDomain addressDiscovery monitors',
  ),
  certificate: words('class certificate privateKey chainCA'),
};
const CLASSES = [
  ...words('Pool Certificate'),
  ...words('HTTP HTTPS TCP UDP SCTP L4 Generic Forwarding Address Profile').map((name) => `Service_${name}`),
];

/** Remembers each word's near match in a list, since templates repeat a few words thousands of times. */
const matchesAmong = memoize<string[], Map<string, string | undefined>>(() => new Map());

function meantBy(word: string, known: string[]): string | undefined {
  if (known.includes(word)) return undefined;
  const seen = matchesAmong(known);
  if (!seen.has(word)) seen.set(word, nearest(word, known));
  return seen.get(word);
}

/** `isNamed` tells the values whose keys are names that the user chose. */
function nearMisses(
  object: Json | undefined,
  known: string[],
  path: Path,
  isNamed?: (value: Json) => boolean,
): Finding[] {
  return Object.entries(isObject(object) ? object : {}).flatMap(([key, value]) => {
    const meant = isNamed?.(value) ? undefined : meantBy(key, known);
    return meant ? { path: [...path, key], message: `AS3 has no such property; did you mean ${meant}?` } : [];
  });
}

const isChild = (value: Json): boolean => isObject(value) && value.class !== 'Controls' && value.class !== 'Constants';

function inContainer(container: JsonObject, known: string[], path: Path): Finding[] {
  return [
    ...nearMisses(container, known, path, isChild),
    ...(known.includes('controls')
      ? nearMisses(child(container, 'controls'), KEYS.controls, [...path, 'controls'])
      : []),
  ];
}

/** Checks the object of class AS3 that wraps a declaration. The findings' paths start at that object. */
export function misspeltInRequest(request: JsonObject): Finding[] {
  return [
    ...nearMisses(request, KEYS.request, []),
    ...nearMisses(child(request, 'controls'), KEYS.controls, ['controls']),
  ];
}

/** Checks a declaration as it was written, which need not be valid. */
export function misspeltInDeclaration(declaration: JsonObject): Finding[] {
  const childrenOf = (parent: JsonObject): [string, JsonObject][] =>
    Object.entries(parent).filter(
      (entry): entry is [string, JsonObject] => isChild(entry[1]) && !/^(constants|controls|verifiers)$/.test(entry[0]),
    );
  return [
    ...inContainer(declaration, KEYS.declaration, []),
    ...childrenOf(declaration).flatMap(([name, tenant]) => [
      ...inContainer(tenant, KEYS.tenant, [name]),
      ...childrenOf(tenant).flatMap(([app, application]) => inContainer(application, KEYS.application, [name, app])),
      ...itemsOf(name, tenant).flatMap(inItem),
    ]),
  ];
}

function inItem({ path, className, body }: Item): Finding[] {
  if (VIRTUAL_SERVER.test(className)) return nearMisses(body, KEYS.virtualServer, path);
  if (className === 'Certificate') return nearMisses(body, KEYS.certificate, path);
  if (className === '') return nearMisses(body, KEYS.item, path);
  if (className === 'Pool') {
    const members = valuesAt(body, ['members', '*'], path);
    return [
      ...nearMisses(body, KEYS.pool, path),
      ...members.flatMap(([each, at]) => nearMisses(each, KEYS.member, at)),
    ];
  }
  const meant = meantBy(className, CLASSES);
  return meant ? [{ path: [...path, 'class'], message: `AS3 has no such class; did you mean ${meant}?` }] : [];
}
