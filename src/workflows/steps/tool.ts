import type { Json } from '../../common/json.ts';
import { parseExpression } from '../../dsl/expression/parse.ts';
import type { Node } from '../../dsl/expression/syntax.ts';
import type { ToolStep } from '../../dsl/plan.ts';
import type { ToolEffect } from '../../protocol/effects.ts';
import type { Scope } from '../engine/engine.ts';
import { resultOf } from '../engine/errors.ts';
import { resolveArguments } from '../engine/scope.ts';
import { runEffectStep } from './attempts.ts';

const computed = new WeakMap<ToolStep, string[]>();

function computedArguments(step: ToolStep): string[] {
  const isComputed = (node: Node) => (node.type === 'list' ? node.operands[0] : node)?.type !== 'literal';
  const names =
    computed.get(step) ??
    Object.entries(step.args).flatMap(([name, value]) =>
      'expr' in value && isComputed(parseExpression(value.expr)) ? [name] : [],
    );
  computed.set(step, names);
  return names;
}

export function runTool(step: ToolStep, scope: Scope): Promise<Json> {
  const { name, schema, timeoutMs, idempotent } = step;
  const { cwd, untrusted } = scope;
  const { values: args, secrets } = resolveArguments(step.args, scope);
  const effect: ToolEffect = { type: 'tool', name, args, secrets, schema, timeoutMs, idempotent, cwd, untrusted };
  effect.computed = computedArguments(step);
  return runEffectStep(step, scope, (attempt) => attempt.engine.effect(effect, attempt).then(resultOf));
}
