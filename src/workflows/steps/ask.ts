import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { AskStep } from '../../dsl/plan.ts';
import type { AnswerEffect } from '../../protocol/effects.ts';
import type { Question } from '../../protocol/messages.ts';
import { dispatch } from '../dispatch.ts';
import { callFor, follow, resultOf } from '../effect.ts';
import { awaitAnswer } from '../questions.ts';
import { render, type Scope } from '../scope.ts';

export async function runAsk({ prompt, choices, schema, timeoutMs }: AskStep, scope: Scope): Promise<Json> {
  const approval = choices === undefined && schema === undefined;
  const question = { prompt: render(prompt, scope), choices: approval ? ['yes', 'no'] : choices, schema };
  const answer = await ask({ ...question, approval: approval || undefined }, scope, timeoutMs);
  return approval ? scope.pipe : answer;
}

/** Waits for a person's answer, holding no worker. A retry reuses the answer that the old run got. */
export async function ask(question: Omit<Question, 'step'>, scope: Scope, timeoutMs?: number): Promise<Json> {
  const effect: AnswerEffect = { type: 'answer', question: { step: scope.path, ...question } };
  const call = { ...callFor(effect, scope, ''), effect };
  const { charter, thread } = scope;
  const summary = `${charter.name}: ${scope.path} earlier answer`;
  const earlier = call.since === undefined ? undefined : await dispatch({ call, charter, thread, summary });
  const outcome = earlier?.reused === undefined ? await awaitAnswer(call, scope, timeoutMs) : earlier;
  if (outcome === undefined) {
    scope.stop.check();
    throw new QanatError('timeout', `Nobody answered within ${(timeoutMs as number) / 1000} s.`);
  }
  follow(outcome, scope);
  return resultOf(outcome);
}
