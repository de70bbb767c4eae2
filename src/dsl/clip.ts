import type { Json } from './json.ts';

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
