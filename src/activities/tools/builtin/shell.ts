import { z } from 'zod';
import { parseDuration } from '../../../common/duration.ts';
import { decodeOutput } from '../../../dsl/command/output.ts';
import { exitError } from '../../shell/exit.ts';
import { commandFor, DEFAULT_TIMEOUT_MS } from '../../shell/launch.ts';
import { scriptArgv } from '../../shell/script.ts';
import { decodeStreams } from '../../shell/streams.ts';
import { checkedTool } from '../define.ts';

export const shell = checkedTool(
  {
    name: 'shell',
    description: 'Runs a command with /bin/sh in a sandbox, and gives its output. It fails if the exit code is not 0.',
    input: z.strictObject({
      command: z.string().min(1),
      timeout: z
        .union([z.number(), z.string()])
        .refine((value) => (parseDuration(value) ?? 0) > 0, 'expected seconds, or a time such as 90s or 15m')
        .optional()
        .describe('Seconds; 60 if left out'),
    }),
  },
  async ({ command: script, timeout }, call) => {
    const timeoutMs = (timeout === undefined ? call.timeoutMs : parseDuration(timeout)) ?? DEFAULT_TIMEOUT_MS;
    const bounds = call.boundsToRun('command');
    const launch = { argv: scriptArgv(script, bounds), timeoutMs };
    const { command, explain } = await commandFor(launch, bounds, call.idempotencyKey);
    return {
      repeat: 'never',
      command,
      finish(result) {
        if (result.code !== 0)
          throw exitError(explain({ ...result, stdout: call.mask(result.stdout), stderr: call.mask(result.stderr) }));
        // Test runners and compilers say much on stderr also when they succeed.
        const mode = call.byModel && result.stderr.trim() !== '' ? 'full' : 'auto';
        return { result: decodeOutput(decodeStreams(result, ['stdout']), mode) };
      },
    };
  },
);
