import { isMap, type JsonMap } from '../../common/json.ts';
import type { Message } from '../../protocol/model.ts';
import { jsonBytes } from '../../system/hash.ts';
import type { Feature } from './failure.ts';
import type { Generation } from './generate.ts';
import { type Media, mediaProblem, mediaTokens } from './media.ts';
import type { ModelFacts } from './prices.ts';
import { isOpeningRepeated, markForCache, willGoOn } from './prompt-cache.ts';
import { addressOf, PROVIDERS } from './providers.ts';
import type { Model } from './resolve.ts';
import { enforcedSchema, isStrict } from './structured.ts';
import { shorten, shownResult } from './tool-results.ts';
import { merged } from './transport.ts';
import type { Turn } from './turn.ts';
import { toSdkPrompt, toSdkTools } from './wire.ts';

/** Low for prose and about right for code. Where it is too high, the provider says so and we shorten further. */
const BYTES_PER_TOKEN = 3;
const USUAL = { bytesPerToken: 4, fileTokens: 1_500, replyTokens: 500 };
/** What is left of a conversation each time that the provider finds it too long. */
const SHRINK = 0.6;
/** Sending the same again would give an empty reply again. Some servers want the roles to alternate. */
const ASK_AGAIN: Message[] = [
  { role: 'assistant', model: '', parts: [{ type: 'text', text: '(empty)' }] },
  { role: 'user', text: ['Your reply was empty. Go on with the task, or give your answer.'] },
];

/** What a server has refused in a request that then worked without it, by its address and model. */
const unsupported = new Map<string, Feature[]>();

/** A turn fitted to one model. It can be changed when the provider refuses its length or one of its features. */
export class ModelRequest {
  readonly outputTokens: number | undefined;
  /** Why it cannot be sent to this model at all. */
  readonly problem: string | undefined;
  private readonly server: string;
  private readonly dropped: Set<Feature>;
  private readonly cachesOpening: boolean;
  private maxBytes: number;
  private isAskedAgain = false;
  private messages: Message[] = [];
  /** The files of each message. */
  private media: Media[][] = [];

  constructor(
    private readonly turn: Turn,
    readonly model: Model,
    readonly facts: ModelFacts,
  ) {
    const { effect, system, tools, attachments } = turn;
    this.outputTokens = effect.maxOutputTokens ?? model.max_output_tokens;
    this.problem = mediaProblem(attachments.flat(), model);
    this.server = `${addressOf(model)} ${model.model}`;
    this.dropped = new Set(unsupported.get(this.server));
    this.cachesOpening = model.provider === 'anthropic' && isOpeningRepeated(turn, model);
    const window = effect.contextWindow ?? facts.contextWindow ?? Infinity;
    const room = window === Infinity ? window : window - Math.min(this.outputTokens ?? Infinity, window / 4);
    this.maxBytes = room * BYTES_PER_TOKEN - jsonBytes([system, tools]);
    this.fit();
  }

  /** An upper bound: no token is shorter than a byte, and the JSON of a tool has at least two bytes to each. */
  get inputTokens(): number {
    const { system, tools, effect } = this.turn;
    const declared = [...tools, ...(effect.schema ? [effect.schema] : [])];
    const extras = declared.length > 0 ? jsonBytes(declared) / 2 + PROVIDERS[this.model.provider].preambleTokens : 0;
    const files = this.media.flat().reduce((sum, file) => sum + mediaTokens(file, this.model), 0);
    const tokens = jsonBytes([system, this.messages]) + extras + files;
    return Math.ceil(Math.min(this.facts.contextWindow ?? Infinity, tokens));
  }

  get likelyTokens(): { promptTokens: number; replyTokens: number } {
    const text = jsonBytes([this.turn.system, this.turn.tools, this.messages]) / USUAL.bytesPerToken;
    const promptTokens = text + this.media.flat().length * USUAL.fileTokens;
    return { promptTokens, replyTokens: Math.min(this.outputTokens ?? Infinity, USUAL.replyTokens) };
  }

