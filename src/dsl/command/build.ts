import type { Json } from '../../common/json.ts';
import { ARITHMETIC } from '../expression/arithmetic.ts';
import { compileChoice, compileNode, costOf } from '../expression/compile-node.ts';
import type { Env } from '../expression/env.ts';
import { mismatch } from '../expression/expect.ts';
import { memoise } from '../expression/memoise.ts';
import { parseExpression } from '../expression/parse.ts';
import type { Node } from '../expression/syntax.ts';
import { join } from '../expression/text-functions.ts';
import { isTruthy } from '../expression/values.ts';
import { charge, metered } from '../expression/work.ts';
import { type Command, checkCommandValue, type Part, quoteCommand } from './quote.ts';
import { shapeOf } from './shape.ts';

export type { Command } from './quote.ts';

/** A value as any expression would give it, and which parts of it the author wrote. A lone value has no parts. */
interface Traced {
  value: Json;
  parts?: Part[];
}

const WORK_PER_WORD = 16;

/** Evaluates the `!expr` of a command. A lone value is the script itself, and is untrusted. */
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
