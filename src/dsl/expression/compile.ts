import { compileNode, costOf } from './compile-node.ts';
import type { Evaluator } from './env.ts';
import { memoise } from './memoise.ts';
import { parseExpression } from './parse.ts';
import { metered } from './work.ts';

export type { Env, Evaluator } from './env.ts';

/**
 * Turns an expression into a function, once for each source text.
 *
 * @throws `invalid` if it does not parse. The function throws `expression`, or `limit` past its budget of work.
 */
export const compile: (source: string) => Evaluator = memoise((source) => {
  const node = parseExpression(source);
  return metered(costOf(node), compileNode(node));
});
