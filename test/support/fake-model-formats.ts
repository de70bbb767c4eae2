/** The four wire formats that the fake model speaks, each read into one shape and written from another. */
import type { FakeMessage, FakeReply, FakeRequest, FakeToolCall } from './fake-model.ts';

type Read = Pick<FakeRequest, 'model' | 'system' | 'messages' | 'tools' | 'enforced' | 'maxTokens'>;
type Written = Pick<FakeReply, 'stop' | 'finish' | 'signature'> & {
  text: string;
  calls: (FakeToolCall & { id: string })[];
  usage: NonNullable<FakeReply['usage']>;
};

interface Format {
  path: RegExp;
  read(body: any, path: string): Read;
  write(reply: Written, body: any): unknown;
  error(status: number, message: string): unknown;
}

const textOf = (content: any): string =>
  typeof content === 'string' ? content : (content ?? []).map((part: any) => part.text ?? '').join('');
const argumentText = ({ args = {} }: FakeToolCall) => (typeof args === 'string' ? args : JSON.stringify(args));
/** Stands for JSON text that goes into the response as it is, so that a long integer keeps its digits. */
const raw = (text: string) => `<raw>${Buffer.from(text).toString('hex')}`;
const isSystem = ({ role }: any) => role === 'system' || role === 'developer';
const openAiError = (_status: number, message: string) => ({
  error: { message, type: 'error', param: null, code: null },
});

export const fromRaw = (text: string) => Buffer.from(text.slice('<raw>'.length), 'hex').toString();
export const serialize = (body: unknown): string =>
  JSON.stringify(body).replace(/"<raw>([0-9a-f]*)"/g, (_, hex) => Buffer.from(hex, 'hex').toString());

const anthropic: Format = {
  path: /\/messages$/,
  read: ({ model, system, messages, tools = [], output_config, max_tokens }) => ({
    model,
    system: textOf(system),
    messages: messages.flatMap(({ role, content }: any): FakeMessage[] =>
      content.some((part: any) => part.type === 'tool_result')
        ? content.map((part: any) => ({ role: 'tool', text: textOf(part.content) }))
        : [{ role, text: textOf(content) }],
    ),
    tools: tools.map((tool: any) => tool.name).filter((name: string) => name !== 'json'),
    enforced: output_config?.format?.schema ?? tools.find((tool: any) => tool.name === 'json')?.input_schema,
    maxTokens: max_tokens,
  }),
  write({ text, calls, stop, finish, signature, usage }, { model, tools = [] }) {
    // Older models have no structured output, and are made to call a tool named `json` in its place.
    const viaTool =
      calls.length === 0 && !stop && text.startsWith('{') && tools.some((tool: any) => tool.name === 'json');
    const uses = viaTool ? [{ id: 'toolu_json', name: 'json', args: text }] : calls;
    const content = [
      ...(signature ? [{ type: 'thinking', thinking: 'Let me see.', signature }] : []),
      ...(text && !viaTool ? [{ type: 'text', text }] : []),
      ...uses.map((call) => ({ type: 'tool_use', id: call.id, name: call.name, input: raw(argumentText(call)) })),
    ];
    const stop_reason = stop
      ? { length: 'max_tokens', filter: 'refusal' }[stop]
      : uses.length
        ? 'tool_use'
        : 'end_turn';
    const { cached = 0, written = 0 } = usage;
    const counts = {
      input_tokens: usage.input - cached - written,
      cache_read_input_tokens: cached,
      cache_creation_input_tokens: written,
      output_tokens: usage.output,
    };
    return {
      type: 'message',
      id: 'msg_1',
      role: 'assistant',
      model,
      content,
      stop_reason: finish ?? stop_reason,
      usage: counts,
    };
  },
  error: (_status, message) => ({ type: 'error', error: { type: 'api_error', message } }),
};

