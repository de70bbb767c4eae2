/**
 * Cutting, searching and comparing text that holds masked secrets. Each gives what the whole text would give, or fails
 * if that depends on a secret. Nothing here is charged for, so the meter is the same as without masks.
 */
import type { Json, JsonMap } from '../../common/json.ts';
import { hasMask, type Mask, MIN_SECRET_LENGTH, maskText, notWhole, splitAtMasks } from '../../common/masks.ts';

const CACHED_ENTRIES = 16;
/** For each alphabet of a mask, the characters that its secret can have. */
const ALPHABETS: Record<string, RegExp> = { d: /[\w.-]/, w: /\w/, l: /[^\r\n]/, m: /./s };

function dependsOn(who: string, { name }: Mask): Error {
  return notWhole(
    `${who} cannot be computed, because its text holds the value of the secret ${name}, which expressions cannot see. ` +
      'Do this in a command, which gets the whole text, or give the secret a value that is not in your data.',
  );
}

/** Fails if two values that are not the same text would be equal with their secrets in place. */
export function checkUnequal(who: string, a: Json, b: Json): void {
  if (typeof a === 'number' && typeof b === 'string') [a, b] = [b, a];
  if (typeof a !== 'string' || (typeof b !== 'string' && typeof b !== 'number')) return;
  // A number that is a secret is not decoded.
  const [first, second] = typeof b === 'number' ? [a.trim(), String(b)] : [a, b];
  if (Math.min(first.length, second.length) < MIN_SECRET_LENGTH || !(hasMask(first) || hasMask(second))) return;
  const [x, y] = [splitAtMasks(first), splitAtMasks(second)];
  const [mask] = [...x.masks, ...y.masks];
  if (mask === undefined || (typeof b === 'number' && mask.alphabet !== 'd')) return;
  if (x.masks.map(maskText).join() === y.masks.map(maskText).join()) return;
  const agree = (test: 'startsWith' | 'endsWith', at: number) => {
    const [p = '', q = ''] = [x.pieces.at(at), y.pieces.at(at)];
    return (y.masks.length > 0 && p[test](q)) || (x.masks.length > 0 && q[test](p));
  };
  if (agree('startsWith', 0) && agree('endsWith', -1)) throw dependsOn(who, mask);
}

const maskedEntries = new WeakMap<object, string[]>();

/** Fails if `wanted`, which was not found among the elements of a list or the keys of a map, may be one of them. */
export function checkAbsent(who: string, among: Json[] | JsonMap, wanted: Json): void {
  const all = () => (Array.isArray(among) ? among : Object.keys(among));
  let candidates: Json[] | undefined = typeof wanted === 'string' && hasMask(wanted) ? all() : maskedEntries.get(among);
  if (candidates === undefined) {
    const entries = all();
    candidates = entries.filter((entry) => typeof entry === 'string' && hasMask(entry));
    if (entries.length > CACHED_ENTRIES) maskedEntries.set(among, candidates as string[]);
  }
  for (const candidate of candidates) checkUnequal(who, candidate, wanted);
}

export function hasKey(who: string, map: JsonMap, key: string): boolean {
  if (Object.hasOwn(map, key)) return true;
  checkAbsent(who, map, key);
  return false;
}

/** Fails if the place of a text in an order depends on a secret. */
export function checkUnmasked(who: string, text: string): void {
  const mask = hasMask(text) ? splitAtMasks(text).masks[0] : undefined;
  if (mask) throw dependsOn(who, mask);
}

/** Fails if `part` could occur in a secret, or across its edge. */
function checkApart(who: string, masks: Mask[], part: string): void {
  const mask = masks.find(({ alphabet }) => part === '' || ALPHABETS[alphabet]?.test(part));
  if (mask) throw dependsOn(who, mask);
}

export function includesText(who: string, whole: string, part: string): boolean {
  if (hasMask(part)) {
    if (!whole.includes(part)) checkUnmasked(who, part);
    return whole.includes(part);
  }
  if (!hasMask(whole)) return whole.includes(part);
  const { masks, pieces } = splitAtMasks(whole);
  if (pieces.some((piece) => piece.includes(part))) return true;
  checkApart(who, masks, part);
  return false;
}

/** Whether a text starts or ends with `part`. Fails if the text before the nearest secret is too short to tell. */
export function hasAtEnd(who: string, test: 'startsWith' | 'endsWith', text: string, part: string): boolean {
  checkUnmasked(who, part);
  const { masks, pieces } = splitAtMasks(text);
  const side = test === 'startsWith' ? 0 : -1;
  const [mask, piece = ''] = [masks.at(side), pieces.at(side)];
  if (mask && piece.length < part.length && part[test](piece)) throw dependsOn(who, mask);
  return piece[test](part);
}

export function splitMasked(who: string, text: string, separator: string): string[] {
  checkUnmasked(who, separator);
  const { masks, pieces } = splitAtMasks(text);
  checkApart(who, masks, separator);
  const parts = [''];
  for (const [index, piece] of pieces.entries()) {
    const [first, ...rest] = piece.split(separator);
    const before = masks[index - 1];
    parts.push(`${parts.pop()}${before ? maskText(before) : ''}${first}`);
    for (const part of rest) parts.push(part);
  }
  return parts;
}

/** Fails if a secret lies between a position and the end from which it is counted. Its length is not known. */
export function checkPosition(text: string, position: number): void {
  const { masks, pieces } = splitAtMasks(text);
  const side = position < 0 ? -1 : 0;
  const mask = masks.at(side);
  if (mask && Math.abs(position) > [...(pieces.at(side) as string)].length) throw dependsOn('slice()', mask);
}
