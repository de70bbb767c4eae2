import { own } from '../../common/json.ts';
import { clip, didYouMean } from '../../common/text.ts';
import type { Cursor } from './cursor.ts';
import { FUNCTIONS } from './functions.ts';
import { LAMBDA_FUNCTIONS } from './lambda-functions.ts';
import { ExpressionSyntaxError, type Lambda, type Name, type Node, splitPath } from './syntax.ts';

export const KEYWORDS = ['and', 'or', 'not', 'true', 'false', 'null'];

const NAMES = [...new Set([...Object.keys(LAMBDA_FUNCTIONS), 'get', ...Object.keys(FUNCTIONS)])].sort();

/** What other languages call them. */
const SYNONYMS: Record<string, string> = {
  len: 'count',
  length: 'count',
  size: 'count',
  string: 'str',
  int: 'parse_json',
};

/** Parses the arguments of a function, after its opening bracket, and checks their number and form. */
export function parseCall(cursor: Cursor, { name, offset }: Name, parseOperand: () => Node): Node {
  if (!NAMES.includes(name)) throw new ExpressionSyntaxError(unknownFunction(name), offset);
  const args = cursor.separated(')', () => parseArgument(cursor, parseOperand));
  const operands = args.filter((arg): arg is Node => 'type' in arg);
  const hasLambda = operands.length < args.length;
  const [first, second, third] = args;

  if (name === 'get') {
    const [base, path] = operands;
    if (!hasLambda && base && path?.type === 'literal' && typeof path.value === 'string' && args.length <= 3) {
      const fields = splitPath(path.value, path.offset + 1);
      return { type: 'get', fields, operands: third ? [base, third as Node] : [base], offset };
    }
    throw new ExpressionSyntaxError("Write get(value, 'dotted.path'[, default]), with the path in quotes.", offset);
  }
  if (own(LAMBDA_FUNCTIONS, name) && args.length === 2 && operands[0] === first && second && 'body' in second) {
    return { type: 'call', name, operands, lambda: second, offset };
  }
  const plain = own(FUNCTIONS, name);
  if (plain && !hasLambda && plain.arity.includes(args.length)) return { type: 'call', name, operands, offset };
  throw new ExpressionSyntaxError(`Wrong arguments: write ${plain?.usage ?? `${name}(list, x -> ...)`}.`, offset);
}

function parseArgument(cursor: Cursor, parseOperand: () => Node): Node | Lambda {
  const { type, text } = cursor.token;
  if (type !== 'name' || KEYWORDS.includes(text) || cursor.peek().text !== '->') return parseOperand();
  cursor.take();
  cursor.take();
  return { parameter: text, body: parseOperand() };
}

function unknownFunction(name: string): string {
  const synonym = own(SYNONYMS, name);
  const suggestion = synonym ? ` Did you mean '${synonym}'?` : didYouMean(name, NAMES);
  return `Unknown function '${clip(name, 60)}'.${suggestion || ` The functions are ${NAMES.join(', ')}.`}`;
}
