import { own } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import { ExpressionSyntaxError } from './syntax.ts';

export interface Token {
  type: 'number' | 'string' | 'name' | 'symbol' | 'end';
  /** As it was written, so a string has its quotes. */
  text: string;
  offset: number;
}

const SPACE = /\s*/y;
const PATTERNS = [
  ['number', /\d+(?:\.\d+)?/y],
  ['symbol', /->|[=!<>]=|[-+*/<>()[\]{},:.]/y],
  ['name', /[\p{ID_Start}_]\p{ID_Continue}*/uy],
] as const;

const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\\': '\\', "'": "'", '"': '"' };

/** Advice for habits from other languages. */
const INSTEAD: Record<string, string> = {
  '=': "Compare with '==', and write a lambda as 'x -> ...'.",
  '&': "Write 'and'.",
  '|': "Write 'or'.",
  '!': "Write 'not'.",
  '?': "Choose with 'test and a or b', and read a field that may be missing with get().",
  $: 'Write a name as it is, such as ctx.name, and put text in quotes.',
};

/** The token that starts at `from`, or after the space there. */
export function readToken(source: string, from: number): Token {
  const offset = from + matchAt(SPACE, source, from).length;
  const first = source[offset];
  if (first === undefined) return { type: 'end', text: '', offset };
  if (first === "'" || first === '"') return { type: 'string', text: readString(source, offset), offset };
  for (const [type, pattern] of PATTERNS) {
    const text = matchAt(pattern, source, offset);
    if (text) return { type, text, offset };
  }
  const character = String.fromCodePoint(source.codePointAt(offset) as number);
  const advice = own(INSTEAD, character) ?? 'Text belongs in quotes.';
  throw new ExpressionSyntaxError(`Unexpected '${character}' in an expression. ${advice}`, offset);
}

/** The text that a string token stands for. A backslash that starts no known escape stays. */
export function unquote({ text }: Token): string {
  return text
    .slice(1, -1)
    .replace(/\\(?:u([\da-fA-F]{4})|([ntr\\'"]))/g, (_, hex: string | undefined, letter: string) =>
      hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[letter] as string),
    );
}

/** A token as a message names it. */
export function showToken({ type, text }: Token): string {
  if (type === 'end') return 'the end of the expression';
  return type === 'string' ? clip(text, 40) : `'${clip(text, 40)}'`;
}

function matchAt(pattern: RegExp, source: string, offset: number): string {
  pattern.lastIndex = offset;
  return pattern.exec(source)?.[0] ?? '';
}

function readString(source: string, start: number): string {
  for (let index = start + 1; index < source.length; index++) {
    if (source[index] === '\\') index++;
    else if (source[index] === source[start]) return source.slice(start, index + 1);
  }
  throw new ExpressionSyntaxError(`This string is never closed: add a ${source[start]} at its end.`, start);
}
