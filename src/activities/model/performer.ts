import { QanatError } from '../../common/errors.ts';
import { type Json, own } from '../../common/json.ts';
import { clip, plural } from '../../common/text.ts';
import type { ModelEffect } from '../../protocol/effects.ts';
import { type AssistantMessage, type Reply, textOf, toolCallsOf } from '../../protocol/model.ts';
import type { Spend } from '../../protocol/result.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import type { Done } from '../effects/work.ts';
import { toolsForAgent } from '../tools/grants.ts';
import { reportCost } from './budget.ts';
import type { ModelResponse } from './call.ts';
import { callChain } from './call.ts';
import { loadConversation, saveTurn } from './conversation.ts';
import type { Turn } from './request.ts';
import { type Model, resolveChain } from './resolve.ts';
import { readValue, schemaInstruction } from './structured.ts';
import { fromSdkContent } from './wire.ts';

/** The settings of a model that do not change what it replies, so that fixing them makes a retry pay for nothing again. */
const NO_PART_OF_INPUT = ['base_url', 'api_key_env', 'price', 'fallback'];

async function takeTurn(turn: Turn, chain: Model[], context: EffectContext): Promise<Done> {
  const { effect, tools } = turn;
  const modelResponse = await callChain(turn, chain, context);
  const parts = fromSdkContent(modelResponse.response.content, tools);
  const message: AssistantMessage = { role: 'assistant', model: modelResponse.model.name, parts };
  const broken = whyBroken(modelResponse, message);
  const reply: Reply = {
    message,
    digest: saveTurn(effect, message, context.notes),
    maxTurns: context.settings.config.agent.max_turns,
    ...(broken && { broken }),
    ...(effect.schema && toolCallsOf(message).length === 0 && readValue(textOf(message), effect.schema)),
  };
  return { result: reply, spend: spendOf(modelResponse) };
}

/** Performs one turn of an agent. The loop around it is in the workflow. */
export const modelPerformer: Performer<ModelEffect> = {
  // The schema is here because the model is shown it. `after` stands for all earlier turns, resent or not.
  input: ({ grant, model, system, after, messages, schema, maxOutputTokens, contextWindow, temperature }) =>
    ({
      ...grant,
      model,
      system,
      after,
      messages,
      fields: schema?.fields,
      maxOutputTokens,
      contextWindow,
      temperature,
    }) as Json,

  reuseInput(effect, { run, settings: { config } }) {
    const identity = own(config.identities, effect.grant.identity ?? run.launcher);
    const entry = own(config.models, effect.model ?? identity?.model ?? 'default') ?? {};
    const settings = Object.entries(entry).filter(([key]) => !NO_PART_OF_INPUT.includes(key));
    return [modelPerformer.input(effect), identity?.instructions, settings.sort()] as Json;
  },

  describe: ({ messages }) =>
    messages.map((message) => (message.role === 'user' ? message.text.join('') : '')).join('') ||
    `the results of ${plural(messages.length, 'tool call')}`,

  async prepare(effect, context) {
    const { settings, run } = context;
    const identity = effect.grant.identity ?? run.launcher;
    const chain = resolveChain({ identity, model: effect.model }, settings);
    const messages = loadConversation(effect, context.notes);
    const tools = (await toolsForAgent(effect.grant, context)).map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema,
    }));
    const system = [
      own(settings.config.identities, identity)?.instructions,
      effect.system?.join(''),
      effect.schema && schemaInstruction(effect.schema),
    ];
    const turn = { effect, system: system.filter(Boolean).join('\n\n'), messages, tools };
    return { repeat: 'safe', run: () => takeTurn(turn, chain, context) };
  },

  checkResult(effect, result) {
    const { message, broken, problems, maxTurns } = result as Reply;
    if (broken) throw QanatError.from(broken);
    const outOfTurns = effect.turn >= (effect.maxTurns ?? maxTurns);
    if (problems && (effect.lastChance || outOfTurns))
      throw new QanatError(
        'schema',
        `The model's reply does not fit the schema ${effect.schema?.name}: ${problems.join('; ')}. ` +
          `It last said: ${clip(textOf(message), 300)}`,
      );
    if (outOfTurns && toolCallsOf(message).length > 0)
      throw new QanatError(
        'agent',
        `The agent was still calling tools after ${plural(effect.turn, 'turn')}. ` +
          'Narrow its task, or raise max_turns on the step or agent.max_turns in qanat.yaml.',
        { out_of_turns: true },
      );
  },

  afterOutcome: reportCost,
};

function spendOf({ response: { usage }, facts, allowance }: ModelResponse): Spend {
  const { total: input, cacheRead: cached } = usage.inputTokens;
  const output = usage.outputTokens.total;
  const known = input !== undefined && output !== undefined;
  return {
    input_tokens: input ?? 0,
    output_tokens: output ?? 0,
    cost_usd: known && facts.cost ? facts.cost({ input, cached, output }) : null,
    ...(allowance.usd !== undefined && { reserved_usd: allowance.usd }),
  };
}

/** Why the reply cannot be used, if it did not come to a proper end. */
function whyBroken({ response, model, allowance }: ModelResponse, message: AssistantMessage): Reply['broken'] {
  const { unified, raw } = response.finishReason;
  const reply = `The reply of the model '${model.name}'`;
  if (unified === 'length' && allowance.limitedByCap)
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
  const how = unified === 'content-filter' ? 'was refused or filtered' : 'was interrupted';
  return {
    kind: 'agent',
    message: `${reply} ${how} (${raw ?? 'no reason given'}). ${clip(textOf(message), 500)}`.trim(),
  };
}
