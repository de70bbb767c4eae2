import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { ModelEffect } from '../../protocol/effects.ts';
import type { Message } from '../../protocol/model.ts';
import { jsonBytes } from '../../system/hash.ts';
import type { ModelFacts } from './prices.ts';
import { PROVIDERS } from './providers.ts';
import type { Model } from './resolve.ts';
import { enforcedSchema, isStrict } from './structured.ts';
import { type OfferedTool, toSdkPrompt, toSdkTools } from './wire.ts';

/** Low for prose and about right for code. Where it is too high, the provider says so and we shorten further. */
const BYTES_PER_TOKEN = 3;
/** What is left of a conversation each time that the provider finds it too long. */
const SHRINK = 0.6;

/** One turn, resolved. It is the same for each model of the chain. */
export interface Turn {
  effect: ModelEffect;
  system: string;
  messages: Message[];
  tools: OfferedTool[];
}

/** A turn fitted to one model. It can be changed when the provider refuses its length or its schema. */
export class ModelRequest {
  readonly outputTokens: number | undefined;
  private readonly window: number;
  private messages: Message[];
  private enforce: boolean;

  constructor(
    private readonly turn: Turn,
    private readonly model: Model,
    facts: ModelFacts,
  ) {
    const { effect, system, messages, tools } = turn;
    this.outputTokens = effect.maxOutputTokens ?? model.max_output_tokens;
    this.window = facts.contextWindow ?? Infinity;
    const window = effect.contextWindow ?? this.window;
    const room = window === Infinity ? window : window - Math.min(this.outputTokens ?? Infinity, window / 4);
    this.messages = shorten(messages, room * BYTES_PER_TOKEN - jsonBytes([system, tools]));
    this.enforce = effect.schema !== undefined && model.structured_output !== false;
  }

  /** An upper bound: no token is shorter than a byte, and the JSON of a tool has at least two bytes to each. */
  get inputTokens(): number {
    const { system, tools, effect } = this.turn;
    const declared = [...tools, ...(effect.schema ? [effect.schema] : [])];
    const extras = declared.length > 0 ? jsonBytes(declared) / 2 + PROVIDERS[this.model.provider].preambleTokens : 0;
    return Math.ceil(Math.min(this.window, jsonBytes([system, this.messages]) + extras));
  }

  /** False when there is nothing more to cut. */
  shrink(): boolean {
    const before = jsonBytes(this.messages);
    this.messages = shorten(this.turn.messages, before * SHRINK);
    return jsonBytes(this.messages) < before;
  }

  /** Leaves the schema to the instructions alone. False when the provider was not asked to enforce it anyway. */
  relax(): boolean {
    const enforced = this.options().responseFormat !== undefined;
    this.enforce = false;
    return enforced;
  }

  options(): LanguageModelV3CallOptions {
    const { effect, system, tools } = this.turn;
    const { provider, model, name, structured_output } = this.model;
    const schema = this.enforce ? effect.schema : undefined;
    const together = structured_output ?? PROVIDERS[provider].enforcesSchemaBesideTools(model);
    // Where it must be one or the other, the tools stay until the model has given an answer that needs a repair.
    const isRepair = effect.turn > 1 && this.messages.at(-1)?.role === 'user';
    const offered = schema && !together && isRepair ? [] : tools;
    const enforced = schema && (together || offered.length === 0);
    return {
      prompt: toSdkPrompt(system, this.messages, name),
      temperature: effect.temperature,
      tools: offered.length > 0 ? toSdkTools(offered) : undefined,
      responseFormat: enforced ? { type: 'json', schema: enforcedSchema(schema) } : undefined,
      providerOptions: PROVIDERS[provider].options?.(!schema || isStrict({ type: 'object', fields: schema.fields })),
    };
  }
}

/** So much of a result always stays, so that the model can tell what it was. */
const KEPT_CHARS = 200;

const notice = (cut: number) =>
  `\n[This result was shortened by ${cut} characters to fit the context window. Ask for a smaller part if you need it.]`;

/** Cuts tool results, oldest first, until the messages take `maxBytes` or there is nothing left to cut. */
export function shorten(messages: Message[], maxBytes: number): Message[] {
  let excess = jsonBytes(messages) - maxBytes;
  return messages.map((message) => {
    if (excess <= 0 || message.role !== 'tool') return message;
    const { text } = message;
    const bytes = jsonBytes(text);
    const share = (bytes - excess - jsonBytes(notice(text.length))) / bytes;
    const head = text.slice(0, Math.max(KEPT_CHARS, Math.floor(text.length * share))).replace(/[\ud800-\udbff]$/, '');
    const shortened = head + notice(text.length - head.length);
    if (shortened.length >= text.length) return message;
    excess -= bytes - jsonBytes(shortened);
    return { ...message, text: shortened };
  });
}
