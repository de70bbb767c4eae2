import type { Json } from './json.ts';
import { LIMITS } from './limits.ts';
import { isWhole, shown } from './masks.ts';
import { preview } from './text.ts';

/** The key of a lock or of an event. A `problem` is the end of a sentence that starts with the name of the setting. */
export function readKey(value: Json): { key: string } | { problem: string } {
  const key = typeof value === 'number' ? String(value) : value;
  if (typeof key !== 'string' || key.trim() === '' || key.length > LIMITS.keyCharacters)
    return {
      problem: `must be a number, or a text of 1 to ${LIMITS.keyCharacters} characters, not ${preview(shown(value), 60)}.`,
    };
  return isWhole(key) ? { key } : { problem: `holds a secret or unreadable output: ${preview(shown(key), 200)}.` };
}
