import type { Json, JsonMap } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { checkSize } from '../../common/size.ts';
import { compile } from './compile.ts';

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
