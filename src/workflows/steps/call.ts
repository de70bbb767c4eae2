/** The steps that run another pipeline: `call` and `match`. */
import { QanatError } from '../../common/errors.ts';
import { type Json, type JsonMap, own, setOwn } from '../../common/json.ts';
import { clip, preview } from '../../common/text.ts';
import { withoutAbsent } from '../../dsl/absence.ts';
import { isFormat1 } from '../../dsl/expression/env.ts';
import { checkAbsent } from '../../dsl/expression/masked.ts';
import { typeName } from '../../dsl/expression/values.ts';
import type { CallStep, MatchStep, Pipeline, Target } from '../../dsl/plan.ts';
import type { Engine, Scope } from '../engine/engine.ts';
import { evaluate, resolveCwd } from '../engine/scope.ts';
import { runBody } from './pipeline.ts';

/** Most workers never need zod. Each workflow waits for the import once, so that its order of steps is its own. */
const validators = new WeakMap<Engine, typeof import('../../dsl/schema.ts')>();

export function runCall(step: CallStep, scope: Scope): Promise<Json> {
  return callTarget(step, {
    ...scope,
    cwd: resolveCwd(step.cwd, scope),
    afterWrite: step.afterWrite ?? scope.afterWrite,
  });
}

/** The callee sees the pipe and what `pass` names, and nothing else of its caller. */
async function callTarget(target: Target, scope: Scope): Promise<Json> {
  const pipeline = own(scope.config.pipelines, target.pipeline) as Pipeline;
  let ctx: JsonMap = {};
  for (const [name, expression] of Object.entries(target.pass)) setOwn(ctx, name, evaluate(expression, scope));
  if (pipeline.inputs !== undefined && !isFormat1(scope)) ctx = withoutAbsent(pipeline.inputs, ctx);
  for (const [name, input] of Object.entries(pipeline.inputs ?? {})) {
    if (Object.hasOwn(ctx, name)) continue;
    if (input.default !== undefined) setOwn(ctx, name, input.default);
    else if (input.required !== false) {
      throw new QanatError('schema', `The pipeline ${pipeline.name} needs the input "${name}". Add it to \`pass\`.`);
    }
  }
  if (pipeline.inputs !== undefined) {
    const validator = validators.get(scope.engine) ?? (await import('../../dsl/schema.ts'));
    validators.set(scope.engine, validator);
    const problems = validator.schemaProblems(pipeline.inputs, ctx, isFormat1(scope)).join('; ');
    if (problems)
      throw new QanatError('schema', `What \`pass\` gives the pipeline ${pipeline.name} is wrong at ${problems}.`);
  }
  return runBody(pipeline, { ...scope, ctx, item: undefined, acc: undefined, names: undefined });
}

export function runMatch(step: MatchStep, scope: Scope): Promise<Json> {
  const value = evaluate(step.on, scope);
  const chosen = labelsOf(value).map((label) => own(step.cases, label));
  const found = chosen.find((candidate) => candidate !== undefined);
  if (found === undefined) checkAbsent('The case', Object.keys(step.cases), value);
  const target = found ?? step.default;
  if (target !== undefined) return callTarget(target, { ...scope, afterWrite: step.afterWrite ?? scope.afterWrite });
  const labels = clip(Object.keys(step.cases).join(', '), 300);
  throw new QanatError(
    'expression',
    `No case matches ${preview(value, 100)}, and there is no default. Cases: ${labels}.`,
  );
}

function labelsOf(value: Json): string[] {
  if (value === null) return ['None', 'null'];
  if (typeof value === 'boolean') return value ? ['True', 'true'] : ['False', 'false'];
  if (typeof value !== 'object') return [String(value)];
  throw new QanatError('expression', `\`on\` must give text, a number, a boolean or null, not ${typeName(value)}.`);
}
