import { messageOf } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { clip, didYouMean } from '../../common/text.ts';
import { FUNCTIONS, LAMBDA_FUNCTIONS, type PlainFunction } from './functions.ts';
import {
  type ArithmeticOperator,
  ExpressionSyntaxError,
  type Lambda,
  type Name,
  type Node,
  splitPath,
} from './syntax.ts';
import { Cursor, type Token, unquote } from './tokens.ts';

const KEYWORDS = ['and', 'or', 'not', 'true', 'false', 'null'];

const NAMES = [...new Set([...Object.keys(LAMBDA_FUNCTIONS), 'get', ...Object.keys(FUNCTIONS)])].sort();

/** What other languages call them. */
const SYNONYMS: Record<string, string> = {
  len: 'count',
  length: 'count',
  size: 'count',
  string: 'str',
  int: 'number',
  float: 'number',
  lowercase: 'lower',
  uppercase: 'upper',
  distinct: 'unique',
  sha256: 'hash',
};

/** @throws {@link ExpressionSyntaxError}, of kind `invalid`, with the offset of the first mistake. */
export function parseExpression(source: string): Node {
  const cursor = new Cursor(source);
  const node = parseOr(cursor);
  if (cursor.token.type !== 'end') throw cursor.unexpected('an operator or the end of the expression');
  return node;
}

const parseOr = (cursor: Cursor): Node => parseLogic(cursor, 'or', parseAnd);
const parseAnd = (cursor: Cursor): Node => parseLogic(cursor, 'and', parseNot);
const parseSum = (cursor: Cursor): Node => parseArithmetic(cursor, ['+', '-'], parseProduct);
const parseProduct = (cursor: Cursor): Node => parseArithmetic(cursor, ['*', '/'], parseNegation);

function parseLogic(cursor: Cursor, type: 'and' | 'or', parseOperand: (cursor: Cursor) => Node): Node {
  const first = parseOperand(cursor);
  const operands = [first];
  while (cursor.accept(type)) operands.push(parseOperand(cursor));
  return operands.length > 1 ? { type, operands, offset: first.offset } : first;
}

function parseNot(cursor: Cursor): Node {
  const { offset } = cursor.token;
  if (cursor.accept('not')) return { type: 'not', operands: [cursor.nested(() => parseNot(cursor))], offset };
  const left = parseSum(cursor);
  const operator = cursor.accept('==', '!=', '<', '>', '<=', '>=');
  return operator ? { type: 'comparison', operator, operands: [left, parseSum(cursor)], offset } : left;
}

function parseArithmetic(cursor: Cursor, allowed: ArithmeticOperator[], parseOperand: (cursor: Cursor) => Node): Node {
  const first = parseOperand(cursor);
  const operands = [first];
  const operators: ArithmeticOperator[] = [];
  for (let operator = cursor.accept(...allowed); operator; operator = cursor.accept(...allowed)) {
    operators.push(operator);
    operands.push(parseOperand(cursor));
  }
  return operators.length > 0 ? { type: 'arithmetic', operators, operands, offset: first.offset } : first;
}

function parseNegation(cursor: Cursor): Node {
  const { offset } = cursor.token;
  if (!cursor.accept('-')) return parsePrimary(cursor);
  return { type: 'negate', operands: [cursor.nested(() => parseNegation(cursor))], offset };
}

function parsePrimary(cursor: Cursor): Node {
  const { type, text, offset } = cursor.token;
  if (type === 'number') return { type: 'literal', value: numberOf(cursor.take()), offset };
  if (type === 'string') return { type: 'literal', value: unquote(cursor.take()), offset };
  if (cursor.accept('true', 'false', 'null')) return { type: 'literal', value: JSON.parse(text), offset };
  if (cursor.accept('[')) return { type: 'list', operands: cursor.separated(']', () => parseOr(cursor)), offset };
  if (cursor.accept('{')) {
    const entries = cursor.separated('}', () => parseEntry(cursor));
    return { type: 'map', keys: entries.map(([key]) => key), operands: entries.map(([, value]) => value), offset };
  }
  if (cursor.accept('(')) {
    const node = cursor.nested(() => parseOr(cursor));
    cursor.expect(')');
    return node;
  }
  if (type !== 'name' || KEYWORDS.includes(text)) throw cursor.unexpected('a value', '');
  cursor.take();
  if (cursor.accept('(')) return parseCall(cursor, { name: text, offset }, () => parseOr(cursor));
  const fields: Name[] = [];
  while (cursor.accept('.')) fields.push(parseField(cursor));
  return { type: 'path', name: text, fields, offset };
}

function parseField(cursor: Cursor): Name {
  if (cursor.token.type !== 'name') {
    throw cursor.unexpected(
      "a field's name",
      "Read other keys with get(map, 'key'), and an element of a list with at().",
    );
  }
  const { text, offset } = cursor.take();
  return { name: text, offset };
}

function parseEntry(cursor: Cursor): [string, Node] {
  const { type } = cursor.token;
  if (type !== 'name' && type !== 'string') throw cursor.unexpected('a key', 'A key is a name or a string.');
  const key = cursor.take();
  cursor.expect(':', 'Braces make a map, as in {key: value}. To read a value, write its name without them.');
  return [type === 'string' ? unquote(key) : key.text, parseOr(cursor)];
}

/** An integer too long for a double is the string of its digits, as it is in data, so the two compare equal. */
function numberOf({ text, offset }: Token): number | string {
  const value = Number(text);
  if (!text.includes('.') && !Number.isSafeInteger(value)) return text;
  if (!Number.isFinite(value)) throw new ExpressionSyntaxError('This number is too large to be finite.', offset);
  return value;
}

/** Parses the arguments of a function, after its opening bracket, and checks their number and form. */
function parseCall(cursor: Cursor, { name, offset }: Name, parseOperand: () => Node): Node {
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
  if (plain && !hasLambda && plain.arity.includes(args.length)) {
    checkLiteral(plain, operands[1]);
    return { type: 'call', name, operands, offset };
  }
  throw new ExpressionSyntaxError(`Wrong arguments: write ${plain?.usage ?? `${name}(list, x -> ...)`}.`, offset);
}

function checkLiteral(called: PlainFunction, second: Node | undefined): void {
  if (second?.type !== 'literal' || typeof second.value !== 'string') return;
  try {
    called.checkLiteral?.(second.value);
  } catch (error) {
    throw new ExpressionSyntaxError(messageOf(error), second.offset);
  }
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
