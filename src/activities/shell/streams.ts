/** From the bytes that a command wrote to text. */
import { isUtf8 } from 'node:buffer';
import type { CommandResult } from '../../protocol/effects.ts';
import { STREAMS, type Stream } from '../../protocol/logs.ts';
import { decode, encodingOf, withoutMark } from '../encodings.ts';

/** A stream that is not UTF-8 also keeps its bytes, since only the step knows its encoding. */
export function commandResult(code: number, output: Record<Stream, Buffer>): CommandResult {
  const result: CommandResult = { code, stdout: output.stdout.toString(), stderr: output.stderr.toString() };
  for (const stream of STREAMS)
    if (!isUtf8(output[stream])) result.bytes = { ...result.bytes, [stream]: output[stream].toString('base64') };
  return result;
}

/** Decodes these streams of a result, and lists those that are not text. The others are only shown, like a log. */
export function decodeStreams(result: CommandResult, streams: readonly Stream[], encoding?: string): CommandResult {
  const { bytes: given, undecoded: _, ...decoded } = result;
  const bytes: CommandResult['bytes'] = {};
  const undecoded: Stream[] = [];
  for (const stream of streams) {
    const raw = given?.[stream] ?? (encoding && Buffer.from(result[stream]).toString('base64'));
    if (!raw) continue;
    bytes[stream] = raw;
    const buffer = Buffer.from(raw, 'base64');
    const text = decode(buffer, encodingOf(buffer, encoding));
    if (text === undefined) undecoded.push(stream);
    else decoded[stream] = withoutMark(text);
  }
  return { ...decoded, ...(Object.keys(bytes).length > 0 && { bytes }), ...(undecoded.length > 0 && { undecoded }) };
}
