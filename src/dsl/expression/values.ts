import { QanatError } from '../../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { checkSize } from '../../common/size.ts';
import { preview } from '../../common/text.ts';

const { isArray } = Array;
const { keys } = Object;
const { isInteger } = Number;

/** Listing the keys of a large map is slow, even to find one, so maps that are known to be large are cached. */
const largeMaps = new WeakSet<object>();
const LARGE_MAP_KEYS = 16;

/** `false`, `null`, `0`, `""`, `[]` and `{}` are falsy. */
export function isTruthy(value: Json): boolean {
  if (typeof value !== 'object' || value === null) return !!value;
  if (isArray(value)) return value.length > 0;
  if (largeMaps.has(value)) return true;
  const count = keys(value).length;
  if (count >= LARGE_MAP_KEYS) largeMaps.add(value);
  return count > 0;
}

/** The type of a value as a message names it: `null`, `a boolean`, `a number`, `a string`, `a list` or `a map`. */
export function typeName(value: Json): string {
  if (value === null) return 'null';
  if (typeof value === 'object') return isArray(value) ? 'a list' : 'a map';
  return `a ${typeof value}`;
}

/** A string as it is, and any other value as JSON. */
export function toText(value: Json): string {
  if (typeof value !== 'object') return `${value}`;
  checkSize(value, LIMITS.valueBytes, 'A value written as text');
  return JSON.stringify(value);
}

/** A value as a message shows it, such as `a string ("12")`. */
export function describe(value: Json): string {
  return value === null ? 'null' : `${typeName(value)} (${preview(value, 60)})`;
}

/** The error for a value of the wrong type. `who` is a function or an operator. */
export function mismatch(who: string, wanted: string, value: Json, advice = ''): QanatError {
  return new QanatError('expression', `${who} needs ${wanted}, but got ${describe(value)}. ${advice}`.trimEnd());
}

export function expectList(who: string, value: Json): Json[] {
  if (isArray(value)) return value;
  if (typeof value === 'string') throw mismatch(who, 'a list', value, 'Use split() or parse_json() to make one.');
  throw mismatch(who, 'a list', value, isMap(value) ? 'Use keys() for the keys of a map.' : '');
}

export function expectNumber(who: string, value: Json): number {
  if (typeof value === 'number') return value;
  throw mismatch(who, 'a number', value, typeof value === 'string' ? 'Use number() to make one.' : '');
}

export function expectString(who: string, value: Json, advice = 'Use str() to make one.'): string {
  if (typeof value === 'string') return value;
  throw mismatch(who, 'a string', value, advice);
}

export function expectMap(who: string, value: Json): JsonMap {
  if (isMap(value)) return value;
  throw mismatch(who, 'a map', value);
}

export function expectInteger(who: string, value: Json): number {
  if (isInteger(value)) return value as number;
  throw mismatch(who, 'a whole number', value);
}
