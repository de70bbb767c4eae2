import type { Json } from '../../dsl/json.ts';
import type { ToolStep } from '../../dsl/plan.ts';
import type { ToolEffect } from '../../protocol/effects.ts';
import { resolveArguments } from '../arguments.ts';
import { runEffectStep } from '../attempts.ts';
import { performEffect } from '../effect.ts';
import type { Scope } from '../scope.ts';

export function runTool(step: ToolStep, scope: Scope): Promise<Json> {
  const { name, schema, timeoutMs, idempotent } = step;
  const { cwd, untrusted } = scope;
  const { values: args, secrets } = resolveArguments(step.args, scope);
  const effect: ToolEffect = { type: 'tool', name, args, secrets, schema, timeoutMs, idempotent, cwd, untrusted };
  return runEffectStep(step, scope, (attempt) => performEffect(effect, attempt));
}
