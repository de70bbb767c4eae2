/** Results that stand in for steps: `qanat retry --set`, and the stubs of `qanat test`. */

import { isRecoverable, QanatError } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import { preview } from '../common/text.ts';
import { namesStep } from '../dsl/analysis/step-names.ts';
import { formulasOf } from '../dsl/analysis/walk.ts';
import { kindOfWork } from '../dsl/dot/work.ts';
import { isTruthy } from '../dsl/expression/values.ts';
import type { AskStep, Step } from '../dsl/plan.ts';
import type { StepPattern, Stub, StubResult } from '../protocol/request.ts';
import { withAttempts } from './attempts.ts';
import { performEffect } from './effect.ts';
import { evaluate, render, type Scope } from './scope.ts';

export function matches(pattern: StepPattern, step: Step, path: string): boolean {
  if ('step' in pattern) return namesStep(pattern.step, path, step.output);
  if (step.kind === 'node') return pattern.tool === kindOfWork(step.work);
  return pattern.tool === (step.kind === 'tool' ? step.name : step.kind);
}

export function standsIn(stub: Stub, step: Step, scope: Scope): boolean {
  return matches(stub, step, scope.path) && (stub.if === undefined || isTruthy(evaluate(stub.if, scope)));
}

export function applyStub(stub: Stub, step: Step, scope: Scope): Promise<Json> {
  return scope.charter.real === undefined ? give(nextOf(stub, scope), step, scope) : rehearse(stub, step, scope);
}

/** In a test, a step does all but its effect: a prompt that reads what is not there fails, and a failure is retried. */
async function rehearse(stub: Stub, step: Step, scope: Scope): Promise<Json> {
  if (['shell', 'tool', 'agent', 'ask'].includes(step.kind))
    for (const { source, isTemplate } of formulasOf(step)) (isTemplate ? render : evaluate)(source, scope);
  const retry = 'retry' in step && step.retry ? { ...step.retry, delayMs: 0 } : undefined;
  const result = await withAttempts(retry, scope, (attempt) => give(nextOf(stub, attempt), step, attempt));
  const question = step.kind === 'node' && 'ask' in step.work ? step.work.ask : step;
  return question.kind === 'ask' ? takeAnswer(result, question, scope) : result;
}

function nextOf(stub: Stub, { charter, thread }: Scope): StubResult {
  if (!('calls' in stub)) return stub;
  const key = String(charter.stubs?.indexOf(stub));
  const index = Math.max(thread.calls?.[key] ?? 0, thread.firstCall ?? 0);
  thread.calls = { ...thread.calls, [key]: index + 1 };
  return stub.calls[Math.min(index, stub.calls.length - 1)] as StubResult;
}

async function give(standIn: StubResult, step: Step, scope: Scope): Promise<Json> {
  if ('error' in standIn) {
    const { kind, message } = standIn.error;
    // A DOT node then fails as its own verdict, so that a test can follow the edges of a failure.
    const isVerdict = step.kind === 'node' && isRecoverable(kind) && kind !== 'timeout';
    throw new QanatError(kind, message, isVerdict ? { outcome: { status: 'fail', text: message } } : {});
  }
  if (!('schema' in step) || step.schema === undefined) return standIn.result;
  // Only a worker can check a schema. It is asked on a thread of its own, so that a retry goes on reusing.
  const question = { step: scope.path, prompt: 'A result given for this step', schema: step.schema };
  const thread = { ...scope.thread, since: undefined, passes: [] };
  return performEffect({ type: 'answer', question, answer: standIn.result }, { ...scope, thread, real: true }, 'stub');
}

/** The stub of a question is what a person would answer. */
function takeAnswer(answer: Json, { choices, schema }: AskStep, scope: Scope): Json {
  if (schema !== undefined) return answer;
  const allowed = choices ?? ['yes', 'no'];
  if (!allowed.includes(answer as string))
    throw new QanatError('invalid', `The stub answers ${preview(answer, 80)}. The choices are ${allowed.join(', ')}.`);
  if (choices !== undefined) return answer;
  if (answer === 'no') throw new QanatError('rejected', 'The answer was no.');
  return scope.pipe;
}
