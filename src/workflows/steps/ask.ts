import type { Json } from '../../common/json.ts';
import { checkReadable, shown } from '../../common/masks.ts';
import type { AskStep } from '../../dsl/plan.ts';
import type { Question } from '../../protocol/messages.ts';
import type { Scope } from '../engine/engine.ts';
import { render } from '../engine/scope.ts';

export async function runAsk(step: AskStep, scope: Scope): Promise<Json> {
  const question = questionOf(step, render(step.prompt, scope));
  const answer = await scope.engine.ask(question, scope, step.timeoutMs);
  return question.approval ? scope.pipe : answer;
}

/** Also for the human nodes of DOT. With neither choices nor a schema, it asks for an approval. */
export function questionOf({ choices, schema }: AskStep, prompt: string): Omit<Question, 'step'> {
  const approval = (choices === undefined && schema === undefined) || undefined;
  checkReadable(prompt);
  return { prompt: shown(prompt), choices: approval ? ['yes', 'no'] : choices, schema, approval };
}
