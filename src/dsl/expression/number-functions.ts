import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { losesDigits } from '../../common/parse-json.ts';
import { chargeList, finite } from './arithmetic.ts';
import { COMPARISONS } from './compare.ts';
import { checkUnmasked } from './masked.ts';
import { expectInteger, expectList, expectNumber, expectString, mismatch } from './values.ts';
import { charge } from './work.ts';

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/;
/** A double has no digit further than this from its point. */
const MAX_DIGITS = 400;

export function range(first: Json, second: Json, count: number): number[] {
  const from = count > 1 ? expectInteger("range()'s start", first) : 0;
  const length = Math.max(0, expectInteger("range()'s end", count > 1 ? second : first) - from);
  chargeList(length);
  charge(length);
  return Array.from({ length }, (_, index) => from + index);
}

/** `min` or `max`. Of equal elements, it gives the first. */
export function extreme(who: string, operator: '<' | '>', list: Json): Json {
  const elements = expectList(who, list);
  if (elements.length === 0) throw mismatch(who, 'at least one element', list);
  charge(elements.length);
  const type = typeof elements[0] === 'string' ? 'string' : 'number';
  return elements.reduce((best, element) => {
    if (typeof element !== type) throw mismatch(who, 'all numbers or all strings', element);
    return COMPARISONS[operator](element, best) ? element : best;
  }, elements[0] as Json);
}

/** Rounds the number as it is written, with a half away from zero: 1.005 gives 1.01, although its double is less. */
export function round(value: Json, digits: Json): number {
  const number = expectNumber('round()', value);
  const places = Math.max(-MAX_DIGITS, Math.min(MAX_DIGITS, expectInteger("round()'s digits", digits)));
  charge(32);
  const shifted = shift(Math.abs(number), places);
  if (shifted > Number.MAX_SAFE_INTEGER) return number;
  return finite(Math.sign(number) * shift(Math.round(shifted), -places));
}

function shift(number: number, places: number): number {
  const [mantissa, exponent] = number.toExponential().split('e');
  return Number(`${mantissa}e${Number(exponent) + places}`);
}

/** The result has the sign of the divisor, so `mod(-1, 7)` is 6. */
export function mod(first: Json, second: Json): number {
  const [a, b] = [expectNumber('mod()', first), expectNumber('mod()', second)];
  if (b === 0) throw new QanatError('expression', `Division by zero: mod(${a}, 0).`);
  const rest = a % b;
  return finite(rest !== 0 && rest < 0 !== b < 0 ? rest + b : rest);
}

export function number(value: Json): number {
  if (typeof value === 'number') return value;
  const text = expectString('number()', value, '').trim();
  charge(8 + (text.length >> 2));
  checkUnmasked('number()', text);
  if (!DECIMAL.test(text)) {
    const advice = /^[+-]?\d[\d.,'\s]*$/.test(text) ? 'Write a decimal point and no other marks, with replace().' : '';
    throw mismatch('number()', 'a number such as 12 or -3.5', value, advice);
  }
  if (losesDigits(text.replace(/^\+/, ''))) throw mismatch('number()', 'fewer digits', value, 'Keep it as text.');
  return finite(Number(text));
}
