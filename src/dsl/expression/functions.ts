import { QanatError } from '../../common/errors.ts';
import type { Json, JsonMap } from '../../common/json.ts';
import { plural } from '../../common/text.ts';
import { chargeList, finite } from './arithmetic.ts';
import { chargeKeys, equals, sortBy } from './compare.ts';
import { checkPattern, dateAdd, dateFormat } from './date-functions.ts';
import { type Env, isFormat1 } from './env.ts';
import { groupBy, hash, unique } from './key-functions.ts';
import { checkAbsent, hasKey, includesText } from './masked.ts';
import { extreme, mod, number, range, round } from './number-functions.ts';
import { compileRegex } from './regex.ts';
import {
  convert,
  extract,
  hasEnd,
  join,
  matches,
  readJson,
  replace,
  sliceText,
  split,
  str,
  trim,
  urlEncode,
} from './text-functions.ts';
import { expectInteger, expectList, expectMap, expectString, isTruthy, mismatch } from './values.ts';
import { charge, chargeSearch, chargeText } from './work.ts';

const { isArray } = Array;
const { keys } = Object;

export interface PlainFunction {
  /** How a message shows it. */
  usage: string;
  /** The numbers of arguments that it takes. */
  arity: number[];
  /** `count` is the number of arguments that were given. */
  run: (first: Json, second: Json, third: Json | undefined, env: Env, count: number) => Json;
  /** Throws if a literal second argument is wrong, so that this is known before the run. */
  checkLiteral?: (second: string) => unknown;
}

/** The functions whose arguments are all values. Each charges for work that grows with them. */
export const FUNCTIONS: Record<string, PlainFunction> = {
  at: { usage: 'at(list, index)', arity: [2], run: at },
  chunk: { usage: 'chunk(list, n)', arity: [2], run: chunk },
  contains: { usage: 'contains(string|list|map, value)', arity: [2], run: contains },
  count: { usage: 'count(list)', arity: [1], run: (list) => expectList('count()', list).length },
  date_add: { usage: 'date_add(time, duration)', arity: [2], run: dateAdd },
  date_format: { usage: 'date_format(time, pattern)', arity: [2], run: dateFormat, checkLiteral: checkPattern },
  ends_with: { usage: 'ends_with(string, end)', arity: [2], run: (a, b) => hasEnd('ends_with()', 'endsWith', a, b) },
  extract: { usage: 'extract(string, regex)', arity: [2], run: extract, checkLiteral: compileRegex },
  flatten: { usage: 'flatten(list)', arity: [1], run: flatten },
  hash: { usage: 'hash(value)', arity: [1], run: hash },
  join: { usage: 'join(list, separator)', arity: [2], run: join },
  keys: { usage: 'keys(map)', arity: [1], run: (map) => keysOf(expectMap('keys()', map)) },
  lower: { usage: 'lower(string)', arity: [1], run: (text) => convert('lower()', text, (s) => s.toLowerCase()) },
  matches: { usage: 'matches(string, regex)', arity: [2], run: matches, checkLiteral: compileRegex },
  max: { usage: 'max(list)', arity: [1], run: (list) => extreme('max()', '>', list) },
  merge: { usage: 'merge(map, map)', arity: [2], run: merge },
  min: { usage: 'min(list)', arity: [1], run: (list) => extreme('min()', '<', list) },
  mod: { usage: 'mod(a, b)', arity: [2], run: mod },
  number: { usage: 'number(string)', arity: [1], run: number },
  parse_json: { usage: 'parse_json(string)', arity: [1], run: (text, _, __, env) => readJson(text, isFormat1(env)) },
  range: { usage: 'range([from,] to)', arity: [1, 2], run: (a, b, _, __, count) => range(a, b, count) },
  replace: { usage: 'replace(string, old, new)', arity: [3], run: (text, old, by = null) => replace(text, old, by) },
  round: {
    usage: 'round(n[, digits])',
    arity: [1, 2],
    run: (n, digits, _, __, count) => round(n, count > 1 ? digits : 0),
  },
  slice: { usage: 'slice(string|list, from[, to])', arity: [2, 3], run: slice },
  sort: { usage: 'sort(list[, x -> key])', arity: [1], run: sort },
  split: { usage: 'split(string, separator)', arity: [2], run: split },
  starts_with: {
    usage: 'starts_with(string, start)',
    arity: [2],
    run: (a, b) => hasEnd('starts_with()', 'startsWith', a, b),
  },
  str: { usage: 'str(value)', arity: [1], run: str },
  sum: { usage: 'sum(list)', arity: [1], run: sum },
  trim: { usage: 'trim(string)', arity: [1], run: trim },
  unique: { usage: 'unique(list)', arity: [1], run: unique },
  upper: { usage: 'upper(string)', arity: [1], run: (text) => convert('upper()', text, (s) => s.toUpperCase()) },
  url_encode: { usage: 'url_encode(string)', arity: [1], run: (text) => convert('url_encode()', text, urlEncode) },
  values: { usage: 'values(map)', arity: [1], run: valuesOf },
};

