/** Results that stand in for steps: `qanat retry --set`, and the stubs of `qanat test`. */
import { kindOfWork } from '../dsl/dot/work.ts';
import { isRecoverable, QanatError } from '../dsl/errors.ts';
import type { Json } from '../dsl/json.ts';
import type { Step } from '../dsl/plan.ts';
import { namesStep } from '../dsl/step-pattern.ts';
import type { StepPattern, Stub } from '../protocol/order.ts';
import { performEffect } from './effect.ts';
import type { Scope } from './scope.ts';

export function matches(pattern: StepPattern, step: Step, path: string): boolean {
  if ('step' in pattern) return namesStep(pattern.step, path, step.output);
  if (step.kind === 'node') return pattern.tool === kindOfWork(step.work);
  return pattern.tool === (step.kind === 'tool' ? step.name : step.kind);
}

export async function applyStub(stub: Stub, step: Step, scope: Scope): Promise<Json> {
  if ('error' in stub) {
    // A DOT node then fails as its own verdict, so that a test can follow the edges of a failure.
    const isVerdict = step.kind === 'node' && isRecoverable(stub.error.kind) && stub.error.kind !== 'timeout';
    throw QanatError.from({
      ...stub.error,
      outcome: isVerdict ? { status: 'fail', text: stub.error.message } : undefined,
    });
  }
  if (!('schema' in step) || step.schema === undefined) return stub.result;
  // Only a worker can check a schema. It is asked on a thread of its own, so that a retry goes on reusing.
  const question = { step: scope.path, prompt: 'A result given for this step', schema: step.schema };
  const thread = { ...scope.thread, since: undefined, passes: [] };
  return performEffect({ type: 'answer', question, answer: stub.result }, { ...scope, thread, real: true }, 'stub');
}
