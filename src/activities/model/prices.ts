import type { LanguageModelV3Usage } from '@ai-sdk/provider';
import { QanatError } from '../../common/errors.ts';
import { isMap } from '../../common/json.ts';
import { lazily } from '../../common/memoise.ts';
import type { Spend } from '../../protocol/result.ts';
import type { Model } from './resolve.ts';

/** What Anthropic charges for a write to its cache, against plain input. */
const CACHE_WRITE_FACTOR = 1.25;

export interface Tokens {
  /** Includes those that were read from the provider's cache, and those that were written to it. */
  input: number;
  cached?: number;
  written?: number;
  output: number;
}

type Priced = Pick<Model, 'provider' | 'model' | 'base_url' | 'price' | 'context_window'>;

/** What is known of a model before it is called. */
export interface ModelFacts {
  /** In USD. Absent when the price is unknown. */
  cost?: (tokens: Tokens) => number;
  contextWindow?: number;
}

const loadTable = lazily(() => import('@pydantic/genai-prices'));

/** Looks in the table that ships with the package, which never touches the network. */
async function listedFacts({ provider, base_url, model }: Priced): Promise<ModelFacts> {
  const { calcPrice, findProvider } = await loadTable();
  // A model's name alone says nothing of what some other host charges for it.
  const host = base_url && findProvider({ providerApiUrl: base_url })?.id;
  const providerId = host || (provider === 'openai-compatible' ? undefined : provider);
  const listed = providerId && calcPrice({}, model, { providerId });
  if (!listed) return {};
  const cost = ({ input, cached = 0, written = 0, output }: Tokens) => {
    const usage = {
      input_tokens: input,
      cache_read_tokens: cached,
      cache_write_tokens: written,
      output_tokens: output,
    };
    return calcPrice(usage, model, { providerId })?.total_price ?? 0;
  };
  const priced = Object.keys(listed.model_price).length > 0;
  return { cost: priced ? cost : undefined, contextWindow: listed.model.context_window ?? undefined };
}

/** A rate that qanat.yaml leaves out is taken so that the cost is not too low. */
function costAt(price: NonNullable<Model['price']>, { provider }: Priced): ModelFacts['cost'] {
  const usualWrite = price.input * (provider === 'anthropic' ? CACHE_WRITE_FACTOR : 1);
  const { cached_input = price.input, cache_write = usualWrite } = price;
  return ({ input, cached = 0, written = 0, output }) => {
    const plain = input - cached - written;
    return (plain * price.input + cached * cached_input + written * cache_write + output * price.output) / 1e6;
  };
}

/** qanat.yaml wins over the table. */
export async function factsOf(model: Priced): Promise<ModelFacts> {
  const listed = await listedFacts(model);
  const { price } = model;
  return {
    cost: price ? costAt(price, model) : listed.cost,
    contextWindow: model.context_window ?? listed.contextWindow,
  };
}

/** For a run under a cost cap, which cannot be kept without a price. */
export function requirePrice(
  { name, model }: Pick<Model, 'name' | 'model'>,
  { cost }: ModelFacts,
): (tokens: Tokens) => number {
  if (cost) return cost;
  throw new QanatError(
    'setup',
    `max_cost_usd is set, but the price of the model '${name}' (${model}) is unknown. In qanat.yaml, add ` +
      `price: {input: 3, output: 15} to models.${name}, with its own rates in USD per million tokens (0 if it is free).`,
  );
}

export function spendOf({ inputTokens, outputTokens, raw }: LanguageModelV3Usage, { cost }: ModelFacts): Spend {
  const [input = 0, output = 0] = [inputTokens.total, outputTokens.total];
  // OpenRouter reports its writes in a field that the package does not read.
  const details = isMap(raw?.prompt_tokens_details) ? raw.prompt_tokens_details : {};
  const cached = Math.min(inputTokens.cacheRead ?? 0, input);
  const written = Math.min(inputTokens.cacheWrite ?? (Number(details.cache_write_tokens) || 0), input - cached);
  const isKnown = inputTokens.total !== undefined && outputTokens.total !== undefined;
  return {
    input_tokens: input,
    output_tokens: output,
    cached_input_tokens: cached,
    cache_write_tokens: written,
    reasoning_tokens: outputTokens.reasoning,
    cost_usd: isKnown && cost ? cost({ input, cached, written, output }) : null,
  };
}
