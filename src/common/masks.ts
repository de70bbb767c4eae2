/**
 * What stands in a value for text that a history cannot hold. Both kinds travel through expressions as text.
 *
 * - A *mask* stands for a secret. The worker puts the secret back for the operator's steps.
 * - An *unreadable* value stands for output that could not be decoded. Using it is an error.
 */
import { QanatError } from './errors.ts';
import { findText, type Json, mapText } from './json.ts';

/** All that people are shown of a secret. */
export const STARS = '***';
/** Masking anything shorter would hide nothing. */
export const MIN_SECRET_LENGTH = 4;

export interface Mask {
  /** Of the variable. */
  name: string;
  /** What the secret is made of: a number or a word of JSON (`d`), letters, digits and `_` (`w`), one line (`l`), or many (`m`). */
  alphabet: string;
  /** How the secret was escaped, as an index that the worker knows. */
  spelling: string;
  /** Shows that the worker made this mask, for this chain of runs. Models never see it. */
  tag?: string;
  /** If JSON would escape the secret: one backslash, which each encoding doubles and each decoding halves. */
  backslashes: string;
}

export const MASK_PATTERN = /⟦\*\*\*([\w.-]+)~([dwlm])(\d)(?:~([\da-f]{8}))?(\\*)⟧/g;

export const maskText = ({ name, alphabet, spelling, tag, backslashes }: Mask): string =>
  `⟦${STARS}${name}~${alphabet}${spelling}${tag ? `~${tag}` : ''}${backslashes}⟧`;

export const hasMask = (text: string): boolean => text.includes('⟦***');

export function replaceMasks(text: string, replace: (mask: Mask) => string): string {
  if (!hasMask(text)) return text;
  return text.replace(MASK_PATTERN, (_, name, alphabet, spelling, tag, backslashes) =>
    replace({ name, alphabet, spelling, tag, backslashes }),
  );
}

/** The masks of a text, and the pieces before, between and after them. */
export function splitAtMasks(text: string): { masks: Mask[]; pieces: string[] } {
  const masks: Mask[] = [];
  const pieces: string[] = [];
  let end = 0;
  for (const match of hasMask(text) ? text.matchAll(MASK_PATTERN) : []) {
    const [whole, name = '', alphabet = '', spelling = '', tag, backslashes = ''] = match;
    masks.push({ name, alphabet, spelling, tag, backslashes });
    pieces.push(text.slice(end, match.index));
    end = match.index + whole.length;
  }
  return { masks, pieces: [...pieces, text.slice(end)] };
}

export const withoutTags = (text: string): string =>
  replaceMasks(text, (mask) => maskText({ ...mask, tag: undefined }));

/** Noncharacters, which Unicode reserves for a program's own use. */
const [OPEN, CLOSE] = ['\ufdd0', '\ufdd1'];
const UNREADABLE = /\ufdd0([^\ufdd0\ufdd1]{1,500})\ufdd1/g;

export const unreadable = (why: string): string => OPEN + why + CLOSE;

/** Quick, since every read of a name asks. */
export const isUnreadable = (value: Json): boolean =>
  typeof value === 'string' && value.length <= 502 && value.startsWith(OPEN);

export const isWhole = (text: string): boolean => !hasMask(text) && !text.includes(OPEN);

/** The error for a use of such a value. Another attempt would repeat commands and end in the same way. */
export const notWhole = (message: string): QanatError => new QanatError('expression', message, { reason: 'not_whole' });

export function checkReadable(value: Json): void {
  const why = findText(value, (text) => (text.includes(OPEN) ? text.match(UNREADABLE)?.[0] : undefined));
  if (why !== undefined) throw notWhole(why.slice(1, -1));
}

/** Puts its reason in the place of each unreadable value. */
export const explainUnreadable = (text: string): string => text.replace(UNREADABLE, '($1)');

/** A value as people are shown it. */
export function shown<T>(value: T): T {
  return mapText(value, (text) => (isWhole(text) ? text : explainUnreadable(replaceMasks(text, () => STARS))));
}

/** The names of the secrets that are masked in a value. */
export function maskedNames(value: Json): string[] {
  const names = new Set<string>();
  findText(value, (text) => {
    if (hasMask(text)) for (const { name } of splitAtMasks(text).masks) names.add(name);
  });
  return [...names];
}
