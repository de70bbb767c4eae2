/** The one layer that retries a model: the provider packages do not, and Temporal sees only the outcome. */
import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../../common/errors.ts';
import type { AssistantMessage } from '../../protocol/model.ts';
import type { EffectContext } from '../effects/performer.ts';
import type { TurnView } from '../logs/agent-log.ts';
import { withoutThoughts } from './answer.ts';
import type { Bill } from './budget.ts';
import { whyNotWhole } from './ending.ts';
import { classify, type Failure } from './failure.ts';
import { type Generated, generate, type Received } from './generate.ts';
import { Limiter } from './limiter.ts';
import { factsOf } from './prices.ts';
import { ModelRequest } from './request.ts';
import type { Model } from './resolve.ts';
import type { Turn } from './turn.ts';
import { fromSdkContent } from './wire.ts';

const FIRST_DELAY_MS = 500;
/** A model is given up sooner while there is another to fall back on. */
const RETRY_POLICIES = {
  withFallback: { attempts: 3, longestWaitMs: 30_000 },
  last: { attempts: 6, longestWaitMs: 10 * 60_000 },
};
/** A request that gets so many 429s while others pass is itself the cause. */
const MAX_REFUSALS = 100;

export interface Answer {
  message: AssistantMessage;
  warnings: Generated['warnings'];
}

/** What the requests of one turn share. */
export interface Call {
  turn: Turn;
  bill: Bill;
  context: EffectContext;
}

/** Sends the request once, when the run's caps and the model's limits allow it. */
async function send(request: ModelRequest, isLast: boolean, { turn, bill, context }: Call): Promise<Answer | Failure> {
  const { signal, agentLog, settings } = context;
  const { model, facts, inputTokens, outputTokens } = request;
  const allowance = await bill.reserve({ model, facts, inputTokens, outputTokens });
  const generation = request.generation(allowance.outputTokens, signal);

  const limiter = Limiter.of(model, context.workspace);
  agentLog?.show(() => ({ status: limiter.status }));
  const permit = await limiter.acquire({ limits: model.limits, ...request.likelyTokens, hasFallback: !isLast, signal });
  if ('error' in permit) return permit;

  const received: Received = { content: [] };
  agentLog?.show(() => viewOf(received, model));
  let generated: Generated;
  try {
    generated = await generate(model, generation, settings, received);
  } catch (thrown) {
    const failure = classify(thrown, model);
    const last = permit.failed(failure);
    signal.throwIfAborted();
    if (received.content.length > 0) bill.pay();
    return last;
  }
  const { content, usage, warnings } = generated;
  permit.answered((usage.inputTokens.total ?? Number.NaN) + (usage.outputTokens.total ?? Number.NaN));
  bill.pay(usage);
  request.noteAccepted();
  const message: AssistantMessage = { role: 'assistant', model: model.name, parts: fromSdkContent(content, turn) };
  return whyNotWhole(generated, message, model, allowance) ?? { message, warnings };
}

function viewOf({ content, tool }: Received, { name }: Model): TurnView {
  const text = withoutThoughts(content.map((part) => (part.type === 'text' ? part.text : '')).join(''));
  if (tool !== undefined) return { status: `${name} calls ${tool}`, model: name, text };
  if (text !== '') return { model: name, text };
  return { status: content.length > 0 ? `${name} is thinking` : `asks ${name}` };
}

async function callModel(model: Model, isLast: boolean, call: Call): Promise<Answer | Failure> {
  const { signal, agentLog } = call.context;
  const { attempts, longestWaitMs } = isLast ? RETRY_POLICIES.last : RETRY_POLICIES.withFallback;
  const request = new ModelRequest(call.turn, model, await factsOf(model));
  if (request.problem) return { cause: 'unusable', error: new QanatError('agent', request.problem) };

  for (let attempt = 1, refusals = 0; ; ) {
    const result = await send(request, isLast, call);
    if ('message' in result) return result;
    const { cause, features = [], error } = result;
    if (cause === 'rate' && ++refusals < MAX_REFUSALS) continue;
    if (cause === 'overflow' && (request.shrink() || request.drop('tool images'))) continue;
    if (cause === 'empty' && request.askAgain()) continue;
    if (features.some((feature) => request.drop(feature))) continue;
    const waitMs = result.waitMs ?? FIRST_DELAY_MS * 2 ** (attempt - 1) * (0.5 + Math.random() / 2);
    if (cause !== 'temporary' || attempt === attempts || waitMs > longestWaitMs) return result;
    attempt++;
    agentLog?.show(() => ({ status: `waits for attempt ${attempt} of ${attempts}. ${error.message}` }));
    await sleep(waitMs, undefined, { signal });
  }
}

/** Goes on to the next model only when one is unavailable or unfit: a wrong key or request must be seen. */
export async function callChain(chain: Model[], call: Call): Promise<Answer> {
  // A conversation that has fallen back stays there: each model can read only its own reasoning.
  const previous = call.turn.messages.slice(call.turn.stepStart).findLast((each) => each.role === 'assistant')?.model;
  const order = chain.toSorted((a, b) => Number(b.name === previous) - Number(a.name === previous));
  const errors: QanatError[] = [];
  for (const model of order) {
    const result = await callModel(model, model === order.at(-1), call);
    if ('message' in result) return result;
    errors.push(result.error);
    if (result.cause === 'final') break;
  }
  throw new QanatError((errors.at(-1) as QanatError).kind, errors.map(({ message }) => message).join('\n'));
}
