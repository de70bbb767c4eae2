import { QanatError } from '../../common/errors.ts';
import { type Json, type JsonMap, own, setOwn } from '../../common/json.ts';
import type { CallStep, Pipeline, Target } from '../../dsl/plan.ts';
import { runBody } from '../pipeline.ts';
import { evaluate, resolveCwd, type Scope } from '../scope.ts';

let validator: typeof import('../../dsl/schema.ts') | undefined;

export function runCall(step: CallStep, scope: Scope): Promise<Json> {
  return callTarget(step, { ...scope, cwd: resolveCwd(step.cwd, scope) });
}

/** The callee sees the pipe and what `pass` names, and nothing else of its caller. */
export async function callTarget(target: Target, scope: Scope): Promise<Json> {
  const pipeline = own(scope.charter.pipelines, target.pipeline) as Pipeline;
  const ctx: JsonMap = {};
  for (const [name, expression] of Object.entries(target.pass)) setOwn(ctx, name, evaluate(expression, scope));
  for (const [name, input] of Object.entries(pipeline.inputs ?? {})) {
    if (Object.hasOwn(ctx, name)) continue;
    if (input.default !== undefined) setOwn(ctx, name, input.default);
    else if (input.required !== false) {
      throw new QanatError('schema', `The pipeline ${pipeline.name} needs the input "${name}". Add it to \`pass\`.`);
    }
  }
  if (pipeline.inputs !== undefined) {
    // Each workflow evaluates its modules anew, and most have no use for zod.
    validator ??= await import('../../dsl/schema.ts');
    const problems = validator.schemaProblems(pipeline.inputs, ctx).join('; ');
    if (problems)
      throw new QanatError('schema', `What \`pass\` gives the pipeline ${pipeline.name} is wrong at ${problems}.`);
  }
  return runBody(pipeline, { ...scope, ctx, item: undefined, acc: undefined, names: undefined });
}
