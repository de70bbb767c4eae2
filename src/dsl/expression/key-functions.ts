/** The functions that tell values apart by their content. */
import { isMap, type Json, type JsonMap, own, setOwn } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { checkReadable, isWhole } from '../../common/masks.ts';
import { checkSize } from '../../common/size.ts';
import libraries from './libraries.cts';
import { checkUnmasked } from './masked.ts';
import { expectList, mismatch } from './values.ts';
import { charge } from './work.ts';

const WORK_PER_KEY = 8;
const WORK_PER_HASH = 64;
/** No UTF-8 text has this byte, so the hash of a value is never that of a string. */
const NOT_TEXT = Uint8Array.of(0xff);

const withSortedKeys = (_: string, value: unknown) =>
  isMap(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** A string as it is, and any other value as JSON in which equal values are the same text. */
function textOf(who: string, value: Json): string {
  const bytes = checkSize(value, LIMITS.valueBytes, `The value given to ${who}`);
  charge(WORK_PER_KEY + (typeof value === 'string' ? bytes >> 3 : bytes));
  const text = typeof value === 'string' ? value : JSON.stringify(value, withSortedKeys);
  if (isWhole(text)) return text;
  checkReadable(value);
  checkUnmasked(who, text);
  return text;
}

/** Keeps the first of equal elements. */
export function unique(list: Json): Json[] {
  const [strings, others] = [new Set<string>(), new Set<string>()];
  return expectList('unique()', list).filter((element) => {
    const seen = typeof element === 'string' ? strings : others;
    return seen.size < seen.add(textOf('unique()', element)).size;
  });
}

export function groupBy(list: Json[], apply: (element: Json) => Json): JsonMap {
  const groups: Record<string, Json[]> = {};
  for (const element of list) {
    const key = apply(element);
    if (typeof key === 'object' && key !== null)
      throw mismatch('group_by()', 'a string, a number, a boolean or null as its key', key, 'Use str() to make one.');
    const name = textOf('group_by()', key);
    if (!own(groups, name)?.push(element)) setOwn(groups, name, [element]);
  }
  return groups;
}

/** SHA-256, in hexadecimal. For a string it is what `sha256sum` gives. */
export function hash(value: Json): string {
  const text = textOf('hash()', value);
  charge(WORK_PER_HASH + (text.length >> 1));
  const sha256 = libraries.sha2().sha256.create();
  if (typeof value !== 'string') sha256.update(NOT_TEXT);
  return Array.from(sha256.update(text).digest(), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
