import { z } from 'zod';
import { streamText } from '../../../dsl/command/output.ts';
import { STREAMS } from '../../../protocol/logs.ts';
import { commandFor, DEFAULT_TIMEOUT_MS } from '../../shell/launch.ts';
import { decodeStreams } from '../../shell/streams.ts';
import { checkedTool } from '../define.ts';

export const sandboxedExec = checkedTool(
  {
    name: 'exec__sandboxed_exec',
    aliases: ['sandboxed_exec'],
    description: 'Runs a program in a sandbox, with no shell, and gives its exit code and output whatever the code is.',
    input: z.strictObject({
      argv: z.array(z.string()).min(1).describe('The program and its arguments'),
      timeout_seconds: z.number().positive().max(2_000_000).optional().describe('60 if left out'),
    }),
  },
  async ({ argv, timeout_seconds }, call) => {
    const timeoutMs = timeout_seconds ? Math.ceil(timeout_seconds * 1000) : (call.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    // Through `exec`, a missing program is exit code 127 with or without a sandbox.
    const launch = { argv: ['/bin/sh', '-c', 'exec "$@"', 'sh', ...argv], timeoutMs, ...call.variables };
    const { command, explain } = await commandFor(launch, call.boundsToRun('argv'), call.idempotencyKey);
    return {
      repeat: 'never',
      command,
      finish(result) {
        const { code, hint, ...output } = explain(decodeStreams(result, STREAMS));
        const texts = STREAMS.map((stream) => [stream, streamText({ code, ...output }, stream)]);
        return { result: { returncode: code, ...Object.fromEntries(texts), ...(hint && { hint }) } };
      },
    };
  },
);