const openai: Format = {
  path: /\/responses$/,
  read: ({ model, input, tools = [], text, max_output_tokens }) => ({
    model,
    system: textOf(input.find(isSystem)?.content),
    messages: input.flatMap((item: any, index: number): FakeMessage[] => {
      if (item.type === 'function_call_output') return [{ role: 'tool', text: textOf(item.output) }];
      if (item.role && !isSystem(item)) return [{ role: item.role, text: textOf(item.content) }];
      const opensTurn = input[index - 1]?.role !== 'assistant' && input[index - 1]?.type !== 'function_call';
      return item.type === 'function_call' && opensTurn ? [{ role: 'assistant', text: '' }] : [];
    }),
    tools: tools.map((tool: any) => tool.name),
    enforced: text?.format?.schema,
    maxTokens: max_output_tokens,
  }),
  write: ({ text, calls, stop, finish, signature, usage }, { model }) => ({
    id: 'resp_1',
    created_at: 1,
    model,
    output: [
      ...(signature ? [{ type: 'reasoning', id: 'rs_1', encrypted_content: signature, summary: [] }] : []),
      ...(text
        ? [
            {
              type: 'message',
              role: 'assistant',
              id: 'msg_1',
              content: [{ type: 'output_text', text, annotations: [] }],
            },
          ]
        : []),
      ...calls.map(({ id, name, args }) => ({
        type: 'function_call',
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: argumentText({ name, args }),
      })),
    ],
    incomplete_details: finish
      ? { reason: finish }
      : stop && { reason: { length: 'max_output_tokens', filter: 'content_filter' }[stop] },
    usage: {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cached, cache_write_tokens: usage.written },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: usage.reasoning },
    },
  }),
  error: openAiError,
};

const google: Format = {
  path: /:(generateContent|streamGenerateContent\?alt=sse)$/,
  read: ({ systemInstruction, contents, tools = [], generationConfig }, path) => ({
    model: /models\/(.*):/.exec(path)![1],
    system: textOf(systemInstruction?.parts),
    messages: contents.flatMap(({ role, parts }: any): FakeMessage[] =>
      parts[0].functionResponse
        ? parts
            .filter((part: any) => part.functionResponse)
            .map((part: any) => ({ role: 'tool', text: part.functionResponse.response.content }))
        : [{ role: role === 'model' ? 'assistant' : 'user', text: textOf(parts) }],
    ),
    tools: tools.flatMap((tool: any) => tool.functionDeclarations).map((tool: any) => tool.name),
    enforced: generationConfig?.responseSchema,
    maxTokens: generationConfig?.maxOutputTokens,
  }),
  write({ text, calls, stop, finish, signature: thoughtSignature, usage }) {
    const parts = [
      ...(text ? [{ text }] : []),
      ...calls.map((call) => ({ functionCall: { name: call.name, args: raw(argumentText(call)) }, thoughtSignature })),
    ];
    const finishReason = stop ? { length: 'MAX_TOKENS', filter: 'SAFETY' }[stop] : 'STOP';
    return {
      candidates: [{ content: { role: 'model', parts }, finishReason: finish ?? finishReason }],
      usageMetadata: {
        promptTokenCount: usage.input,
        cachedContentTokenCount: usage.cached,
        candidatesTokenCount: usage.output - (usage.reasoning ?? 0),
        thoughtsTokenCount: usage.reasoning,
      },
    };
  },
  error: (code, message) => ({ error: { code, message, status: 'UNKNOWN' } }),
};

const compatible: Format = {
  path: /\/chat\/completions$/,
  read: ({ model, messages, tools = [], response_format, max_tokens }) => ({
    model,
    system: textOf(messages.find(isSystem)?.content),
    messages: messages
      .filter((message: any) => !isSystem(message))
      .map(({ role, content }: any) => ({ role, text: textOf(content) })),
    tools: tools.map((tool: any) => tool.function.name),
    enforced: response_format?.json_schema?.schema,
    maxTokens: max_tokens,
  }),
  write({ text, calls, stop, finish, signature, usage }, { model }) {
    const tool_calls = calls.map((call) => ({
      id: call.id,
      type: 'function',
      function: { name: call.name, arguments: argumentText(call) },
      extra_content: signature && { google: { thought_signature: signature } },
    }));
    const finish_reason = stop
      ? { length: 'length', filter: 'content_filter' }[stop]
      : calls.length
        ? 'tool_calls'
        : 'stop';
    return {
      id: 'chatcmpl-1',
      model,
      choices: [
        {
          index: 0,
          message: { role: 'assistant', content: text, reasoning_content: signature && 'Let me see.', tool_calls },
          finish_reason: finish ?? finish_reason,
        },
      ],
      usage: {
        prompt_tokens: usage.input,
        prompt_tokens_details: { cached_tokens: usage.cached, cache_write_tokens: usage.written },
        completion_tokens: usage.output,
        completion_tokens_details: { reasoning_tokens: usage.reasoning },
      },
    };
  },
  error: openAiError,
};

export const FORMATS = { anthropic, openai, google, 'openai-compatible': compatible };
