/** Helpers for the text of messages. */
import { distance } from 'fastest-levenshtein';
import type { Json } from './json.ts';

const MAX_NAME_LENGTH = 200;
const MAX_SUGGESTIONS = 3;

/** At most `max` characters of a text, the last of them `…` if any were left out. No character is cut in half. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  return `${text.slice(0, Math.max(0, max - 1)).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** The start of a value as JSON, for a message. It stops writing at `max` characters, however large the value is. */
export function preview(value: Json, max: number): string {
  let text = '';
  const write = (part: Json): void => {
    if (typeof part !== 'object' || part === null) {
      text += JSON.stringify(typeof part === 'string' ? part.slice(0, max) : part);
    } else if (Array.isArray(part)) {
      text += '[';
      for (let index = 0; index < part.length && text.length <= max; index++) {
        if (index > 0) text += ',';
        write(part[index] as Json);
      }
      text += ']';
    } else {
      text += '{';
      let separator = '';
      for (const key in part) {
        if (text.length > max) break;
        text += `${separator}${JSON.stringify(key.slice(0, max))}:`;
        write(part[key] as Json);
        separator = ',';
      }
      text += '}';
    }
  };
  write(value);
  return clip(text, max);
}

/** A count with its noun, such as `1 test` or `1,200 tests`. */
export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** A word as it must be typed in a command that Qanat suggests. */
export const shellWord = (word: string): string =>
  /^[\p{L}\p{N}_./:@=+-]+$/u.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** The names that `name` is most likely a misspelling of: at most three, all equally near, and none if none is near. */
export function nearest(name: string, names: Iterable<string>): string[] {
  if (name.length > MAX_NAME_LENGTH) return [];
  const typed = name.toLowerCase();
  let least = Math.max(1, Math.floor((typed.length + 1) / 3));
  let found: string[] = [];
  for (const candidate of names) {
    if (candidate === name || Math.abs(candidate.length - name.length) > least) continue;
    const edits = editsBetween(typed, candidate.toLowerCase());
    if (edits > least || edits >= Math.max(name.length, candidate.length)) continue;
    if (edits < least) found = [];
    least = edits;
    if (found.length < MAX_SUGGESTIONS && !found.includes(candidate)) found.push(candidate);
  }
  return found;
}

/** A sentence to append to a message, with a space before it, or `''` when no name is near. */
export function didYouMean(name: string, names: Iterable<string>): string {
  const found = nearest(name, names).map((candidate) => `'${candidate}'`);
  return found.length > 0 ? ` Did you mean ${found.join(' or ')}?` : '';
}

/** Two swapped letters are one typing mistake, although the Levenshtein distance is two. */
function editsBetween(a: string, b: string): number {
  const edits = distance(a, b);
  return edits === 2 && [...a].sort().join() === [...b].sort().join() ? 1 : edits;
}

/** Like `clip`, but it keeps both ends. The cause of an error is often in its last lines. */
export function clipMiddle(text: string, max: number): string {
  if (text.length <= max) return text;
  const start = clip(text, Math.ceil(max / 3));
  return start + text.slice(start.length - max).replace(/^[\udc00-\udfff]/, '');
}
