import { type Json, type JsonMap, setOwn } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { memoise } from '../../common/memoise.ts';
import { checkSize } from '../../common/size.ts';
import { ARITHMETIC, addInLoop, negate } from './arithmetic.ts';
import { COMPARISONS, chargeKeys } from './compare.ts';
import { compilePath, type Evaluator, lookUp } from './env.ts';
import { FUNCTIONS, LAMBDA_FUNCTIONS, type LambdaFunction, type PlainFunction } from './functions.ts';
import { parseExpression } from './parse.ts';
import { type Lambda, type Node, type NodeOf, operandsOf } from './syntax.ts';
import { expectList, isTruthy } from './values.ts';
import { charge, metered } from './work.ts';

export type { Env, Evaluator } from './env.ts';

const { keys } = Object;

/**
 * Turns an expression into a function, once for each source text.
 *
 * @throws `invalid` if it does not parse. The function throws `expression`, or `limit` past its budget of work.
 */
export const compile: (source: string) => Evaluator = memoise((source) => {
  const node = parseExpression(source);
  return metered(costOf(node), compileNode(node));
});

/**
 * Evaluates an expression as a pipeline would.
 *
 * @example
 * evaluate('sum(map(pipe, x -> x * ctx.rate))', { ctx: { rate: 2 }, pipe: [1, 2] }); // 6
 *
 * @throws an error whose `kind` is `invalid` (it does not parse; `offset` says where), `expression` or `limit`.
 */
export function evaluate(source: string, { ctx = {}, pipe = null }: { ctx?: JsonMap; pipe?: Json } = {}): Json {
  const value = compile(source)({ ctx, pipe, meter: { work: 0 } });
  checkSize(value, LIMITS.valueBytes, 'The result of the expression');
  return value;
}

/** The lambda parameters in scope. There is no recursion, so each has one cell for its current value. */
type Parameters = ReadonlyMap<string, { value: Json }>;

/** The work of one pass through a tree. It is charged once, so that no node has to count. */
export function costOf(node: Node): number {
  const operands = operandsOf(node);
  let cost = 'fields' in node ? 1 + node.fields.length : 1;
  if (node.type === 'list' || node.type === 'map') cost += 4 + operands.length;
  return operands.reduce((total, operand) => total + costOf(operand), cost);
}

/** Turns a tree into closures. They must run inside `metered`. */
export function compileNode(node: Node, parameters: Parameters = new Map()): Evaluator {
  const operands = operandsOf(node).map((operand) => compileNode(operand, parameters));
  const [first, second, third] = operands as [Evaluator, Evaluator | undefined, Evaluator | undefined];
  switch (node.type) {
    case 'literal': {
      const { value } = node;
      return () => value;
    }
    case 'list':
      return (env) => operands.map((operand) => operand(env));
    case 'map':
      return compileMap(node.keys, operands);
    case 'path': {
      const cell = parameters.get(node.name);
      const read = compilePath(node, cell && (() => cell.value));
      if (!isWholeContext(node, parameters)) return read;
      return (env) => {
        chargeKeys(keys(env.ctx).length);
        return read(env);
      };
    }
    case 'not':
      return (env) => !isTruthy(first(env));
    case 'negate':
      return (env) => negate(first(env));
    case 'and':
    case 'or':
      return compileChoice(node.type, operands, isTruthy);
    case 'comparison': {
      const compare = COMPARISONS[node.operator];
      return (env) => compare(first(env), (second as Evaluator)(env));
    }
    case 'arithmetic':
      return compileArithmetic(node, operands, parameters.size > 0);
    case 'get': {
      const fields = node.fields.map((field) => field.name);
      const base: Evaluator = isWholeContext(node.operands[0], parameters) ? (env) => env.ctx : first;
      return (env) => {
        const value = lookUp(base(env), fields);
        return value !== undefined ? value : (second?.(env) ?? null);
      };
    }
    case 'call': {
      if (node.lambda) return compileLoop(node.name, first, node.lambda, parameters);
      const { run } = FUNCTIONS[node.name] as PlainFunction;
      return (env) => run(first(env), second?.(env) ?? null, third?.(env), env, operands.length);
    }
  }
}

/** `and` gives its first falsy operand and `or` its first truthy one; if there is none, both give their last. */
export function compileChoice<In, Out>(
  type: 'and' | 'or',
  operands: ((env: In) => Out)[],
  test: (value: Out) => boolean,
): (env: In) => Out {
  const decisive = type === 'or';
  const leading = operands.slice(0, -1);
  const last = operands.at(-1) as (env: In) => Out;
  return (env) => {
    for (const operand of leading) {
      const value = operand(env);
      if (test(value) === decisive) return value;
    }
    return last(env);
  };
}

function isWholeContext(node: Node, parameters: Parameters): boolean {
  return node.type === 'path' && node.name === 'ctx' && node.fields.length === 0 && !parameters.has('ctx');
}

function compileMap(names: string[], values: Evaluator[]): Evaluator {
  return (env) => {
    const map: JsonMap = {};
    for (let index = 0; index < names.length; index++) {
      setOwn(map, names[index] as string, (values[index] as Evaluator)(env));
    }
    return map;
  };
}

function compileArithmetic(node: NodeOf<'arithmetic'>, operands: Evaluator[], inLoop: boolean): Evaluator {
  const first = operands[0] as Evaluator;
  const rest = node.operators.map((operator, index) => ({
    apply: inLoop && operator === '+' ? addInLoop : ARITHMETIC[operator],
    operand: operands[index + 1] as Evaluator,
  }));
  return (env) => {
    let value = first(env);
    for (const { apply, operand } of rest) value = apply(value, operand(env));
    return value;
  };
}

function compileLoop(name: string, list: Evaluator, lambda: Lambda, outer: Parameters): Evaluator {
  const run = LAMBDA_FUNCTIONS[name] as LambdaFunction;
  const who = `${name}()`;
  const cell: { value: Json } = { value: null };
  const body = compileNode(lambda.body, new Map(outer).set(lambda.parameter, cell));
  const cost = 1 + costOf(lambda.body);
  return (env) => {
    charge(4);
    try {
      return run(expectList(who, list(env)), (element) => {
        charge(cost);
        cell.value = element;
        return body(env);
      });
    } finally {
      // The closures are kept, and must not keep a run's data alive.
      cell.value = null;
    }
  };
}
