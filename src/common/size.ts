import { QanatError } from './errors.ts';
import type { Json, JsonMap } from './json.ts';
import { formatBytes, LIMITS } from './limits.ts';

// Reading a global is slow in the workflow sandbox, so hot paths read these instead.
const { isArray } = Array;
const { keys } = Object;
const { ceil } = Math;

const SAMPLES = 128;

/** Below this many nodes, measuring a value again is cheaper than caching its size. */
const MIN_NODES_TO_CACHE = 64;
const measured = new WeakMap<object, { bytes: number; height: number }>();

// Further results of `measure`, kept here so that it allocates nothing.
let visited = 0;
let deepest = 0;

/**
 * About how many bytes a value takes as JSON in UTF-8. A part that occurs twice counts twice but is walked once, so a
 * value must not be changed after it was measured.
 *
 * Workflows decide by this number, so any change to it breaks the replay of open runs.
 *
 * @throws `limit` if lists and maps are nested deeper than the limit.
 */
export function sizeOf(value: Json): number {
  return measure(value, 0);
}

/** Gives the size of a value, or refuses it as `limit`. `what` opens the message, as in "The result". */
export function checkSize(value: Json, maxBytes: number, what: string): number {
  const bytes = sizeOf(value);
  if (bytes > maxBytes) throw tooLarge(what, maxBytes);
  return bytes;
}

export function tooLarge(what: string, maxBytes: number): QanatError {
  const advice =
    maxBytes === LIMITS.inlineValueBytes
      ? 'The workers have no storage in common: set `storage` in qanat.yaml to a shared folder or to S3.'
      : 'Keep the data in a file and pass its path.';
  return new QanatError(
    'limit',
    `${what} is larger than the limit of ${formatBytes(maxBytes)} for one value. ${advice}`,
  );
}

export function tooDeep(): QanatError {
  return new QanatError('limit', `A value has lists and maps nested deeper than the limit of ${LIMITS.valueDepth}.`);
}

function measure(value: Json, depth: number): number {
  if (typeof value === 'string') return measureText(value) + 2;
  if (typeof value === 'number') return digitsOf(value);
  if (typeof value !== 'object' || value === null) return value === false ? 5 : 4;

  const known = measured.get(value);
  const reach = depth + (known?.height ?? 1);
  if (reach > LIMITS.valueDepth) throw tooDeep();
  const deepestOutside = deepest;
  deepest = reach;
  const bytes = known?.bytes ?? measureContents(value, depth);
  if (deepestOutside > deepest) deepest = deepestOutside;
  return bytes;
}

function measureContents(value: Json[] | JsonMap, depth: number): number {
  const visitedBefore = visited;
  let bytes = 1;
  if (isArray(value)) {
    for (let index = 0; index < value.length; index++) bytes += measure(value[index] as Json, depth + 1) + 1;
    visited += value.length;
  } else {
    const names = keys(value);
    for (const name of names) bytes += measureText(name) + 4 + measure(value[name] as Json, depth + 1);
    visited += names.length;
  }
  if (bytes === 1) bytes = 2;
  if (visited - visitedBefore >= MIN_NODES_TO_CACHE) {
    measured.set(value, { bytes, height: deepest - depth });
    visited = visitedBefore;
  }
  if (depth === 0) visited = 0;
  return bytes;
}

/** A WeakMap cannot cache a string, so a long one is sampled. That takes the same time at any length. */
function measureText(text: string): number {
  const { length } = text;
  let bytes = 0;
  if (length <= SAMPLES) {
    for (let index = 0; index < length; index++) bytes += bytesOfUnit(text.charCodeAt(index));
    return bytes;
  }
  // The samples are spaced by the golden ratio, so that no repeating pattern in the text can line up with them.
  for (let sample = 0; sample < SAMPLES; sample++) {
    bytes += bytesOfUnit(text.charCodeAt(((((sample * 40503) & 0xffff) / 0x10000) * length) | 0));
  }
  return ceil((bytes / SAMPLES) * length);
}

function bytesOfUnit(unit: number): number {
  if (unit < 0x20) return unit === 0x09 || unit === 0x0a || unit === 0x0d ? 2 : 6;
  if (unit < 0x80) return unit === 0x22 || unit === 0x5c ? 2 : 1;
  return unit < 0x800 || (unit >= 0xd800 && unit <= 0xdfff) ? 2 : 3;
}

function digitsOf(value: number): number {
  if (value !== (value | 0) || value < 0) return `${value}`.length;
  let digits = 1;
  for (let bound = 10; value >= bound; bound *= 10) digits++;
  return digits;
}
