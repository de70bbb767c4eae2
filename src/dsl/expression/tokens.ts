import { own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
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
function readToken(source: string, from: number): Token {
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
function showToken({ type, text }: Token): string {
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

/** The parser's place among the tokens of an expression. */
export class Cursor {
  token: Token;
  private depth = 0;

  constructor(private readonly source: string) {
    this.token = readToken(source, 0);
  }

  /** The token after the current one. */
  peek(): Token {
    return readToken(this.source, this.token.offset + this.token.text.length);
  }

  take(): Token {
    const { token } = this;
    this.token = this.peek();
    return token;
  }

  /** Takes the current token if it is one of these. */
  accept<Text extends string>(...texts: Text[]): Text | undefined {
    return texts.includes(this.token.text as Text) ? (this.take().text as Text) : undefined;
  }

  expect(text: string, advice?: string): void {
    if (!this.accept(text)) throw this.unexpected(`'${text}'`, advice);
  }

  unexpected(wanted: string, advice = adviceFor(this.token)): ExpressionSyntaxError {
    const message = `Expected ${wanted} but found ${showToken(this.token)}. ${advice}`;
    return new ExpressionSyntaxError(message.trimEnd(), this.token.offset);
  }

  /** Parses one level further in. Every recursion of the parser passes here, which bounds the stack. */
  nested<T>(parse: () => T): T {
    if (++this.depth > LIMITS.nesting) {
      const message = `The expression is nested deeper than the limit of ${LIMITS.nesting}. Split it over several steps.`;
      throw new ExpressionSyntaxError(message, this.token.offset);
    }
    const result = parse();
    this.depth--;
    return result;
  }

  /** Parses elements with commas between them, up to and including `close`. */
  separated<T>(close: string, parse: () => T): T[] {
    if (this.accept(close)) return [];
    const elements = [this.nested(parse)];
    while (this.accept(',')) elements.push(this.nested(parse));
    if (!this.accept(close)) throw this.unexpected(`',' or '${close}'`);
    return elements;
  }
}

function adviceFor({ text, type }: Token): string {
  if (text === '[') return "There is no indexing: use at(), slice(), find() or get(map, 'key').";
  if (text === '(') return 'There are no methods: write map(list, x -> ...), not list.map(...).';
  if (text === '.') return "A field can only follow a name: use get(value, 'field').";
  if (text === '->') return 'A lambda belongs only in map, filter, all, any, find and sort.';
  if (text === 'in') return 'Write contains(list, value).';
  if (text === 'if') return "Choose with 'test and a or b'.";
  if (/^([<>]|[=!<>]=)$/.test(text)) return "A comparison has two sides: join several with 'and'.";
  return type === 'name' && !/^(and|or|not)$/.test(text) ? 'Text belongs in quotes.' : '';
}
