import { messageOf, QanatError } from './errors.ts';
import type { Json } from './json.ts';
import { LIMITS } from './limits.ts';
import { tooDeep } from './size.ts';

const { isArray } = Array;
const { isFinite: isFiniteNumber, isSafeInteger } = Number;

/** A number with sixteen digits or more, or a very small one, that is not in the place of a key. */
const LONG_NUMBER =
  /(?<![\w.+-])-?(?=[\d.]{16}|[\d.]+[eE]-\d{3})(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\d.eE]|\s*:)/g;
const BACKSLASH = 0x5c;
/** No program needs more digits to write a double. */
const DOUBLE_DIGITS = 17;

/**
 * Reads JSON without losing a digit: a number too long for a double becomes the string of its digits.
 *
 * @param roundsDecimals as the runs of format 1 do. They keep only the digits of integers.
 * @throws `invalid` for text that is not JSON or holds a number that is not finite, `limit` for too deep a value.
 */
export function parseJson(text: string, roundsDecimals = false): Json {
  const json = text.startsWith('\ufeff') ? text.slice(1) : text;
  let value: Json;
  try {
    value = JSON.parse(json);
  } catch (cause) {
    throw new QanatError('invalid', messageOf(cause), {}, { cause });
  }
  const exact = quoteLongNumbers(json, roundsDecimals);
  // Most documents have no such number, and are read once.
  if (exact.length !== json.length) value = JSON.parse(exact);
  checkNumbersAndDepth(value, 0);
  return value;
}

/** Whether a double loses digits of a decimal number that is written this way. */
export function losesDigits(written: string): boolean {
  const value = Number(written);
  if (/^-?\d+$/.test(written)) return !isSafeInteger(value);
  if (!isFiniteNumber(value) || String(value) === written) return false;
  const digits = significantDigits(written);
  if (digits === significantDigits(String(value))) return false;
  return digits.length > DOUBLE_DIGITS || digits !== significantDigits(value.toPrecision(digits.length));
}

function significantDigits(written: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(written.replace(/[eE].*|\./g, ''))?.[0] ?? '';
}

/** Puts quotes around each number of a JSON text that a double cannot hold. Strings are left as they are. */
export function quoteLongNumbers(text: string, roundsDecimals = false): string {
  let quote = text.indexOf('"');
  let inString = false;
  return text.replace(LONG_NUMBER, (digits: string, offset: number) => {
    for (; quote !== -1 && quote < offset; quote = text.indexOf('"', quote + 1)) {
      if (!isEscaped(text, quote)) inString = !inString;
    }
    if (inString || (roundsDecimals && /[.eE]/.test(digits))) return digits;
    return losesDigits(digits) ? `"${digits}"` : digits;
  });
}

function isEscaped(text: string, offset: number): boolean {
  let start = offset;
  while (text.charCodeAt(start - 1) === BACKSLASH) start--;
  return (offset - start) % 2 === 1;
}

function checkNumbersAndDepth(value: Json, depth: number): void {
  if (typeof value === 'number' && !isFiniteNumber(value))
    throw new QanatError('invalid', 'A number in the JSON is too large to be finite');
  if (typeof value !== 'object' || value === null) return;
  if (depth >= LIMITS.valueDepth) throw tooDeep();
  if (isArray(value)) for (const element of value) checkNumbersAndDepth(element, depth + 1);
  else for (const key in value) checkNumbersAndDepth(value[key] as Json, depth + 1);
}
