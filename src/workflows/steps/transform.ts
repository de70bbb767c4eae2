import type { Json } from '../../common/json.ts';
import { compile } from '../../dsl/expression/compile.ts';
import type { Step, TransformStep } from '../../dsl/plan.ts';
import { evaluate, type Scope } from '../scope.ts';

export function runTransform(step: TransformStep, scope: Scope): Json {
  return evaluate(step.value, scope);
}

/** A loop's `do` as a plain function, if it is a bare transform. Such a loop costs no promise and no path a round. */
export function asFunction(step: Step, { charter }: Scope): ((scope: Scope) => Json) | undefined {
  const bare = step.kind === 'transform' && step.if === undefined && !charter.stubs && !charter.from;
  return bare ? compile(step.value) : undefined;
}
