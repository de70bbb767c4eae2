/** Only a whole answer is an answer. */
import { type ErrorKind, QanatError } from '../../common/errors.ts';
import { clip } from '../../common/text.ts';
import { type AssistantMessage, textOf, toolCallsOf } from '../../protocol/model.ts';
import type { Allowance } from './budget.ts';
import type { Failure } from './failure.ts';
import type { Generated } from './generate.ts';
import type { Model } from './resolve.ts';

/** The words with which servers say that a model has finished by itself. */
const PROPER_ENDS = /^(stop|stop_sequence|end|end_turn|eos|eos_token|completed?|tool_calls?|tool_use|function_call)$/i;

function endedProperly({ unified, raw }: Generated['finishReason'], { provider }: Model): boolean {
  if (raw !== undefined) return PROPER_ENDS.test(raw);
  // OpenAI gives a reason only for a response that is incomplete. A simple compatible server may never give one.
  return provider === 'openai' ? unified !== 'other' && unified !== 'error' : provider === 'openai-compatible';
}

/** Why a reply cannot be used, if it cannot. */
export function whyNotWhole(
  { finishReason }: Generated,
  message: AssistantMessage,
  model: Model,
  allowance: Allowance,
): Failure | undefined {
  const { unified, raw = 'no reason given' } = finishReason;
  const [text, calls] = [textOf(message), toolCallsOf(message)];
  const failure = (cause: Failure['cause'], what: string, kind: ErrorKind = 'agent'): Failure => ({
    cause,
    error: new QanatError(kind, `The reply of the model '${model.name}' ${what}`.trim()),
  });

  if (unified === 'length' && allowance.limitedByCap) {
    const cut = `was cut off at ${allowance.outputTokens} tokens, all that max_cost_usd left for it.`;
    return failure(
      'final',
      `${cut} Raise the run's --max-cost if it has one, or safety.max_cost_usd in qanat.yaml.`,
      'limit',
    );
  }
  if (unified === 'length') {
    const advice = `Ask for less, or raise max_output_tokens on the step or under models.${model.name} in qanat.yaml.`;
    return failure('final', `was cut off by the length limit. ${advice}`);
  }
  if (unified === 'content-filter') return failure('final', `was refused or filtered (${raw}). ${clip(text, 500)}`);
  if (!endedProperly(finishReason, model)) return failure('temporary', `was interrupted (${raw}). ${clip(text, 500)}`);
  if (unified === 'tool-calls' && calls.length === 0)
    return failure('temporary', `announced a tool call, and had none. ${clip(text, 500)}`);
  return calls.length === 0 && text.trim() === '' ? failure('empty', 'was empty.') : undefined;
}
