// The device's configuration: objects by kind ("ltm pool") and path, changed in transactions.
// An object maps camelCase keys to text, true, a list, a nested object, or a Map for a named collection.
import { DeviceError, notFound } from './errors.ts';
import { checkRemoved, checkWritten } from './integrity.ts';

/** "none" unsets these. For other keys it is kept as a value. */
const UNSET_BY_NONE = new Set([
  'description',
  'monitor',
  'members',
  'metadata',
  'records',
  'persist',
  'policies',
  'profiles',
  'rules',
  'vlans',
  'clonePools',
  'securityLogProfiles',
  'certExtensionIncludes',
]);

function edited(object, edits, owner) {
  const result = { ...object };
  for (const edit of edits) {
    const { key } = edit;
    if (edit.items) result[key] = editedCollection(result[key], edit, owner);
    else if (edit.edits) result[key] = edited(result[key], edit.edits, owner);
    else if (edit.value === 'none' && UNSET_BY_NONE.has(key)) delete result[key];
    else result[key] = edit.value;
  }
  return result;
}

function editedCollection(before, { key, operation, items }, owner) {
  const result = new Map(operation !== 'replace-all-with' && before instanceof Map ? before : []);
  for (const [name, edits] of items) {
    const title = `${key === 'members' ? 'Pool Member' : key} (${owner} ${name})`;
    if (operation === 'add' && result.has(name))
      throw new DeviceError(409, `01020066:3: The requested ${title} already exists.`);
    if (['delete', 'modify'].includes(operation) && !result.has(name)) throw notFound(title);
    if (operation === 'delete') result.delete(name);
    else result.set(name, edited(result.get(name), edits, owner));
  }
  return result;
}

const copyOf = (kinds) => new Map([...kinds].map(([kind, objects]) => [kind, new Map(objects)]));

export class Config {
  #kinds = new Map();
  /** While a transaction is open: the value of each object that it touched, `before` it and when `deleted`. */
  #journal;
  /** Called after each commit with `[{ kind, path, before, after }]`. */
  onCommit = () => {};

  /** Objects are never changed in place, so a snapshot shares them. */
  snapshot() {
    return copyOf(this.#kinds);
  }

  restore(snapshot) {
    this.#kinds = copyOf(snapshot);
  }

  kinds() {
    return [...this.#kinds.keys()];
  }

  all(kind) {
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, new Map());
    return this.#kinds.get(kind);
  }

  get(kind, path) {
    return this.all(kind).get(path);
  }

  require(kind, path) {
    const object = this.get(kind, path);
    if (!object) throw notFound(`${kind} (${path})`);
    return object;
  }

  create(kind, path, edits = []) {
    if (this.get(kind, path)) throw new DeviceError(409, `01020066:3: The requested ${kind} (${path}) already exists.`);
    // AS3 changes a pool by deleting and creating it in one transaction without naming its members, so they must survive.
    const members = kind === 'ltm pool' && this.#journal?.get(`${kind} ${path}`)?.deleted?.members;
    this.#write(kind, path, edited(members ? { members } : {}, edits, path));
  }

  modify(kind, path, edits) {
    this.#write(kind, path, edited(this.require(kind, path), edits, path));
  }

  delete(kind, path) {
    // A partition is deleted through its root folder.
    if (kind === 'sys folder' && path.lastIndexOf('/') === 0) return this.delete('auth partition', path.slice(1));
    this.require(kind, path);
    this.#write(kind, path, undefined);
  }

  /** All of `work` or nothing. References are checked at the end, so its order does not matter. */
  transact(work) {
    if (this.#journal) return work();
    const journal = (this.#journal = new Map());
    try {
      work();
      for (const { kind, path } of journal.values()) {
        const check = this.get(kind, path) ? checkWritten : checkRemoved;
        check(this, kind, path);
      }
    } catch (error) {
      for (const { kind, path, before } of journal.values()) this.#put(kind, path, before);
      throw error;
    } finally {
      this.#journal = undefined;
    }
    this.onCommit([...journal.values()].map((entry) => ({ ...entry, after: this.get(entry.kind, entry.path) })));
  }

  #write(kind, path, object) {
    this.transact(() => {
      const key = `${kind} ${path}`;
      if (!this.#journal.has(key)) this.#journal.set(key, { kind, path, before: this.get(kind, path) });
      if (!object) this.#journal.get(key).deleted = this.get(kind, path);
      this.#put(kind, path, object);
    });
  }

  #put(kind, path, object) {
    if (object) this.all(kind).set(path, object);
    else this.all(kind).delete(path);
  }
}
