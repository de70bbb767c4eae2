import type { Json } from '../../common/json.ts';
import { memoise } from '../../common/memoise.ts';
import { ARITHMETIC } from '../expression/arithmetic.ts';
import { compileChoice, compileNode, costOf } from '../expression/compile.ts';
import type { Env } from '../expression/env.ts';
import { parseExpression } from '../expression/parse.ts';
import type { Node } from '../expression/syntax.ts';
import { join } from '../expression/text-functions.ts';
import { isTruthy, mismatch } from '../expression/values.ts';
import { charge, metered } from '../expression/work.ts';
import { type Command, checkCommandValue, quoteCommand, type Segment } from './quote.ts';

export type { Command } from './quote.ts';

/** A value as any expression would give it, and which parts of it the author wrote. Plain data has no parts. */
interface Traced {
  value: Json;
  parts?: Segment[];
}

const WORK_PER_WORD = 16;

/** Evaluates the `!expr` of a command. If it is plain data, that is the script itself, and is untrusted. */
export function buildCommand(expression: string, env: Env): Command {
  const { value, parts } = compileCommand(expression)(env);
  if (typeof value !== 'string') throw mismatch('A command', 'a string', value);
  if (parts) return quoteCommand(parts);
  checkCommandValue(value);
  return { script: value, variables: {}, untrusted: true };
}

const compileCommand = memoise((source) => {
  const node = parseExpression(source);
  return metered(costOf(node), trace(node));
});

function trace(node: Node): (env: Env) => Traced {
  const shape = shapeOf(node);
  switch (shape.is) {
    case 'code':
      return () => ({ value: shape.code, parts: [{ code: shape.code }] });
    case 'and':
    case 'or':
      return compileChoice(shape.is, shape.operands.map(trace), ({ value }) => isTruthy(value));
    case 'sum': {
      const operands = shape.operands.map(trace);
      return (env) => {
        const traced = operands.map((operand) => operand(env));
        const value = traced.map((each) => each.value).reduce((a, b) => ARITHMETIC['+'](a, b));
        if (typeof value !== 'string') return { value };
        return { value, parts: traced.flatMap((each) => each.parts ?? { data: each.value as string }) };
      };
    }
    case 'words': {
      const list = compileNode(shape.list);
      return (env) => {
        const words = list(env) as string[];
        const value = join(words, ' ');
        charge(words.length * WORK_PER_WORD);
        return { value, parts: words.flatMap((data, index) => (index > 0 ? [{ code: ' ' }, { data }] : { data })) };
      };
    }
    case 'data': {
      const evaluate = compileNode(node);
      return (env) => ({ value: evaluate(env) });
    }
  }
}

/** What a node of a command's expression is to the shell. */
type Shape =
  | { is: 'code'; code: string }
  | { is: 'sum' | 'and' | 'or'; operands: Node[] }
  | { is: 'words'; list: Node }
  | { is: 'data' };

/** String literals are code, also through `+`, `and` and `or`. `join(list, ' ')` is words. All else is one value. */
export function shapeOf(node: Node): Shape {
  if (node.type === 'literal' && typeof node.value === 'string') return { is: 'code', code: node.value };
  if (node.type === 'and' || node.type === 'or') return { is: node.type, operands: node.operands };
  if (node.type === 'arithmetic' && node.operators.every((operator) => operator === '+')) {
    return { is: 'sum', operands: node.operands };
  }
  if (node.type === 'call' && node.name === 'join') {
    const [list, separator] = node.operands as [Node, Node];
    if (separator.type === 'literal' && separator.value === ' ') return { is: 'words', list };
  }
  return { is: 'data' };
}
