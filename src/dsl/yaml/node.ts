import type { Json } from '../../common/json.ts';
import type { Source } from '../load/source.ts';

export const TAGS = ['!expr', '!secret', '!file'] as const;
type Tag = (typeof TAGS)[number];

export const isTag = (tag: unknown): tag is Tag => TAGS.includes(tag as Tag);

/** A YAML value that knows where it was written. Aliases and merge keys are already resolved. */
export interface YamlNode {
  /** As JSON, with every tagged scalar as its text. */
  value: Json;
  /** Its offsets in the source. */
  start: number;
  end: number;
  /** Where the key that it was written under starts. */
  keyStart?: number;
  /** Levels of lists and mappings, its own included. */
  depth: number;
  /** A scalar as it was written, without quotes and escapes: `1.10` stays `1.10`. */
  text?: string;
  style?: 'plain' | 'single' | 'double' | 'block';
  tag?: Tag;
  /** For `!file`: what was read. */
  included?: Source;
  items?: YamlNode[];
  /** By the key as written. */
  entries?: Map<string, YamlEntry>;
  /** The first node with a tag, among itself and all that it holds. */
  tagged?: YamlNode;
}

export interface YamlEntry {
  keyStart: number;
  node: YamlNode;
  /** It has no colon, as `b` in `{a: 1, b}`. */
  isBare?: boolean;
}

/** True for a key with nothing after it. */
export function isBlank(node: YamlNode): boolean {
  return node.value === null && node.text === '';
}

/** Follows keys and indexes as far as they lead. In a list of names, a name leads to its item. */
export function descend(from: YamlNode, path: readonly PropertyKey[]): YamlEntry {
  let entry: YamlEntry = { keyStart: from.start, node: from };
  for (const key of path) {
    const { items, entries } = entry.node;
    const item = typeof key === 'number' ? items?.[key] : items?.find(({ text }) => text === key);
    const next = item ? { keyStart: item.start, node: item } : entries?.get(String(key));
    if (!next) break;
    entry = next;
  }
  return entry;
}

const WHITESPACE = /[ \t\r\n]/;
const ESCAPE = /\\(?:x(\w{2})|u(\w{4})|U(\w{8})|(.))/sy;

/**
 * The offset in the source of the character at `index` in a scalar's text. Folding and indentation change only
 * whitespace, so the other characters of the two can be matched in order.
 */
export function offsetWithin(node: YamlNode, index: number, source: string): number {
  const { text = '', style } = node;
  const isOnCharacter = index < text.length && !WHITESPACE.test(text.charAt(index));
  let toPass = text.slice(0, index).split(WHITESPACE).join('').length;
  let at = style === 'block' ? source.indexOf('\n', node.start) + 1 : node.start + (style === 'plain' ? 0 : 1);
  while (at < node.end && (toPass > 0 || isOnCharacter)) {
    const [width, meaning] = characterAt(source, at, style);
    if (!WHITESPACE.test(meaning)) {
      if (toPass <= 0) break;
      toPass -= meaning.length;
    }
    at += width;
  }
  return at;
}

function characterAt(source: string, at: number, style: YamlNode['style']): [width: number, meaning: string] {
  if (style === 'single' && source.startsWith("''", at)) return [2, "'"];
  ESCAPE.lastIndex = at;
  const match = style === 'double' ? ESCAPE.exec(source) : null;
  if (!match) return [1, source.charAt(at)];
  const [written, byte, unit, point, letter] = match;
  if (letter) return [2, 'nrt'.includes(letter) ? ' ' : letter];
  return [written.length, String.fromCodePoint(Number.parseInt(byte ?? unit ?? point ?? '', 16))];
}
