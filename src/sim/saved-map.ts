// A map that remembers its last saved state, at a cost proportional to what changed since.

export class SavedMap<Value> {
  readonly #current = new Map<string, Value>();
  readonly #undo = new Map<string, Value | undefined>();

  get current(): ReadonlyMap<string, Value> {
    return this.#current;
  }

  /** Undefined removes the key. */
  set(key: string, value: Value | undefined): void {
    if (!this.#undo.has(key)) this.#undo.set(key, this.#current.get(key));
    if (value === undefined) this.#current.delete(key);
    else this.#current.set(key, value);
  }

  /** Saves one key, or all of them. */
  save(key?: string): void {
    if (key === undefined) this.#undo.clear();
    else this.#undo.delete(key);
  }

  /** The entries that a return to the saved state has to set. */
  changesToSaved(): [string, Value | undefined][] {
    return [...this.#undo];
  }

  /** The entries that must be set to arrive at `target`. */
  changesTo(target: ReadonlyMap<string, Value>): [string, Value | undefined][] {
    return [...new Set([...this.#current.keys(), ...target.keys()])].map((key) => [key, target.get(key)]);
  }
}
