import type { JsonMap } from '../../src/common/json.ts';
import { buildCommand } from '../../src/dsl/command/build.ts';

/** The expression for a command in which each § is `ctx.x`. */
export function expressionOf(code: string): string {
  return code
    .split('§')
    .map((piece) => JSON.stringify(piece))
    .join(' + ctx.x + ');
}

export function build(expression: string, ctx: JsonMap) {
  return buildCommand(expression, { ctx, pipe: null, meter: { work: 0 } });
}
