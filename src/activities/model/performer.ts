import { QanatError } from '../../common/errors.ts';
import { type Json, own } from '../../common/json.ts';
import { clip, plural } from '../../common/text.ts';
import type { ModelEffect } from '../../protocol/effects.ts';
import { type AssistantMessage, type Reply, textOf, toolCallsOf } from '../../protocol/model.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import type { Done } from '../effects/work.ts';
import { readValue } from './answer.ts';
import { Bill, reportCost } from './budget.ts';
import { type Answer, callChain } from './call.ts';
import { saveTurn } from './conversation.ts';
import { chosenName, type Model, resolveChain } from './resolve.ts';
import { resolveTurn, type Turn } from './turn.ts';

/** The settings of a model that do not change what it replies, so that fixing them makes a retry pay for nothing again. */
const NO_PART_OF_INPUT = ['base_url', 'api_key_env', 'headers', 'price', 'limits', 'fallback'];
const MAX_CALLS_TOGETHER = 8;

async function takeTurn(turn: Turn, chain: Model[], context: EffectContext): Promise<Done> {
  const { effect } = turn;
  const maxTurns = context.settings.config.agent.max_turns;
  const bill = new Bill(effect, context);
  let answer: Answer;
  try {
    answer = await callChain(chain, { turn, bill, context }).finally(() => bill.close());
  } catch (error) {
    if (!(error instanceof QanatError) || bill.lastModel === undefined) throw error;
    // Only an effect with a result can say what it has spent.
    const message: AssistantMessage = { role: 'assistant', model: bill.lastModel, parts: [] };
    const broken = { kind: error.kind, message: error.message };
    return { result: { message, digest: '', maxTurns, broken } satisfies Reply, spend: bill.spend };
  }

  const { message } = answer;
  const batches = batchesOf(message, turn);
  const warnings = answer.warnings.flatMap((each) => (each.type === 'unsupported' && each.details) || []);
  const reply: Reply = {
    message,
    digest: saveTurn(effect, message, context.notes),
    maxTurns,
    ...(batches.some((size) => size > 1) && { batches }),
    ...(effect.turn === 1 && warnings.length > 0 && { warnings }),
    ...(effect.schema && toolCallsOf(message).length === 0 && readValue(textOf(message), effect.schema)),
  };
  return { result: reply, spend: bill.spend };
}

/** Calls that follow one another and only read may run together. */
function batchesOf(message: AssistantMessage, { tools }: Turn): number[] {
  const batches: { size: number; reads: boolean }[] = [];
  for (const call of toolCallsOf(message)) {
    const reads = tools.some(({ name, readOnly }) => name === call.tool && readOnly);
    const last = batches.at(-1);
    if (reads && last?.reads && last.size < MAX_CALLS_TOGETHER) last.size++;
    else batches.push({ size: 1, reads });
  }
  return batches.map(({ size }) => size);
}

/** Performs one turn of an agent. The loop around it is in the workflow. */
export const modelPerformer: Performer<ModelEffect> = {
  // The schema is here because the model is shown it. `after` stands for all earlier turns, resent or not.
  // A message has the digest of each of its attachments.
  input: ({ grant, model, system, after, messages, schema, maxOutputTokens, contextWindow, temperature, ...more }) =>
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
      reasoning: more.reasoning,
      providerOptions: more.providerOptions,
      examples: more.examples,
    }) as Json,

  reuseInput(effect, { run, settings }) {
    const { identities, models } = settings.config;
    const identity = effect.grant.identity ?? run.launcher;
    const entry = own(models, chosenName({ identity, model: effect.model }, settings)) ?? {};
    const kept = Object.entries(entry).filter(([key]) => !NO_PART_OF_INPUT.includes(key));
    return [modelPerformer.input(effect), own(identities, identity)?.instructions, kept.sort()] as Json;
  },

  describe: ({ messages }) =>
    messages.map((message) => (message.role === 'user' ? message.text.join('') : '')).join('') ||
    `the results of ${plural(messages.length, 'tool call')}`,

  async prepare(effect, context) {
    const identity = effect.grant.identity ?? context.run.launcher;
    const chain = resolveChain({ identity, model: effect.model }, context.settings);
    const turn = await resolveTurn(effect, identity, context);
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
