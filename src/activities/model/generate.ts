/** Sends one request to a model, and collects its reply as it comes. */
import type {
  LanguageModelV3CallOptions,
  LanguageModelV3Content,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
} from '@ai-sdk/provider';
import type { JsonMap } from '../../common/json.ts';
import type { Settings } from '../../project/settings.ts';
import { ErrorInReply } from './failure.ts';
import { openModel } from './providers.ts';
import type { Model } from './resolve.ts';
import { checkedBody, merged, post, withLongNumbersQuoted } from './transport.ts';

export type Generated = Pick<LanguageModelV3GenerateResult, 'content' | 'finishReason' | 'usage' | 'warnings'>;

export interface Generation {
  options: LanguageModelV3CallOptions;
  /** Fields for the body of the request, in the words of the provider's API. */
  body?: JsonMap;
  streams: boolean;
}

/** What has come of a reply so far. The caller may read it at any time, also after a failure. */
export interface Received {
  content: LanguageModelV3Content[];
  /** The tool whose call the model is writing. */
  tool?: string;
}

type Block = Extract<LanguageModelV3Content, { text: string }>;

/** Leaves `doStream`, which would find no events in the reply. */
class NotStreamed extends Error {
  constructor(readonly response: Response) {
    super('The server answered with one body.');
  }
}

export async function generate(
  model: Model,
  { options, body, streams }: Generation,
  settings: Settings,
  received: Received,
): Promise<Generated> {
  let isStreaming = false;
  const send: typeof fetch = async (url, init) => {
    const sent = body ? { ...init, body: JSON.stringify(merged(JSON.parse(init?.body as string), body)) } : init;
    const response = await post(String(url), sent, settings);
    const { ok, headers } = response;
    if (!ok) return response;
    isStreaming = streams && /event-stream/i.test(headers.get('content-type') ?? '');
    if (isStreaming) return model.provider === 'google' ? withLongNumbersQuoted(response) : response;
    const whole = new Response(checkedBody(await response.text(), headers), { headers });
    if (streams) throw new NotStreamed(whole);
    return whole;
  };

  const sdk = await openModel(model, send);
  if (!streams) return sdk.doGenerate(options);
  try {
    return await collect((await sdk.doStream(options)).stream, received);
  } catch (thrown) {
    if (thrown instanceof NotStreamed) return (await openModel(model, async () => thrown.response)).doGenerate(options);
    throw isStreaming ? new ErrorInReply(thrown) : thrown;
  }
}

async function collect(stream: ReadableStream<LanguageModelV3StreamPart>, received: Received): Promise<Generated> {
  const { content } = received;
  const blocks = new Map<string, Block>();
  let warnings: Generated['warnings'] = [];
  let finish: Pick<Generated, 'finishReason' | 'usage'> | undefined;
  for await (const part of stream) {
    switch (part.type) {
      case 'stream-start':
        warnings = part.warnings;
        break;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        const id = `${type} ${part.id}`;
        let block = blocks.get(id);
        if (block === undefined || part.type.endsWith('-start')) {
          block = { type, text: '' } as Block;
          blocks.set(id, block);
          content.push(block);
        }
        if ('delta' in part) block.text += part.delta;
        block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
        break;
      }
      case 'tool-input-start':
        received.tool = part.toolName;
        break;
      case 'tool-call':
        content.push(part);
        break;
      case 'error':
        throw part.error;
      case 'finish':
        finish = { finishReason: part.finishReason, usage: part.usage };
    }
  }
  if (finish === undefined) throw new Error('The reply ended before it was finished.');
  return { content, warnings, ...finish };
}
