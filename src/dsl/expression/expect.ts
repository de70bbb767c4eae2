import { QanatError } from '../../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../../common/json.ts';
import { describe } from './values.ts';

const { isArray } = Array;
const { isInteger } = Number;

/** The error for a value of the wrong type. `who` is a function or an operator. */
export function mismatch(who: string, wanted: string, value: Json, advice = ''): QanatError {
  return new QanatError('expression', `${who} needs ${wanted}, but got ${describe(value)}. ${advice}`.trimEnd());
}

export function expectList(who: string, value: Json): Json[] {
  if (isArray(value)) return value;
  if (typeof value === 'string') throw mismatch(who, 'a list', value, 'Use split() or parse_json() to make one.');
  throw mismatch(who, 'a list', value, isMap(value) ? 'Use keys() for the keys of a map.' : '');
}

export function expectString(who: string, value: Json): string {
  if (typeof value === 'string') return value;
  throw mismatch(who, 'a string', value, 'Use str() to make one.');
}

export function expectMap(who: string, value: Json): JsonMap {
  if (isMap(value)) return value;
  throw mismatch(who, 'a map', value);
}

export function expectInteger(who: string, value: Json): number {
  if (isInteger(value)) return value as number;
  throw mismatch(who, 'a whole number', value);
}
