import type { CallToolResult } from '@modelcontextprotocol/server';
import type { Json } from '../common/json.ts';
import { preview } from '../common/text.ts';
import type { ClosedRun } from '../protocol/result.ts';
import { jsonBytes } from '../system/hash.ts';

/**
 * The SDK's clients disconnect on a message over 10 MiB. A reply is in it twice, and escaping the copy that is text can
 * double that one.
 */
export const REPLY_BYTES = 3 * 1024 * 1024;
const PREVIEW_CHARS = 2000;

/** The same object as `--json` prints. */
export interface ToolReply {
  status: ClosedRun['status'] | 'started' | 'running' | 'waiting';
  data: object;
  /** Called once the reply has been sent, or is known never to be. */
  after?(received: boolean): Promise<void>;
}

export function toResult(reply: ToolReply): CallToolResult {
  const structuredContent = fit(reply, REPLY_BYTES);
  const content = [{ type: 'text' as const, text: JSON.stringify(structuredContent) }];
  return { content, structuredContent, isError: reply.status === 'error' };
}

/**
 * Keeps the fields that fit, the error and the output first, and names the others under `omitted`. A field
 * that is there is never cut short, so nobody can take a part for the whole.
 */
export function fit({ status, data }: ToolReply, maxBytes: number): { status: ToolReply['status']; data: object } {
  const fields = Object.entries(data).map(([name, value]) => ({ name, value: value as Json, bytes: jsonBytes(value) }));
  if (fields.reduce((sum, { bytes }) => sum + bytes, 0) <= maxBytes) return { status, data };

  const kept: Record<string, unknown> = { ...data };
  const omitted: Record<string, unknown> = {};
  const rank = ({ name }: { name: string }) => ['output', 'error'].indexOf(name);
  let room = maxBytes;
  for (const { name, value, bytes } of fields.sort((a, b) => rank(b) - rank(a) || a.bytes - b.bytes)) {
    if (bytes <= Math.max(room, PREVIEW_CHARS)) room -= bytes;
    else {
      delete kept[name];
      omitted[name] = { bytes, preview: preview(value, PREVIEW_CHARS) };
    }
  }
  const advice = 'run_id' in data ? ' `qanat status RUN_ID --json` prints all of it.' : '';
  const notice = `This is too large for one message, so ${Object.keys(omitted).join(' and ')} had to be left out.${advice}`;
  return { status, data: { ...kept, omitted, notice } };
}
