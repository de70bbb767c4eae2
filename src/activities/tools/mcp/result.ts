/** From the result of an MCP call to the result of a step, or to what a model is shown. */
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { QanatError } from '../../../common/errors.ts';
import type { Json } from '../../../common/json.ts';
import { decodeOutput } from '../../../dsl/command/output.ts';
import type { ImageBlock } from '../../../protocol/images.ts';
import { structuredContentOf } from './numbers.ts';

const decode = (stdout: string) => decodeOutput({ code: 0, stdout, stderr: '' }, 'auto');

/** Structured content if there is any; else plain text, decoded as a command's output is; else every block. */
export function resultOf(tool: string, result: CallToolResult, byModel: boolean): Json {
  const { isError, content } = result;
  const structured = structuredContentOf(result);
  const texts = content.flatMap((block) => (block.type === 'text' ? [block.text] : []));
  if (isError) {
    const told = texts.join('\n') || JSON.stringify(structured ?? content.map(withoutBytes));
    throw new QanatError('tool', `${tool} failed: ${told}`);
  }
  if (byModel && content.some(binaryOf)) return forModel(content, structured);
  if (structured !== undefined) return structured;
  if (texts.length < content.length) return { content: content as Json };
  // Some SDKs, such as Python's, send a list as one block for each element.
  const elements = texts.map(decode);
  if (elements.length > 1 && elements.every((element, index) => element !== texts[index])) return elements;
  return elements.length === 1 ? (elements[0] as Json) : decode(texts.join('\n'));
}

/** A model sees each image, also one beside structured content. Base64 as text would only cost it tokens. */
function forModel(content: ContentBlock[], structured: Json | undefined): Json {
  const blocks = content.map((block) => {
    const binary = binaryOf(block);
    return binary?.mimeType.startsWith('image/')
      ? ({ type: 'image', ...binary } satisfies ImageBlock)
      : withoutBytes(block);
  });
  const json = JSON.stringify(structured);
  const isRepeat = (block: ContentBlock) => json.includes(binaryOf(block)?.data ?? '\0');
  return structured === undefined || content.some(isRepeat) ? { content: blocks } : { content: blocks, structured };
}

function binaryOf(block: ContentBlock): { mimeType: string; data: string } | undefined {
  if (block.type === 'image' || block.type === 'audio') return { mimeType: block.mimeType, data: block.data };
  if (block.type !== 'resource' || !('blob' in block.resource)) return undefined;
  return { mimeType: block.resource.mimeType ?? 'application/octet-stream', data: block.resource.blob };
}

function withoutBytes(block: ContentBlock): Json {
  const binary = binaryOf(block);
  if (!binary) return block as Json;
  return { type: 'text', text: `[${Buffer.byteLength(binary.data, 'base64')} bytes of ${binary.mimeType}, not shown]` };
}
