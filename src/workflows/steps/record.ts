/** Opens and closes the record of a step, and names the step in its errors. */
import type { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { itemLabel, renderLabel } from '../../dsl/analysis/label.ts';
import { STEP_KINDS } from '../../dsl/kinds.ts';
import type { Step } from '../../dsl/plan.ts';
import type { StepRecord } from '../../protocol/records.ts';
import type { Scope } from '../engine/engine.ts';
import { asQanatError } from '../engine/errors.ts';

export type StepScope = Scope & { record: StepRecord };

/** Gives the step's own scope. `isItem`: it is the `do` of a loop. */
export function beginStep(step: Step, outer: Scope, isItem: boolean): StepScope {
  const label = renderLabel(step, outer) ?? (isItem ? itemLabel(outer.item ?? null) : undefined);
  const scope = { ...outer, record: outer.engine.records.begin(step, outer, label) };
  // Labels add to the size of payloads, which decides when a history is full. Format 1 had none.
  if (label !== undefined && outer.config.context.format !== undefined) scope.label = label;
  return scope;
}

/** Without a result, the step was skipped. */
export function endStep(step: Step, scope: StepScope, isItem: boolean, output?: Json): void {
  const input = output === undefined ? undefined : inputOf(step, scope, isItem);
  scope.engine.records.end(scope.record, scope, { input, output });
}

/** Gives the error to throw. */
export function failStep(error: unknown, step: Step, scope: StepScope, isItem: boolean): QanatError {
  const failure = locate(error, step, scope);
  const { sample, step: path } = failure.details;
  const ending = sample && path === scope.path ? { output: sample.results } : { error: failure.fault };
  scope.engine.records.end(scope.record, scope, { input: inputOf(step, scope, isItem), ...ending });
  return failure;
}

/** Names the step in an error, unless a step inside it is named there already. */
export function locate(error: unknown, step: Step, { path, file, label }: Scope): QanatError {
  const failure = asQanatError(error);
  if (failure.details.step === undefined) {
    Object.assign(failure.details, { step: path, file, line: step.at.line }, label !== undefined && { label });
  }
  return failure;
}

/** The input of an effect comes from its outcome, in which the worker has masked it. */
function inputOf(step: Step, scope: Scope, isItem: boolean): Json | undefined {
  if (STEP_KINDS[step.kind].hasEffect) return undefined;
  return isItem ? scope.item : scope.pipe;
}