export type LambdaFunction = (list: Json[], apply: (element: Json) => Json) => Json;

/** The functions that are written `name(list, x -> ...)`. `apply` charges for each call. */
export const LAMBDA_FUNCTIONS: Record<string, LambdaFunction> = {
  map: (list, apply) => list.map(apply),
  filter: (list, apply) => list.filter((element) => isTruthy(apply(element))),
  all: (list, apply) => list.every((element) => isTruthy(apply(element))),
  any: (list, apply) => list.some((element) => isTruthy(apply(element))),
  find: (list, apply) => list.find((element) => isTruthy(apply(element))) ?? null,
  sort: (list, apply) => sortBy(list, list.map(apply)),
  group_by: groupBy,
};

function at(list: Json, index: Json): Json {
  const elements = expectList('at()', list);
  const element = elements.at(expectInteger("at()'s index", index));
  if (element !== undefined) return element;
  throw new QanatError(
    'expression',
    `at() cannot read index ${index} of a list of ${plural(elements.length, 'element')}.`,
  );
}

function chunk(list: Json, n: Json): Json[] {
  const elements = expectList('chunk()', list);
  const size = expectInteger("chunk()'s size", n);
  if (size < 1) throw mismatch("chunk()'s size", 'to be at least 1', n);
  const chunks: Json[] = [];
  for (let start = 0; start < elements.length; start += size) chunks.push(sliceList(elements, start, start + size));
  return chunks;
}

function contains(whole: Json, part: Json): boolean {
  if (typeof whole === 'string') {
    chargeSearch(whole);
    return includesText('contains()', whole, expectString('contains() on a string', part));
  }
  if (typeof whole !== 'object' || whole === null) throw mismatch('contains()', 'a string, a list or a map', whole);
  if (!isArray(whole)) {
    const key = expectString('contains() on a map', part);
    chargeText(key);
    return hasKey('contains()', whole, key);
  }
  const isSmall = typeof part === 'string' ? part.length <= 256 : typeof part !== 'object';
  const index = isSmall ? whole.indexOf(part) : whole.findIndex((element) => equals(element, part));
  if (index < 0 && isSmall) checkAbsent('contains()', whole, part);
  const seen = index < 0 ? whole.length : index;
  charge(isSmall ? seen >> 2 : seen);
  return index >= 0;
}

/** One level. An element that is not a list stays as it is. */
function flatten(list: Json): Json[] {
  const elements = expectList('flatten()', list);
  charge(elements.length);
  chargeList(elements.reduce((length: number, element) => length + (isArray(element) ? element.length : 1), 0));
  const flat: Json[] = [];
  for (const element of elements) {
    if (isArray(element)) for (const inner of element) flat.push(inner);
    else flat.push(element);
  }
  return flat;
}

function keysOf(map: JsonMap): string[] {
  const names = keys(map);
  chargeKeys(names.length);
  return names;
}

function valuesOf(value: Json): Json[] {
  const map = expectMap('values()', value);
  return keysOf(map).map((name) => map[name] as Json);
}

function merge(first: Json, second: Json): JsonMap {
  const [a, b] = [expectMap('merge()', first), expectMap('merge()', second)];
  chargeKeys(2 * (keys(a).length + keys(b).length));
  return { ...a, ...b };
}

function slice(whole: Json, from: Json, to: Json | undefined): Json {
  const start = expectInteger("slice()'s start", from);
  const end = to === undefined ? undefined : expectInteger("slice()'s end", to);
  if (typeof whole === 'string') return sliceText(whole, start, end);
  if (isArray(whole)) return sliceList(whole, start, end);
  throw mismatch('slice()', 'a string or a list', whole);
}

function sliceList(list: Json[], start: number, end: number | undefined): Json[] {
  const part = list.slice(start, end);
  chargeList(part.length);
  return part;
}

function sort(list: Json): Json[] {
  const elements = expectList('sort()', list);
  return sortBy(elements, elements);
}

function sum(list: Json): number {
  const elements = expectList('sum()', list);
  charge(elements.length);
  let total = 0;
  for (const element of elements) {
    if (typeof element !== 'number') throw mismatch('sum()', 'numbers', element);
    total += element;
  }
  return finite(total);
}
