import { QanatError } from '../../common/errors.ts';
import type { Model } from './resolve.ts';

export interface Tokens {
  /** Includes `cached`. */
  input: number;
  cached?: number;
  output: number;
}

/** What is known of a model before it is called. */
export interface ModelFacts {
  /** In USD. Absent when the price is unknown. */
  cost?: (tokens: Tokens) => number;
  contextWindow?: number;
}

/** Looks in the table that ships with the package, which never touches the network. */
async function listedFacts({ provider, base_url, model }: Model): Promise<ModelFacts> {
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  // A model's name alone says nothing of what some other host charges for it.
  const host = base_url && findProvider({ providerApiUrl: base_url })?.id;
  const providerId = host || (provider === 'openai-compatible' ? undefined : provider);
  const listed = providerId && calcPrice({}, model, { providerId });
  if (!listed) return {};
  const cost = ({ input, cached = 0, output }: Tokens) => {
    const usage = { input_tokens: input, cache_read_tokens: Math.min(cached, input), output_tokens: output };
    return calcPrice(usage, model, { providerId })?.total_price ?? 0;
  };
  const priced = Object.keys(listed.model_price).length > 0;
  return { cost: priced ? cost : undefined, contextWindow: listed.model.context_window ?? undefined };
}

/** qanat.yaml wins over the table. */
export async function factsOf(model: Model): Promise<ModelFacts> {
  const listed = await listedFacts(model);
  const { price } = model;
  return {
    cost: price ? ({ input, output }) => (input * price.input + output * price.output) / 1e6 : listed.cost,
    contextWindow: model.context_window ?? listed.contextWindow,
  };
}

/** For a run under a cost cap, which cannot be kept without a price. */
export function requirePrice({ name, model }: Model, { cost }: ModelFacts): (tokens: Tokens) => number {
  if (cost) return cost;
  throw new QanatError(
    'setup',
    `max_cost_usd is set, but the price of the model '${name}' (${model}) is unknown. In qanat.yaml, add ` +
      `price: {input: 3, output: 15} to models.${name}, with its own rates in USD per million tokens (0 if it is free).`,
  );
}
