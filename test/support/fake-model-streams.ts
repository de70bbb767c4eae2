/** The events in which each provider streams a reply, made from the body that it would send in one piece. */
import { fromRaw } from './fake-model-formats.ts';

/** A reply has an event for each line of its text. */
const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];
const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

function anthropic({ content, stop_reason, usage, ...message }: any) {
  const blocks = content.flatMap(({ text, thinking, signature, input, ...block }: any, index: number) => {
    const [start, deltas]: [object, object[]] =
      block.type === 'text'
        ? [{ text: '' }, linesOf(text).map((text) => ({ type: 'text_delta', text }))]
        : block.type === 'thinking'
          ? [
              { thinking: '' },
              [
                { type: 'thinking_delta', thinking },
                { type: 'signature_delta', signature },
              ],
            ]
          : [{ input: {} }, halves(fromRaw(input)).map((partial_json) => ({ type: 'input_json_delta', partial_json }))];
    return [
      { type: 'content_block_start', index, content_block: { ...block, ...start } },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ];
  });
  return [
    { type: 'message_start', message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
    ...blocks,
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } },
    { type: 'message_stop' },
  ];
}

function openai({ output, ...response }: any) {
  const items = output.flatMap((item: any, output_index: number) => [
    { type: 'response.output_item.added', output_index, item },
    ...linesOf(item.content?.[0].text ?? '').map((delta) => ({
      type: 'response.output_text.delta',
      item_id: item.id,
      delta,
    })),
    { type: 'response.output_item.done', output_index, item: { ...item, status: 'completed' } },
  ]);
  const type = response.incomplete_details ? 'response.incomplete' : 'response.completed';
  return [{ type: 'response.created', response }, ...items, { type, response }];
}

function google({ candidates: [{ content, finishReason }], usageMetadata }: any) {
  const parts = content.parts.flatMap((part: any) => (part.text ? linesOf(part.text).map((text) => ({ text })) : part));
  return [
    ...parts.map((part: object) => ({ candidates: [{ content: { role: 'model', parts: [part] } }] })),
    { candidates: [{ finishReason }], usageMetadata },
  ];
}

function compatible({ choices: [{ message, finish_reason }], usage }: any, request: any) {
  const calls = message.tool_calls.flatMap((call: any, index: number) => {
    const [first, second] = halves(call.function.arguments);
    return [
      { ...call, index, function: { ...call.function, arguments: first } },
      { index, function: { arguments: second } },
    ];
  });
  const deltas = [
    { role: 'assistant', reasoning_content: message.reasoning_content },
    ...linesOf(message.content).map((content) => ({ content })),
    ...calls.map((call: object) => ({ tool_calls: [call] })),
  ];
  return [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    ...(request.stream_options?.include_usage ? [{ choices: [], usage }] : []),
  ];
}

export const STREAMS: Record<string, (body: any, request: any) => object[]> = {
  anthropic,
  openai,
  google,
  'openai-compatible': compatible,
};
