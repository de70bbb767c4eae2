import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { tooDeep } from '../../common/size.ts';
import { checkUnequal, checkUnmasked, hasKey } from './masked.ts';
import type { ComparisonOperator } from './syntax.ts';
import { describe, mismatch } from './values.ts';
import { charge, chargeText } from './work.ts';

const { isArray } = Array;
const { keys } = Object;
const { fromCharCode } = String;

const HIGH_UNITS = /[\ud800-\uffff]/g;

export const COMPARISONS: Record<ComparisonOperator, (a: Json, b: Json) => boolean> = {
  '==': (a, b) => equals(a, b),
  '!=': (a, b) => !equals(a, b),
  '<': (a, b) => order('<', a, b) < 0,
  '>': (a, b) => order('>', a, b) > 0,
  '<=': (a, b) => order('<=', a, b) <= 0,
  '>=': (a, b) => order('>=', a, b) >= 0,
};

/** Deep equality, charged for as it goes. The order of a map's keys does not count. */
export function equals(a: Json, b: Json, depth = 0): boolean {
  if (typeof a === 'string' && typeof b === 'string' && a.length === b.length) chargeText(a);
  if (a === b) return true;
  if (typeof a === 'string' || typeof b === 'string') checkUnequal('A comparison', a, b);
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (depth >= LIMITS.valueDepth) throw tooDeep();
  if (isArray(a) || isArray(b)) {
    if (!isArray(a) || !isArray(b) || a.length !== b.length) return false;
    charge(1 + a.length);
    return a.every((element, index) => equals(element, b[index] as Json, depth + 1));
  }
  const names = keys(a);
  const count = keys(b).length;
  chargeKeys(names.length + count);
  if (names.length !== count) return false;
  return names.every((name) => hasKey('A comparison', b, name) && equals(a[name] as Json, b[name] as Json, depth + 1));
}

/** Charges for listing or copying the keys of a map. A large one is a hash table, and costs far more for each key. */
export function chargeKeys(count: number): void {
  charge(2 + count * (count > 128 ? 16 : 2));
}

/** A stable sort of `list` by `by`, which holds a number or a string for each element. */
export function sortBy(list: Json[], by: Json[]): Json[] {
  const type = typeof by[0] === 'string' ? 'string' : 'number';
  const rounds = Math.ceil(Math.log2(list.length + 1));
  charge(8 + list.length * (rounds + 2) * 0.75);
  const ranks = by.map((key) => {
    if (typeof key !== type) {
      throw mismatch('sort()', 'all numbers or all strings', key, 'Choose what to sort by with sort(list, x -> key).');
    }
    if (typeof key !== 'string') return key as number;
    charge((key.length >> 8) * rounds);
    return byCodePoint(key);
  });
  const compare = (a: number, b: number) => sign(ranks[a] as number | string, ranks[b] as number | string);
  return list
    .map((_, index) => index)
    .sort(compare)
    .map((index) => list[index] as Json);
}

function order(operator: string, a: Json, b: Json): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  if (typeof a === 'string' && typeof b === 'string') return sign(byCodePoint(a), byCodePoint(b));
  throw new QanatError(
    'expression',
    `'${operator}' needs two numbers or two strings, but got ${describe(a)} and ${describe(b)}.`,
  );
}

function sign<T>(a: T, b: T): number {
  return a < b ? -1 : a === b ? 0 : 1;
}

/** A sort key whose UTF-16 order is the code point order of the text: surrogates move above all other units. */
function byCodePoint(text: string): string {
  charge(2 + (text.length >> 4));
  checkUnmasked('An order', text);
  return text.replace(HIGH_UNITS, (unit) => {
    charge(4);
    const code = unit.charCodeAt(0);
    return fromCharCode(code < 0xe000 ? code + 0x2000 : code - 0x800);
  });
}
