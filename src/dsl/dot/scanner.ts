import { clip } from '../../common/text.ts';

/** A name or a value, decoded, with the offset at which it was written. */
export interface Word {
  text: string;
  offset: number;
}

/** A mistake at an offset of the text that was being read. */
export class DotSyntaxError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message.charAt(0).toUpperCase() + message.slice(1).replace(/(?<![.?])$/, '.'));
  }
}

const BLANK = /\s+|(?:\/\/|#)[^\n]*|\/\*[\s\S]*?\*\//y;
/** A bare word stops before an arrow or a comment, though the `//` of a URL starts none. */
const BARE = {
  name: /(?:[\w.]|[^\s\p{ASCII}]|-(?!>))+/uy,
  value: /(?::\/\/|[\w.:]|[^\s\p{ASCII}]|-(?!>)|\/(?![/*]))+/uy,
};
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', '\\': '\\', '"': '"', '\n': '' };

/** The words and marks of DOT, which its conditions and stylesheets share. Its offset is always at a token or the end. */
export class Scanner {
  offset = 0;

  constructor(private readonly source: string) {
    this.moveTo(0);
  }

  get atEnd(): boolean {
    return this.offset >= this.source.length;
  }

  sees(mark: string): boolean {
    return this.source.startsWith(mark, this.offset);
  }

  take(mark: string): boolean {
    const seen = this.sees(mark);
    if (seen) this.moveTo(this.offset + mark.length);
    return seen;
  }

  /** Takes what a sticky pattern matches here. */
  match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.offset;
    const found = pattern.exec(this.source) ?? undefined;
    if (found) this.moveTo(pattern.lastIndex);
    return found;
  }

  /** Takes the next word if it is one of these, unquoted, in any case. */
  keyword<K extends string>(...keywords: K[]): K | undefined {
    const next = this.bare('name').toLowerCase();
    const found = keywords.find((keyword) => keyword === next);
    if (found) this.moveTo(this.offset + found.length);
    return found;
  }

  /** Takes the next word: bare, quoted, or in angle brackets. A bare value may hold `/` and `:` as well. */
  word(as: keyof typeof BARE): Word | undefined {
    const offset = this.offset;
    if (this.sees('"')) {
      let text = this.quoted();
      while (this.take('+')) text += this.quoted();
      return { text, offset };
    }
    if (this.sees('<')) return { text: this.angled(), offset };
    const text = this.bare(as);
    this.moveTo(offset + text.length);
    return text ? { text, offset } : undefined;
  }

  quoted(): string {
    if (!this.sees('"')) this.expected('a text in double quotes');
    let end = this.offset + 1;
    while (end < this.source.length && this.source[end] !== '"') end += this.source[end] === '\\' ? 2 : 1;
    if (end >= this.source.length) this.fail('this text has no closing quote');
    const raw = this.source.slice(this.offset + 1, end);
    this.moveTo(end + 1);
    return raw.replace(/\\([nt\\"\n])/g, (_, letter: string) => ESCAPES[letter] ?? letter);
  }

  expected(what: string): never {
    const next = this.bare('value') || this.source[this.offset];
    return this.fail(`expected ${what}, found ${next === undefined ? 'the end' : `'${clip(next, 40)}'`}`);
  }

  fail(message: string, offset = this.offset): never {
    throw new DotSyntaxError(message, offset);
  }

  private bare(as: keyof typeof BARE): string {
    BARE[as].lastIndex = this.offset;
    return BARE[as].exec(this.source)?.[0] ?? '';
  }

  private angled(): string {
    const start = this.offset;
    for (let end = start, depth = 0; end < this.source.length; end++) {
      depth += Number(this.source[end] === '<') - Number(this.source[end] === '>');
      if (depth > 0) continue;
      this.moveTo(end + 1);
      return this.source.slice(start + 1, end);
    }
    return this.fail("this '<' has no closing '>'");
  }

  private moveTo(offset: number): void {
    this.offset = offset;
    for (BLANK.lastIndex = offset; BLANK.test(this.source); ) this.offset = BLANK.lastIndex;
    if (this.sees('/*')) this.fail("this comment has no closing '*/'");
  }
}

/** Where in `source` the character at `index` of a word's decoded text was written. */
export function offsetInside(source: string, word: Word, index: number): number {
  if (source[word.offset] !== '"') return word.offset + index;
  let offset = word.offset + 1;
  for (let seen = 0; seen < index && source[offset] !== '"'; ) {
    const decoded = source[offset] === '\\' ? ESCAPES[source[offset + 1] ?? ''] : undefined;
    offset += decoded === undefined ? 1 : 2;
    seen += decoded?.length ?? 1;
  }
  return offset;
}
