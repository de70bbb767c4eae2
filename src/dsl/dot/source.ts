/** Telling DOT from YAML, and mending what models do to it. */
import type { Source } from '../load/source.ts';

const LEADING_FENCE = /^\s*(```|~~~)[^\n]*/;
const TRAILING_FENCE = /(```|~~~)$/;
const PREAMBLE = /\s+|(?:\/\/|#)[^\n]*|\/\*[\s\S]*?\*\//y;
const HEAD = /(strict\s+)?(digraph(?![\w-]|\s*:)|graph\s+([\w"]+\s*)?\{|graph\{)/iy;

/** The text less a code fence around it. Every offset stays what it was. */
export function unfence(text: string): string {
  if (!LEADING_FENCE.test(text)) return text;
  return text
    .replace(LEADING_FENCE, (fence) => fence.replace(/\S/g, ' '))
    .trimEnd()
    .replace(TRAILING_FENCE, '');
}

/** By the file's extension or, as a definition may come without a file, by its first word. */
export function isDot({ text, file }: Source): boolean {
  if (/\.dot$/i.test(file)) return true;
  const bare = unfence(text);
  HEAD.lastIndex = 0;
  for (PREAMBLE.lastIndex = 0; PREAMBLE.test(bare); ) HEAD.lastIndex = PREAMBLE.lastIndex;
  return HEAD.test(bare);
}
