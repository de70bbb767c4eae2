import type { Json } from '../../common/json.ts';
import { checkReadable, shown } from '../../common/masks.ts';
import type { AskStep, Step } from '../../dsl/plan.ts';
import type { Question } from '../../protocol/messages.ts';
import type { Notify, Scope } from '../engine/engine.ts';
import { render, subPath } from '../engine/scope.ts';
import { runStep } from './run-step.ts';

export async function runAsk(step: AskStep, scope: Scope): Promise<Json> {
  const question = questionOf(step, render(step.prompt, scope));
  const notify = step.notify && notifying(step.notify, question.prompt);
  const answer = await scope.engine.ask(question, scope, step.timeoutMs, notify);
  return question.approval ? scope.pipe : answer;
}

function notifying(step: Step, prompt: string): Notify {
  return (url, scope) =>
    runStep(step, { ...scope, path: subPath(scope, 'notify'), names: { ...scope.names, question: { url, prompt } } });
}

/** Also for the human nodes of DOT. With neither choices nor a schema, it asks for an approval. */
export function questionOf({ choices, aliases, schema }: AskStep, prompt: string): Omit<Question, 'step'> {
  const approval = (choices === undefined && schema === undefined) || undefined;
  checkReadable(prompt);
  return {
    prompt: shown(prompt),
    choices: approval ? ['yes', 'no'] : choices,
    schema,
    approval,
    ...(aliases && { aliases }),
  };
}
