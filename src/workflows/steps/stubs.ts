/** Results that are given in place of running a step: `qanat retry --set`, and the stubs of `qanat test`. */

import { isRecoverable, QanatError } from '../../common/errors.ts';
import { isMap, type Json } from '../../common/json.ts';
import { preview } from '../../common/text.ts';
import { namesStep, type StepName } from '../../dsl/analysis/step-names.ts';
import { formulasOf, isRepeated } from '../../dsl/analysis/walk.ts';
import type { NodeStep } from '../../dsl/dot/plan.ts';
import { kindOfWork } from '../../dsl/dot/work.ts';
import { isTruthy } from '../../dsl/expression/values.ts';
import { STEP_KINDS } from '../../dsl/kinds.ts';
import type { AskStep, Step } from '../../dsl/plan.ts';
import { choiceFor } from '../../protocol/messages.ts';
import type { StepPattern, Stub, StubResult } from '../../protocol/request.ts';
import { aside } from '../engine/branch.ts';
import type { Scope } from '../engine/engine.ts';
import { resultOf } from '../engine/errors.ts';
import { evaluate, render } from '../engine/scope.ts';
import { withAttempts } from './attempts.ts';
import { endNode, failed, passed } from './dot/result.ts';

export function matches(pattern: StepPattern, step: Step, name: StepName): boolean {
  if ('step' in pattern) return namesStep(pattern.step, name);
  if (step.kind === 'node') return pattern.tool === kindOfWork(step.work);
  return pattern.tool === (step.kind === 'tool' ? step.name : step.kind);
}

export function findStub(step: Step, name: StepName, scope: Scope): Stub | undefined {
  return scope.config.stubs?.find(
    (stub) => matches(stub, step, name) && (stub.if === undefined || isTruthy(evaluate(stub.if, scope))),
  );
}

export function applyStub(stub: Stub, step: Step, scope: Scope): Promise<Json> {
  if (step.kind === 'node') return stubNode(nextOf(stub, scope), step, scope);
  return scope.config.real === undefined ? give(nextOf(stub, scope), step, scope) : stubInTest(stub, step, scope);
}

/** In a test, a step does all but its effect: a prompt that reads what is not there fails, and a failure is retried. */
async function stubInTest(stub: Stub, step: Step, scope: Scope): Promise<Json> {
  const { hasEffect, takesTime } = STEP_KINDS[step.kind];
  for (const formula of hasEffect || takesTime ? formulasOf(step) : []) {
    const { source, isTemplate, path } = formula;
    if (path[0] !== 'label' && !isRepeated(step, formula)) (isTemplate ? render : evaluate)(source, scope);
  }
  const retry = 'retry' in step && step.retry ? { ...step.retry, delayMs: 0 } : undefined;
  const result = await withAttempts(retry, scope, (attempt) => give(nextOf(stub, attempt), step, attempt));
  return step.kind === 'ask' ? takeAnswer(result, step, scope) : result;
}

/** An error makes a DOT node fail, so that a test can follow the edges of a failure. A timeout ends the run. */
async function stubNode(given: StubResult, step: NodeStep, scope: Scope): Promise<Json> {
  if ('result' in given) {
    const isChecked = scope.config.real !== undefined || step.visit !== undefined;
    const result = isChecked && 'ask' in step.work ? takeAnswer(given.result, step.work.ask, scope) : given.result;
    return endNode(step, scope, passed(step, scope.pipe as string, result));
  }
  const error = QanatError.from(given.error);
  if (!isRecoverable(error.kind) || error.kind === 'timeout') throw error;
  return endNode(step, scope, failed(error, error.message));
}

function nextOf(stub: Stub, { config, branch }: Scope): StubResult {
  if (!('calls' in stub)) return stub;
  const key = String(config.stubs?.indexOf(stub));
  const index = Math.max(branch.calls?.[key] ?? 0, branch.firstCall ?? 0);
  branch.calls = { ...branch.calls, [key]: index + 1 };
  return stub.calls[Math.min(index, stub.calls.length - 1)] as StubResult;
}

async function give(given: StubResult, step: Step, scope: Scope): Promise<Json> {
  if ('error' in given) throw QanatError.from(given.error);
  if (step.isolate) return giveIsolated(given.result, step, scope);
  if (!('schema' in step) || step.schema === undefined) return given.result;
  // Only a worker can check a schema.
  const effect = { type: 'validation', schema: step.schema, value: given.result } as const;
  return scope.engine.effect(effect, { ...scope, branch: aside(scope.branch), real: true }, 'stub').then(resultOf);
}

/** The stub of an isolated step is its whole result. It may leave out an empty `diff` and `files`. */
async function giveIsolated(given: Json, step: Step, scope: Scope): Promise<Json> {
  if (!isMap(given) || given.result === undefined)
    throw new QanatError('invalid', `An isolated step gives {result, diff, files}, not ${preview(given, 80)}.`);
  const result = await give({ result: given.result }, { ...step, isolate: undefined }, scope);
  return { diff: '', files: [], ...given, result };
}

/** The stub of a question is what a person would answer. */
function takeAnswer(given: Json, step: AskStep, scope: Scope): Json {
  const { choices, schema } = step;
  const answer = choiceFor(step, given);
  if (schema !== undefined) return answer;
  const allowed = choices ?? ['yes', 'no'];
  if (!allowed.includes(answer as string))
    throw new QanatError('invalid', `The stub answers ${preview(answer, 80)}. The choices are ${allowed.join(', ')}.`);
  if (choices !== undefined) return answer;
  if (answer === 'no') throw new QanatError('rejected', 'The answer was no.');
  return scope.pipe;
}
