/** The one layer that retries a model: the provider packages do not, and Temporal sees only the outcome. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { LanguageModelV3GenerateResult } from '@ai-sdk/provider';
import { QanatError } from '../../common/errors.ts';
import type { EffectContext } from '../effects/performer.ts';
import { type Allowance, reserve } from './budget.ts';
import { classify, type Failure } from './failure.ts';
import { factsOf, type ModelFacts } from './prices.ts';
import { openModel } from './providers.ts';
import { ModelRequest, type Turn } from './request.ts';
import type { Model } from './resolve.ts';

const FIRST_DELAY_MS = 500;
/** A model is given up sooner while there is another to fall back on. */
const RETRY_POLICIES = {
  withFallback: { attempts: 3, longestWaitMs: 30_000 },
  last: { attempts: 6, longestWaitMs: 10 * 60_000 },
};

export interface ModelResponse {
  model: Model;
  facts: ModelFacts;
  allowance: Allowance;
  response: LanguageModelV3GenerateResult;
}

async function callModel(
  turn: Turn,
  model: Model,
  isLast: boolean,
  context: EffectContext,
): Promise<ModelResponse | Failure> {
  const { signal } = context;
  const { attempts, longestWaitMs } = isLast ? RETRY_POLICIES.last : RETRY_POLICIES.withFallback;
  const [sdk, facts] = await Promise.all([openModel(model), factsOf(model)]);
  const request = new ModelRequest(turn, model, facts);
  const { inputTokens, outputTokens } = request;
  const allowance = await reserve(turn.effect, { model, facts, inputTokens, outputTokens }, context);

  for (let attempt = 1; ; ) {
    try {
      const options = { ...request.options(), maxOutputTokens: allowance.outputTokens, abortSignal: signal };
      return { model, facts, allowance, response: await sdk.doGenerate(options) };
    } catch (thrown) {
      signal.throwIfAborted();
      const failure = classify(thrown, model);
      if (failure.cause === 'overflow' && request.shrink()) continue;
      if (failure.cause === 'format' && request.relax()) continue;
      const waitMs = failure.waitMs ?? FIRST_DELAY_MS * 2 ** (attempt - 1) * (0.5 + Math.random() / 2);
      if (failure.cause !== 'temporary' || attempt === attempts || waitMs > longestWaitMs) return failure;
      await sleep(waitMs, undefined, { signal });
      attempt++;
    }
  }
}

/** Goes on to the next model only when one is unavailable or too small: a wrong key or request must be seen. */
export async function callChain(turn: Turn, chain: Model[], context: EffectContext): Promise<ModelResponse> {
  // A conversation that has fallen back stays there: each model can read only its own reasoning.
  const previous = turn.messages.findLast((message) => message.role === 'assistant')?.model;
  const order = chain.toSorted((a, b) => Number(b.name === previous) - Number(a.name === previous));
  const messages: string[] = [];
  for (const model of order) {
    const result = await callModel(turn, model, model === order.at(-1), context);
    if ('response' in result) return result;
    messages.push(result.error.message);
    if (result.cause === 'final' || result.cause === 'format')
      throw new QanatError(result.error.kind, messages.join('\n'));
  }
  throw new QanatError('agent', messages.join('\n'));
}
