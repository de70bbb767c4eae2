import type { LanguageModelV3, SharedV3ProviderOptions } from '@ai-sdk/provider';
import { quoteLongNumbers } from '../../common/parse-json.ts';
import type { Model } from './resolve.ts';

/** Replies are not streamed, and a long one takes more than the five minutes that `fetch` would wait. */
const REPLY_TIMEOUT_MS = 20 * 60_000;

interface Connection {
  baseURL: string;
  apiKey?: string;
  fetch: typeof fetch;
}

interface Provider {
  /** Always passed, or the package would take an address from the worker's own environment. */
  baseUrl: string;
  open(connection: Connection, id: string): Promise<LanguageModelV3>;
  /** False where enforcing a schema is refused beside tools, or silently keeps the model from calling them. */
  enforcesSchemaBesideTools(id: string): boolean;
  /** `strict`: the schema is of the narrow kind that OpenAI's strict mode takes. */
  options?(strict: boolean): SharedV3ProviderOptions;
  /** The most tokens that the provider adds to a prompt that has tools or a schema. */
  preambleTokens: number;
  /** The length of a reply under a cost cap, unless `max_output_tokens` is set. */
  cappedOutputTokens: number;
}

/** How the providers differ. */
export const PROVIDERS: Record<Model['provider'], Provider> = {
  anthropic: {
    baseUrl: 'https://api.anthropic.com/v1',
    open: async (connection, id) => (await import('@ai-sdk/anthropic')).createAnthropic(connection)(id),
    enforcesSchemaBesideTools: () => true,
    preambleTokens: 800,
    cappedOutputTokens: 16_384,
  },
  openai: {
    baseUrl: 'https://api.openai.com/v1',
    open: async (connection, id) => (await import('@ai-sdk/openai')).createOpenAI(connection).responses(id),
    enforcesSchemaBesideTools: () => true,
    // With `store`, a later turn would only point at items that the provider may have forgotten by then.
    options: (strictJsonSchema) => ({ openai: { store: false, strictJsonSchema } }),
    preambleTokens: 100,
    cappedOutputTokens: 16_384,
  },
  google: {
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
    open: async (connection, id) => (await import('@ai-sdk/google')).createGoogleGenerativeAI(connection)(id),
    enforcesSchemaBesideTools: (id) => !/gemini-[12]\b|gemma/.test(id),
    preambleTokens: 100,
    cappedOutputTokens: 16_384,
  },
  'openai-compatible': {
    baseUrl: '',
    // The package files a Gemini thought signature under this name, and sends back only what it finds under `google`.
    open: async (connection, id) =>
      (await import('@ai-sdk/openai-compatible'))
        .createOpenAICompatible({ ...connection, name: 'google', supportsStructuredOutputs: true })
        .chatModel(id),
    enforcesSchemaBesideTools: () => false,
    options: (strictJsonSchema) => ({ openaiCompatible: { strictJsonSchema } }),
    preambleTokens: 200,
    cappedOutputTokens: 8_192,
  },
};

async function createFetch(): Promise<typeof fetch> {
  const undici = await import('undici');
  const dispatcher = new undici.Agent({ headersTimeout: REPLY_TIMEOUT_MS, bodyTimeout: REPLY_TIMEOUT_MS });
  return async (url, init) => {
    const response = await undici.fetch(String(url), { ...(init as object), dispatcher });
    const { status, statusText, ok } = response;
    const text = await response.text();
    // Anthropic and Google send arguments as JSON objects, in which the package would round a long number.
    return new Response((ok ? quoteLongNumbers(text) : text) || null, {
      status,
      statusText,
      headers: [...response.headers],
    });
  };
}

let sharedFetch: Promise<typeof fetch> | undefined;

export const addressOf = (model: Model): string => model.base_url ?? PROVIDERS[model.provider].baseUrl;

/** Loads the provider's package, and no other. */
export async function openModel(model: Model): Promise<LanguageModelV3> {
  sharedFetch ??= createFetch();
  const connection = { baseURL: addressOf(model), apiKey: model.key, fetch: await sharedFetch };
  return PROVIDERS[model.provider].open(connection, model.model);
}
