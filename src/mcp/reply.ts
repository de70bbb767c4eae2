/** Makes a tool's reply fit into an agent's context. */
import type { CallToolResult } from '@modelcontextprotocol/server';
import { QanatError } from '../common/errors.ts';
import { isMap, type Json, own } from '../common/json.ts';
import { clip, clipMiddle, preview } from '../common/text.ts';
import { jsonBytes } from '../system/hash.ts';
import type { ToolReply } from './tool.ts';

/** Claude Code takes results of up to 25,000 tokens, and dense JSON has a token for every two or three bytes. */
export const REPLY_BYTES = 40_000;
/** A field as small as a run's id is never left out. */
const SMALL_BYTES = 200;
/** For the notice, and for what stands around each field. */
const OVERHEAD_BYTES = { reply: 500, field: 70 };
/** The fields of these are kept or left out one by one, unless there are very many. */
const SPLIT = ['error', 'usage', 'named_stores', 'progress'];
const MAX_SPLIT_KEY_BYTES = 400;
const FIRST = ['error', 'output'];

export function toResult({ status, data }: ToolReply): CallToolResult {
  const structuredContent = { status, data: fit(data, REPLY_BYTES) };
  const content = [{ type: 'text' as const, text: JSON.stringify(structuredContent) }];
  return { content, structuredContent, isError: status === 'error' };
}

/** The stores hold every input and every step's `output`, which is often far more than the run's result. */
export function withoutStores<Reply extends { data: object }>(reply: Reply): Reply {
  const { named_stores: _, ...data } = reply.data as { named_stores?: unknown };
  return { ...reply, data };
}

/**
 * Keeps the fields that fit, the error and the output first, and names the others under `omitted`. Only an error's
 * message is ever cut short, so nobody can take a part of some data for the whole.
 */
export function fit(data: object, maxBytes: number): object {
  if (jsonBytes(data) <= maxBytes) return data;
  const kept = Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, isSplit(key, value) ? { ...value } : value]),
  );
  if (typeof kept.error?.message === 'string') kept.error.message = clipMiddle(kept.error.message, maxBytes / 20);
  const fields = fieldsOf(kept);
  const previewsBytes = maxBytes / 10;
  let room = maxBytes - previewsBytes - OVERHEAD_BYTES.reply;
  for (const { name } of fields) room -= jsonBytes(name) + OVERHEAD_BYTES.field;
  const left = fields.filter(({ bytes, parent, key }) => {
    const fits = bytes <= Math.max(room, SMALL_BYTES);
    if (fits) room -= bytes;
    else delete parent[key];
    return !fits;
  });
  if (left.length === 0) return kept;

  const omitted = left.map(({ name, bytes, value }) => [
    name,
    { bytes, preview: startWithin(preview(value, previewsBytes), previewsBytes / left.length) },
  ]);
  const advice = 'run_id' in data ? ' To read one in pages, call pipeline_status with its name as `field`.' : '';
  const notice = `${kept.notice ?? ''} The fields under "omitted" are too large for one result.${advice}`.trim();
  return { ...kept, omitted: Object.fromEntries(omitted), notice };
}

const isSplit = (key: string, value: unknown) =>
  SPLIT.includes(key) && isMap(value) && jsonBytes(Object.keys(value)) <= MAX_SPLIT_KEY_BYTES;

/** In the order in which they get room. */
function fieldsOf(data: Record<string, Json>) {
  const fields = Object.entries(data).flatMap(([top, value]) => {
    const parent = isSplit(top, value) ? (value as Record<string, Json>) : data;
    return (parent === data ? [top] : Object.keys(parent)).map((key) => {
      const bytes = jsonBytes(parent[key]);
      const rank = bytes <= SMALL_BYTES ? -1 : FIRST.includes(top) ? FIRST.indexOf(top) : FIRST.length;
      return { name: parent === data ? top : `${top}.${key}`, parent, key, value: parent[key] as Json, bytes, rank };
    });
  });
  return fields.sort((a, b) => a.rank - b.rank || a.bytes - b.bytes);
}

/** One page of a field that `name` leads to, such as `named_stores.diff`. A text is paged as it is, all else as JSON. */
export function pageOf(data: object, name: string, offset: number): object {
  const value = fieldAt(data as Json, name);
  if (value === undefined) {
    const known = Object.keys(data).join(', ');
    throw new QanatError('invalid', `There is no field '${clip(name, 80)}'. The fields are ${known}.`);
  }
  const whole = typeof value === 'string' ? value : JSON.stringify(value);
  const text = startWithin(whole.slice(offset), REPLY_BYTES * 0.9);
  const end = offset + text.length;
  return { field: name, text, offset, length: whole.length, ...(end < whole.length && { next_offset: end }) };
}

/** A key may have a dot in it too, so the whole name is tried first. */
function fieldAt(value: Json | undefined, name: string): Json | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const dot = name.indexOf('.');
  const whole = own(value as Record<string, Json>, name);
  if (whole !== undefined || dot < 0) return whole;
  return fieldAt(own(value as Record<string, Json>, name.slice(0, dot)), name.slice(dot + 1));
}

/** A start of the text that takes at most so many bytes in JSON. No character is cut in half. */
function startWithin(text: string, maxBytes: number): string {
  let start = text.slice(0, maxBytes);
  while (start !== '' && jsonBytes(start) > maxBytes)
    start = start.slice(0, (start.length * maxBytes) / jsonBytes(start));
  return start.length < text.length ? start.replace(/[\ud800-\udbff]$/, '') : start;
}
