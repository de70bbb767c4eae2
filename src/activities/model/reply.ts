/** What a provider's response means for the step. */
import { clip } from '../../common/text.ts';
import { type AssistantMessage, type Reply, textOf } from '../../protocol/model.ts';
import type { Spend } from '../../protocol/result.ts';
import type { Answer } from './call.ts';

export function spendOf({ response: { usage }, tariff, allowance }: Answer): Spend {
  const { total: input, cacheRead: cached } = usage.inputTokens;
  const output = usage.outputTokens.total;
  const known = input !== undefined && output !== undefined;
  return {
    input_tokens: input ?? 0,
    output_tokens: output ?? 0,
    cost_usd: known && tariff.cost ? tariff.cost({ input, cached, output }) : null,
    ...(allowance.usd !== undefined && { reserved_usd: allowance.usd }),
  };
}

/** Why the reply cannot be used, if it did not come to a proper end. */
export function breakOf({ response, model, allowance }: Answer, message: AssistantMessage): Reply['broken'] {
  const { unified, raw } = response.finishReason;
  const reply = `The reply of the model '${model.name}'`;
  if (unified === 'length' && allowance.scarce)
    return {
      kind: 'limit',
      message:
        `${reply} was cut off at ${allowance.outputTokens} tokens, all that max_cost_usd left for it. ` +
        'Raise safety.max_cost_usd in qanat.yaml.',
    };
  if (unified === 'length')
    return {
      kind: 'agent',
      message:
        `${reply} was cut off by the length limit. ` +
        `Ask for less, or raise models.${model.name}.max_output_tokens in qanat.yaml.`,
    };
  // Compatible servers have their own words for a proper end, which all arrive as `other`.
  const suspect = model.provider !== 'openai-compatible' && raw !== undefined;
  const unfinished = unified === 'other' && (suspect || message.parts.length === 0);
  if (unified !== 'content-filter' && unified !== 'error' && !unfinished) return undefined;
  const how = unified === 'content-filter' ? 'was refused or filtered' : 'was broken off';
  return {
    kind: 'agent',
    message: `${reply} ${how} (${raw ?? 'no reason given'}). ${clip(textOf(message), 500)}`.trim(),
  };
}
