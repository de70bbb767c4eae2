import type { Json } from '../../common/json.ts';
import { withRows } from '../../common/table.ts';
import { computedArguments } from '../../dsl/analysis/plan-facts.ts';
import type { ToolStep } from '../../dsl/plan.ts';
import type { ToolEffect } from '../../protocol/effects.ts';
import type { Scope } from '../engine/engine.ts';
import { resultOf } from '../engine/errors.ts';
import { resolveArguments, trustIn } from '../engine/scope.ts';
import { runEffectStep } from './attempts.ts';
import { resolveVariables } from './shell.ts';

export function runTool(step: ToolStep, scope: Scope): Promise<Json> {
  const { name, schema, timeoutMs, idempotent } = step;
  const { cwd } = scope;
  const { values: args, secrets } = resolveArguments(step.args, scope);
  const effect: ToolEffect = {
    type: 'tool',
    name,
    args,
    secrets,
    schema,
    timeoutMs,
    idempotent,
    cwd,
    ...trustIn(scope, step),
  };
  effect.computed = computedArguments(step);
  if (step.env) effect.variables = resolveVariables(step.env, scope);
  return runEffectStep(step, scope, (attempt) =>
    attempt.engine.effect(effect, attempt).then((outcome) => withRows(resultOf(outcome))),
  );
}
