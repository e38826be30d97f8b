// What the checks before a merge have in common. The agent runs none of them: it leaves these faults to AS3.
import { nearest } from '../../util/text.ts';
import { childrenOfClass, isObject, listOf, type Json, type JsonObject, type Path } from '../json.ts';
import { NAME } from '../template/read/tenant-shape.ts';

export interface Finding {
  /** The path from the root of the declaration, so it starts with a tenant's name. */
  path: Path;
  /** The message may name keys, but never quotes a value. */
  message: string;
  /** A second place that is involved. The message is worded so that this place can be appended to it. */
  other?: Path;
}

/** Sound tenants, by name, with their overrides merged in. */
export type Tenants = ReadonlyMap<string, JsonObject>;

/** An object in an application, such as a pool. */
export interface Item {
  path: readonly [tenant: string, application: string, name: string];
  className: string;
  body: JsonObject;
}

export const VIRTUAL_SERVER = /^Service_(HTTPS?|TCP|UDP|SCTP|L4|Generic|Forwarding)$/;

export function itemsOf(tenant: string, body: JsonObject): Item[] {
  return childrenOfClass(body, 'Application').flatMap(([app, application]) =>
    Object.entries(application).flatMap(([name, item]): Item[] =>
      isObject(item) && name !== 'constants'
        ? [{ path: [tenant, app, name], className: typeof item.class === 'string' ? item.class : '', body: item }]
        : [],
    ),
  );
}

/** The values at a pattern such as `members/*` below `value`, with their paths. A `*` is each item of a list. */
export function valuesAt(value: Json | undefined, pattern: readonly string[], path: Path): [Json, Path][] {
  const found: [Json, Path][] = [];
  const descend = (at: Json | undefined, depth: number, keys: Path): void => {
    const key = pattern[depth];
    if (at === undefined) return;
    if (key === undefined) found.push([at, keys]);
    else if (key === '*') listOf(at).forEach((item, index) => descend(item, depth + 1, [...keys, index]));
    else if (isObject(at) && key in at) descend(at[key], depth + 1, [...keys, key]);
  };
  descend(value, 0, path);
  return found;
}

/**
 * Makes a look-up from a table whose rows have the classes that they are for, a pattern for `valuesAt` with slashes
 * between its keys, and perhaps a detail. It gives the values in an item, each with its path and its row's detail.
 */
export function finderOf(table: [RegExp, string, string?][]): (item: Item) => [Json, Path, string?][] {
  const byClass = new Map<string, { pattern: string[]; detail: string | undefined }[]>();
  return ({ className, body, path }) => {
    const rows =
      byClass.get(className) ??
      table.flatMap(([classes, pattern, detail]) =>
        classes.test(className) ? { pattern: pattern.split('/'), detail } : [],
      );
    byClass.set(className, rows);
    const found: [Json, Path, string?][] = [];
    for (const { pattern, detail } of rows) {
      for (const [value, at] of valuesAt(body, pattern, path)) found.push([value, at, detail]);
    }
    return found;
  };
}

/** Ends a message with the near match of `word`, if there is one. */
export function suggest(word: string, candidates: Iterable<string>): string {
  const meant = nearest(word, candidates);
  return meant !== undefined && meant !== word && isName(meant) ? `; did you mean ${meant}?` : '';
}

/** A key that is not a name may be a stray piece of content, and is not shown. */
function isName(key: string): boolean {
  return NAME.test(key);
}

export function describePath(path: Path): string {
  return `/${path.map((key) => (typeof key === 'number' || isName(key) ? key : '…')).join('/')}`;
}
