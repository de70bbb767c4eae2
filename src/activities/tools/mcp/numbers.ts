/**
 * The SDK reads messages with `JSON.parse`, which rounds a 64-bit id. So an exact copy of structured content is added to
 * each result before the SDK sees it. The original stays, since the SDK checks it against the tool's output schema.
 */
import type { CallToolResult } from '@modelcontextprotocol/client';
import type { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { Json } from '../../../common/json.ts';
import { LIMITS } from '../../../common/limits.ts';
import { quoteLongNumbers } from '../../../common/parse-json.ts';
import { lineRewriter } from '../../../system/lines.ts';

const EXACT = 'qanat/exact';
/** A result may come twice in one message: as text and as structured content. */
export const MESSAGE_BYTES = 3 * LIMITS.valueBytes;

export const structuredContentOf = ({ _meta, structuredContent }: CallToolResult): Json | undefined =>
  (_meta?.[EXACT] ?? structuredContent) as Json | undefined;

function withExactCopy(json: string): string {
  const quoted = json.includes('"structuredContent"') ? quoteLongNumbers(json) : json;
  if (quoted.length === json.length) return json;
  try {
    const message = JSON.parse(json);
    message.result._meta = { ...message.result._meta, [EXACT]: JSON.parse(quoted).result.structuredContent };
    return JSON.stringify(message);
  } catch {
    // It is no result, and the SDK decides what to do with it.
    return json;
  }
}

/** The SDK has no hook for what a server writes, so this uses its private buffer. */
export function keepNumbersOverStdio(transport: StdioClientTransport): void {
  const buffer = (transport as unknown as { _readBuffer: { append(chunk: Buffer): void } })._readBuffer;
  const append = buffer.append.bind(buffer);
  const rewrite = lineRewriter(withExactCopy, MESSAGE_BYTES);
  buffer.append = (chunk) => append(Buffer.from(rewrite(chunk)));
}

export async function fetchKeepingNumbers(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  const type = response.headers.get('content-type') ?? '';
  if (!response.ok || !response.body || !/json|event-stream/.test(type)) return response;
  if (type.includes('json')) return new Response(withExactCopy(await response.text()), response);
  const inEvent = (line: string) => line.replace(/(?<=^data:).*/, withExactCopy);
  const rewrite = lineRewriter(inEvent, MESSAGE_BYTES);
  const lines = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, output) => output.enqueue(Buffer.from(rewrite(Buffer.from(chunk)))),
  });
  return new Response(response.body.pipeThrough(lines), response);
}
