import type { Json } from '../../common/json.ts';
import type { TransformStep } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { evaluate } from '../engine/scope.ts';

export function runTransform(step: TransformStep, scope: Scope): Json {
  return evaluate(step.value, scope);
}
