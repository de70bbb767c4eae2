import type { Json } from '../common/json.ts';
import { sizeOf } from '../common/size.ts';
import type { Scope } from './scope.ts';

const MIN_ITEMS = 1000;

/**
 * The items to hand to the next child of a loop: twice what the last one got through, so that all the children
 * together are sent a small multiple of the list.
 */
export function windowOf<T>(items: T[], first: number, lastTaken: number, scope: Scope): T[] {
  return takeItems(items, first, Math.max(MIN_ITEMS, 2 * lastTaken), scope);
}

/** At most `count` items, and no more than leave room in a payload for what else a child is handed. */
export function takeItems<T>(items: T[], first: number, count: number, { charter }: Scope): T[] {
  const end = Math.min(items.length, first + count);
  let room = charter.context.maxValueBytes / 8;
  let index = first;
  while (index < end && room > 0) room -= sizeOf(items[index++] as Json) + 1;
  return items.slice(first, index);
}
