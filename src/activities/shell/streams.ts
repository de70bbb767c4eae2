/** From the bytes that a command wrote to text. */
import { isUtf8 } from 'node:buffer';
import type { CommandResult } from '../../protocol/effects.ts';
import { STREAMS, type Stream } from '../../protocol/logs.ts';

/** A stream that is not UTF-8 also keeps its bytes, since only the step knows its encoding. */
export function commandResult(code: number, output: Record<Stream, Buffer>): CommandResult {
  const result: CommandResult = { code, stdout: output.stdout.toString(), stderr: output.stderr.toString() };
  for (const stream of STREAMS)
    if (!isUtf8(output[stream])) result.bytes = { ...result.bytes, [stream]: output[stream].toString('base64') };
  return result;
}
