import { LIMITS } from '../../common/limits.ts';
import { ExpressionSyntaxError } from './syntax.ts';
import { readToken, showToken, type Token } from './tokens.ts';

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
  if (text === '[') return "There is no indexing: use slice(), find() or get(map, 'key').";
  if (text === '(') return 'There are no methods: write map(list, x -> ...), not list.map(...).';
  if (text === '.') return "A field can only follow a name: use get(value, 'field').";
  if (text === '->') return 'A lambda belongs only in map, filter, all, any, find and sort.';
  if (text === 'in') return 'Write contains(list, value).';
  if (text === 'if') return "Choose with 'test and a or b'.";
  if (/^([<>]|[=!<>]=)$/.test(text)) return "A comparison has two sides: join several with 'and'.";
  return type === 'name' && !/^(and|or|not)$/.test(text) ? 'Text belongs in quotes.' : '';
}
