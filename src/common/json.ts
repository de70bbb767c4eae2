export type Json = null | boolean | number | string | Json[] | JsonMap;
export type JsonMap = { [key: string]: Json };

export function isMap(value: unknown): value is JsonMap {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads a key that a user chose. An inherited name, such as `constructor`, counts as missing. */
export function own<T>(map: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(map, key) ? map[key] : undefined;
}

/** Writes a key that a user chose. `__proto__` becomes an ordinary key. */
export function setOwn<T>(map: Record<string, T>, key: string, value: T): void {
  if (key === '__proto__')
    Object.defineProperty(map, key, { value, writable: true, enumerable: true, configurable: true });
  else map[key] = value;
}

/** The first thing that `find` gives for a string or a key of a value. */
export function findText<T>(value: unknown, find: (text: string) => T | undefined): T | undefined {
  if (typeof value === 'string') return find(value);
  if (typeof value !== 'object' || value === null) return undefined;
  const isList = Array.isArray(value);
  for (const key of isList ? value.keys() : Object.keys(value)) {
    const found = (isList ? undefined : find(key as string)) ?? findText((value as JsonMap)[key], find);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** A value with its strings and keys changed. Parts in which nothing changes are not copied. */
export function mapText<T>(value: T, change: (text: string) => string, changeNumber?: (n: number) => Json): T {
  const visit = (node: unknown): unknown => {
    if (typeof node === 'string') return change(node);
    if (typeof node === 'number' && changeNumber) return changeNumber(node);
    if (Array.isArray(node)) {
      const list = node.map(visit);
      return list.every((element, index) => element === node[index]) ? node : list;
    }
    if (!isMap(node)) return node;
    let isSame = true;
    const entries = Object.entries(node).map(([key, child]) => {
      const entry = [change(key), visit(child)];
      isSame &&= entry[0] === key && entry[1] === child;
      return entry;
    });
    return isSame ? node : Object.fromEntries(entries);
  };
  return visit(value) as T;
}
