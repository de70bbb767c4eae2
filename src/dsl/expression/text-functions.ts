import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { hasMask } from '../../common/masks.ts';
import { parseJson } from '../../common/parse-json.ts';
import { checkSize } from '../../common/size.ts';
import { preview } from '../../common/text.ts';
import { checkStringLength } from './arithmetic.ts';
import { checkPosition, checkUnmasked, hasAtEnd, splitMasked } from './masked.ts';
import { compileRegex } from './regex.ts';
import { expectList, expectString, mismatch, toText } from './values.ts';
import { charge, chargeOnce, chargeSearch, workLeft } from './work.ts';

const SURROGATE = /[\ud800-\udfff]/;
const WORK_PER_PIECE = 4;
const WORK_PER_REGEX = 2000;
const WORK_PER_INSTRUCTION = 100;

export function str(value: Json): string {
  if (typeof value === 'string') return value;
  charge(4 + (checkSize(value, LIMITS.valueBytes, 'The value given to str()') >> 1));
  return toText(value);
}

export function readJson(value: Json, roundsDecimals = false): Json {
  const text = expectString('parse_json()', value);
  charge(8 + (text.length >> 1));
  try {
    return parseJson(text, roundsDecimals);
  } catch (error) {
    if (!(error instanceof QanatError) || error.kind !== 'invalid') throw error;
    checkUnmasked('parse_json()', text);
    throw new QanatError('expression', `parse_json() needs JSON, but got ${preview(text, 60)}. ${error.message}.`);
  }
}

export function join(list: Json, separator: Json): string {
  const elements = expectList('join()', list);
  const between = expectString("join()'s separator", separator);
  charge(2 * elements.length);
  let length = between.length * (elements.length - 1);
  for (const element of elements) {
    if (typeof element !== 'string') throw mismatch('join()', 'strings', element, 'Use map(list, x -> str(x)) first.');
    length += element.length;
  }
  checkStringLength(length);
  if (length > 0) charge(length >> 3);
  return elements.join(between);
}

/** An empty separator gives the characters. */
export function split(value: Json, separator: Json): string[] {
  return splitText('split()', expectString('split()', value), expectString("split()'s separator", separator));
}

function splitText(who: string, text: string, between: string): string[] {
  if (hasMask(text) || hasMask(between)) {
    chargeSearch(text);
    const parts = splitMasked(who, text, between);
    charge(parts.length * WORK_PER_PIECE);
    return parts;
  }
  if (between === '') return characters(text);
  chargeSearch(text);
  // Stops at one piece more than can be charged for, before they fill the memory.
  const pieces = text.split(between, workLeft() / WORK_PER_PIECE + 1);
  charge(pieces.length * WORK_PER_PIECE);
  return pieces;
}

export function trim(value: Json): string {
  const text = expectString('trim()', value);
  chargeSearch(text);
  return text.trim();
}

export function replace(value: Json, old: Json, replacement: Json): string {
  const [text, from, to] = [value, old, replacement].map((each) => expectString('replace()', each));
  if (!from) throw mismatch('replace()', 'some text to replace', old);
  return join(splitText('replace()', text as string, from), to as string);
}

export function hasEnd(who: string, test: 'startsWith' | 'endsWith', value: Json, end: Json): boolean {
  const [text, part] = [expectString(who, value), expectString(who, end)];
  chargeSearch(text);
  chargeSearch(part);
  return hasAtEnd(who, test, text, part);
}

/** For a function whose result depends on every character. */
export function convert(who: string, value: Json, change: (text: string) => string): string {
  const text = expectString(who, value);
  charge(2 + (text.length >> 2));
  checkUnmasked(who, text);
  const result = change(text);
  checkStringLength(result.length);
  return result;
}

/** Leaves only letters, digits and `-._~`, so the result is safe in any part of a URL. */
export function urlEncode(text: string): string {
  if (/\p{Surrogate}/u.test(text)) throw mismatch('url_encode()', 'whole characters', text);
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function matches(value: Json, pattern: Json): boolean {
  const [regex, text] = prepareSearch('matches()', value, pattern);
  return regex.test(text);
}

/** Without a group, it gives the whole match. */
export function extract(value: Json, pattern: Json): Json {
  const [regex, text] = prepareSearch('extract()', value, pattern);
  return regex.exec(text)?.[Math.min(1, regex.groupCount())] ?? null;
}

/** At worst, a search runs each instruction of the regex on each character. */
function prepareSearch(who: string, value: Json, pattern: Json) {
  const [text, source] = [expectString(who, value), expectString(`${who}'s regex`, pattern)];
  checkUnmasked(who, text);
  checkUnmasked(who, source);
  const regex = compileRegex(source);
  chargeOnce(source, WORK_PER_REGEX + WORK_PER_INSTRUCTION * regex.programSize());
  charge(16 + Math.floor((text.length * regex.programSize()) / 4));
  return [regex, text] as const;
}

/** Counts in code points, so that no character is cut in half. */
export function sliceText(text: string, from: number, to: number | undefined): string {
  charge(text.length >> 7);
  if (hasMask(text)) for (const position of [from, to ?? 0]) checkPosition(text, position);
  return SURROGATE.test(text) ? text.slice(unitAt(text, from), unitAt(text, to ?? text.length)) : text.slice(from, to);
}

/** The UTF-16 offset of a code point. A negative `position` counts from the end. */
function unitAt(text: string, position: number): number {
  const isPairAt = (offset: number) => (text.codePointAt(offset) ?? 0) > 0xffff;
  let offset = position < 0 ? text.length : 0;
  let moved = 0;
  for (; moved < position && offset < text.length; moved++) offset += isPairAt(offset) ? 2 : 1;
  for (; moved < -position && offset > 0; moved++) offset -= isPairAt(offset - 2) ? 2 : 1;
  charge(moved >> 2);
  return offset;
}

function characters(text: string): string[] {
  charge(text.length * WORK_PER_PIECE);
  return [...text];
}
