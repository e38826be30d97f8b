// Keeps what is derived from an object that never changes, for as long as the object lives.

export function memoize<K extends object, V extends object>(derive: (key: K) => V): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => {
    const value = known.get(key) ?? derive(key);
    known.set(key, value);
    return value;
  };
}