  /** False when there is nothing more to cut. */
  shrink(): boolean {
    const before = jsonBytes(this.messages);
    this.maxBytes = before * SHRINK;
    this.fit();
    return jsonBytes(this.messages) < before;
  }

  /** After an empty reply. False the second time. */
  askAgain(): boolean {
    if (this.isAskedAgain) return false;
    this.isAskedAgain = true;
    this.fit();
    return true;
  }

  /** False if that changes nothing in the request. */
  drop(feature: Feature): boolean {
    if (this.dropped.has(feature)) return false;
    const before = JSON.stringify(this.generation());
    this.dropped.add(feature);
    this.fit();
    const hasChanged = JSON.stringify(this.generation()) !== before;
    if (!hasChanged) this.dropped.delete(feature);
    return hasChanged;
  }

  /** Spares later requests the same refusals. Only a compatible server refuses reasoning whatever its content is. */
  noteAccepted(): void {
    const lasting: Feature[] =
      this.model.provider === 'openai-compatible' ? ['stream', 'earlier reasoning'] : ['stream'];
    const features = lasting.filter((feature) => this.dropped.has(feature));
    if (features.length > 0) unsupported.set(this.server, features);
  }

  generation(maxOutputTokens?: number, abortSignal?: AbortSignal): Generation {
    const { turn, model, dropped } = this;
    const { effect, system, tools } = turn;
    const provider = PROVIDERS[model.provider];
    const schema = dropped.has('schema') || model.structured_output === false ? undefined : effect.schema;
    const together = model.structured_output ?? provider.enforcesSchemaBesideTools(model.model);
    // Where it must be one or the other, the tools stay until the model has given an answer that needs a repair.
    const isRepair = effect.turn > 1 && turn.messages.at(-1)?.role === 'user';
    const offered = schema && !together && isRepair ? [] : tools;
    const enforced = schema && (together || offered.length === 0);

    const prompt = toSdkPrompt(system, this.messages, this.media, model, !dropped.has('earlier reasoning'));
    const opening = this.cachesOpening ? Number(system !== '') + turn.exampleCount : 0;
    if (model.provider === 'anthropic') markForCache(prompt, opening, willGoOn(turn));
    const options = {
      prompt,
      abortSignal,
      maxOutputTokens,
      temperature: effect.temperature ?? model.temperature,
      tools: offered.length > 0 ? toSdkTools(offered, model) : undefined,
      responseFormat: enforced ? ({ type: 'json', schema: enforcedSchema(schema) } as const) : undefined,
      ...provider.options({
        id: model.model,
        reasoning: effect.reasoning ?? model.reasoning,
        isStrict: !schema || isStrict({ type: 'object', fields: schema.fields }),
        maxOutputTokens,
      }),
    };
    return { options, body: this.body(), streams: !dropped.has('stream') };
  }

  /** `provider_options`. What is under the name of a provider is for that one alone. */
  private body(): JsonMap | undefined {
    const { model, turn } = this;
    const isClaudeAtOpenRouter = model.model.startsWith('anthropic/') && this.server.includes('//openrouter.ai/');
    const cache: JsonMap | undefined =
      isClaudeAtOpenRouter && willGoOn(turn) ? { cache_control: { type: 'ephemeral' } } : undefined;
    const layers = [cache, model.provider_options, turn.effect.providerOptions].flatMap((layer) => {
      if (!isMap(layer)) return [];
      const forAll = Object.entries(layer).filter(([key]) => !Object.hasOwn(PROVIDERS, key));
      return [Object.fromEntries(forAll), layer[model.provider]].filter(isMap);
    });
    return layers.length > 0 ? layers.reduce((base, more) => merged(base, more, true)) : undefined;
  }

  private fit(): void {
    const { messages, attachments } = this.turn;
    const shown = messages.map((message, index): [Message, Media[]] =>
      message.role === 'tool'
        ? shownResult(message, this.model, !this.dropped.has('tool images'))
        : [message, attachments[index] ?? []],
    );
    this.media = shown.map(([, files]) => files);
    this.messages = shorten(
      [...shown.map(([message]) => message), ...(this.isAskedAgain ? ASK_AGAIN : [])],
      this.maxBytes,
    );
  }
}
