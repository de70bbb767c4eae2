/**
 * Large values are stored by content, one payload at a time. Packing gives each large value inside an argument a
 * payload of its own, so that it is stored once however many children and activities receive it.
 */
import { type Json, setOwn } from '../common/json.ts';
import { sizeOf } from '../common/size.ts';

type Container = Record<string, Json>;

/** What is left of a value, with the path of each hole and the index of the argument that fills it. */
type Frame<T> = T | { $packed: T; holes: [path: string[], index: number][] };
export type Packed<T> = [frame: Frame<T>, ...large: Json[]];

const LARGE_BYTES = 16 * 1024;
/** A list or map with more entries is stored whole, and not split into its entries. */
const MAX_ENTRIES = 64;
const MAX_HOLES = 256;

export function pack<T extends object>(whole: T): Packed<T> {
  const large = new Map<Json, number>();
  const holes: [string[], number][] = [];

  const cut = (value: Json, path: string[]): Json => {
    if (!isLarge(value) || holes.length >= MAX_HOLES) return value;
    const entries = typeof value === 'object' ? Object.values(value as Container) : [];
    if (path.length === 0 || (entries.length <= MAX_ENTRIES && entries.some(isLarge))) {
      const copy = (Array.isArray(value) ? [] : {}) as Container;
      for (const [key, entry] of Object.entries(value as Container)) setOwn(copy, key, cut(entry, [...path, key]));
      return copy;
    }
    if (!large.has(value)) large.set(value, large.size);
    holes.push([path, large.get(value) as number]);
    return null;
  };

  const frame = cut(whole as Json, []) as T;
  return holes.length === 0 ? [whole] : [{ $packed: frame, holes }, ...large.keys()];
}

export function unpack<T extends object>([frame, ...large]: Packed<T>): T {
  if (!('$packed' in frame)) return frame;
  for (const [path, index] of frame.holes) {
    const parent = path.slice(0, -1).reduce((node, key) => node[key] as Container, frame.$packed as Container);
    setOwn(parent, path.at(-1) as string, large[index] as Json);
  }
  return frame.$packed;
}

function isLarge(value: Json | undefined): boolean {
  return value !== undefined && sizeOf(value) >= LARGE_BYTES;
}
