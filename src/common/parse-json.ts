import { messageOf, QanatError } from './errors.ts';
import type { Json } from './json.ts';
import { LIMITS } from './limits.ts';
import { tooDeep } from './size.ts';

const { isArray } = Array;
const { isFinite: isFiniteNumber, isSafeInteger } = Number;

/** Sixteen digits or more that are not part of a fraction or an exponent, and are not in the place of a key. */
const LONG_INTEGER = /(?<![\w.+-])-?[1-9]\d{15}\d*(?![\d.eE]|\s*:)/g;
const BACKSLASH = 0x5c;

/**
 * Reads JSON without losing a digit: an integer too long for a double becomes the string of its digits.
 *
 * @throws `invalid` for text that is not JSON or holds a number that is not finite, `limit` for too deep a value.
 */
export function parseJson(text: string): Json {
  const json = text.startsWith('\ufeff') ? text.slice(1) : text;
  let value: Json;
  try {
    value = JSON.parse(json);
  } catch (cause) {
    throw new QanatError('invalid', messageOf(cause), {}, { cause });
  }
  // Most documents have no such integer, and are read once.
  return someNumber(value, mayHaveLostDigits, 0) ? parseExactly(json) : value;
}

/** Puts quotes around each integer of a JSON text that a double cannot hold. Strings are left as they are. */
export function quoteLongIntegers(text: string): string {
  let quote = text.indexOf('"');
  let inString = false;
  return text.replace(LONG_INTEGER, (digits: string, offset: number) => {
    for (; quote !== -1 && quote < offset; quote = text.indexOf('"', quote + 1)) {
      if (!isEscaped(text, quote)) inString = !inString;
    }
    return inString || isSafeInteger(+digits) ? digits : `"${digits}"`;
  });
}

function isEscaped(text: string, offset: number): boolean {
  let start = offset;
  while (text.charCodeAt(start - 1) === BACKSLASH) start--;
  return (offset - start) % 2 === 1;
}

function parseExactly(json: string): Json {
  const value: Json = JSON.parse(quoteLongIntegers(json));
  if (someNumber(value, (number) => !isFiniteNumber(number), 0)) {
    throw new QanatError('invalid', 'A number in the JSON is too large to be finite');
  }
  return value;
}

function mayHaveLostDigits(number: number): boolean {
  return number >= 2 ** 53 || number <= -(2 ** 53);
}

function someNumber(value: Json, test: (number: number) => boolean, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return typeof value === 'number' && test(value);
  if (depth >= LIMITS.valueDepth) throw tooDeep();
  if (isArray(value)) return value.some((element) => someNumber(element, test, depth + 1));
  for (const key in value) if (someNumber(value[key] as Json, test, depth + 1)) return true;
  return false;
}
