/** How the providers differ. */
import type { JSONObject, LanguageModelV3 } from '@ai-sdk/provider';
import { lazily } from '../../common/memoise.ts';
import type { Reasoning } from '../../dsl/plan.ts';
import type { Model } from './resolve.ts';

const MB = 1024 * 1024;
/** For the models that take a number of tokens to think with, and no level. */
const THINKING_TOKENS = { off: 0, low: 2048, medium: 8192, high: 24_576 };
const MIN_CLAUDE_THINKING_TOKENS = 1024;

const PACKAGES = {
  anthropic: lazily(() => import('@ai-sdk/anthropic')),
  openai: lazily(() => import('@ai-sdk/openai')),
  google: lazily(() => import('@ai-sdk/google')),
  compatible: lazily(() => import('@ai-sdk/openai-compatible')),
};

interface Connection {
  baseURL: string;
  apiKey?: string;
  headers?: Record<string, string>;
  fetch: typeof fetch;
}

interface Wishes {
  id: string;
  reasoning?: Reasoning;
  /** The schema, if there is one, is of the narrow kind that OpenAI's strict mode takes. */
  isStrict: boolean;
  maxOutputTokens?: number;
}

interface Provider {
  /** Always passed, or the package would take an address from the worker's own environment. */
  baseUrl: string;
  open(connection: Connection, id: string): Promise<LanguageModelV3>;
  /** False where enforcing a schema is refused beside tools, or silently keeps the model from calling them. */
  enforcesSchemaBesideTools(id: string): boolean;
  options(wishes: Wishes): { providerOptions: Record<string, JSONObject>; maxOutputTokens?: number };
  /** The most tokens that the provider adds to a prompt that has tools or a schema. */
  preambleTokens: number;
  /** The length of a reply under a cost cap, unless `max_output_tokens` is set. */
  cappedOutputTokens: number;
  /** The limits on files, which count them in base64. */
  media: { lacks?: string; imageBytes: number; requestBytes: number };
}

function claudeOptions({ id, reasoning, maxOutputTokens }: Wishes): ReturnType<Provider['options']> {
  const thinks = (anthropic: JSONObject) => ({ providerOptions: { anthropic } });
  if (reasoning === undefined) return thinks({});
  if (reasoning === 'off' && /opus-5-5|fable/.test(id)) return thinks({ effort: 'low' });
  if (reasoning === 'off') return thinks({ thinking: { type: 'disabled' } });
  if (/claude-[a-z]+-(4-[6-9]|[5-9])/.test(id)) return thinks({ thinking: { type: 'adaptive' }, effort: reasoning });
  const half = Math.floor((maxOutputTokens ?? Infinity) / 2);
  const budgetTokens = Math.max(MIN_CLAUDE_THINKING_TOKENS, Math.min(THINKING_TOKENS[reasoning], half));
  // The package adds the budget to the limit, which is meant for both. Anthropic refuses a limit that is too low for it.
  const rest = maxOutputTokens && { maxOutputTokens: maxOutputTokens - budgetTokens };
  return { ...thinks({ thinking: { type: 'enabled', budgetTokens } }), ...rest };
}

/** Some of OpenAI's models always think. `off` is then their lowest level. */
function openAiEffort(id: string, reasoning: Reasoning): string {
  if (reasoning !== 'off') return reasoning;
  return /^gpt-5(-|$)/.test(id) ? 'minimal' : /^(o\d|gpt-6(?!.*-(sol|luna|terra)))/.test(id) ? 'low' : 'none';
}

function geminiThinking(id: string, reasoning: Reasoning): JSONObject {
  if (/gemini-[12]\b/.test(id)) return { thinkingBudget: THINKING_TOKENS[reasoning] };
  return { thinkingLevel: reasoning !== 'off' ? reasoning : id.includes('pro') ? 'low' : 'minimal' };
}

export const PROVIDERS: Record<Model['provider'], Provider> = {
  anthropic: {
    baseUrl: 'https://api.anthropic.com/v1',
    open: async (connection, id) => (await PACKAGES.anthropic()).createAnthropic(connection)(id),
    enforcesSchemaBesideTools: () => true,
    options: claudeOptions,
    preambleTokens: 800,
    cappedOutputTokens: 16_384,
    media: { imageBytes: 5 * MB, requestBytes: 32 * MB },
  },
  openai: {
    baseUrl: 'https://api.openai.com/v1',
    open: async (connection, id) => (await PACKAGES.openai()).createOpenAI(connection).responses(id),
    enforcesSchemaBesideTools: () => true,
    options: ({ id, reasoning, isStrict }) => ({
      providerOptions: {
        openai: {
          // With `store`, a later turn would only point at items that the provider may have forgotten by then.
          store: false,
          strictJsonSchema: isStrict,
          reasoningEffort: reasoning && openAiEffort(id, reasoning),
          // Otherwise the package leaves the effort out for a model whose name it does not know.
          forceReasoning: (reasoning && reasoning !== 'off') || undefined,
        },
      },
    }),
    preambleTokens: 100,
    cappedOutputTokens: 16_384,
    media: { imageBytes: 20 * MB, requestBytes: 50 * MB },
  },
  google: {
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
    open: async (connection, id) => (await PACKAGES.google()).createGoogleGenerativeAI(connection)(id),
    enforcesSchemaBesideTools: (id) => !/gemini-[12]\b|gemma/.test(id),
    options: ({ id, reasoning }) => ({
      providerOptions: { google: { thinkingConfig: reasoning && geminiThinking(id, reasoning) } },
    }),
    preambleTokens: 100,
    cappedOutputTokens: 16_384,
    media: { lacks: 'image/gif', imageBytes: 20 * MB, requestBytes: 20 * MB },
  },
  'openai-compatible': {
    baseUrl: '',
    // The package files a Gemini thought signature under this name, and sends back only what it finds under `google`.
    open: async (connection, id) =>
      (await PACKAGES.compatible())
        .createOpenAICompatible({ ...connection, name: 'google', supportsStructuredOutputs: true, includeUsage: true })
        .chatModel(id),
    enforcesSchemaBesideTools: () => false,
    options: ({ id, reasoning, isStrict }) => ({
      providerOptions: {
        openaiCompatible: { strictJsonSchema: isStrict, reasoningEffort: reasoning && openAiEffort(id, reasoning) },
      },
    }),
    preambleTokens: 200,
    cappedOutputTokens: 8_192,
    media: { imageBytes: 20 * MB, requestBytes: 32 * MB },
  },
};

export const addressOf = (model: Model): string => model.base_url ?? PROVIDERS[model.provider].baseUrl;

/** Loads the provider's package, and no other. */
export function openModel(model: Model, send: typeof fetch): Promise<LanguageModelV3> {
  const connection = { baseURL: addressOf(model), apiKey: model.key, headers: model.headers, fetch: send };
  return PROVIDERS[model.provider].open(connection, model.model);
}
