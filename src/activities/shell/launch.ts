import { QanatError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import type { CommandResult } from '../../protocol/effects.ts';
import type { Command } from '../effects/work.ts';
import type { Bounds } from '../sandbox/bounds.ts';
import { confine } from '../sandbox/confine.ts';
import { sandboxHint } from '../sandbox/hint.ts';
import { type CommandExit, endOf } from './exit.ts';

/** A program to run, before any sandbox. */
interface Launch {
  argv: string[];
  timeoutMs: number;
  stdin?: string;
  env?: Record<string, string>;
  /** Variables whose values must not be seen in a list of processes. */
  secrets?: Record<string, string>;
}

export const DEFAULT_TIMEOUT_MS = 60_000;

/** Linux allows 2 MiB for all arguments and variables together, and macOS 1 MiB. The sandbox needs some of it. */
const TOTAL_BYTES = (process.platform === 'darwin' ? 900 : 1900) * 1024;

const SANDBOX_FAILURE = /^(bwrap|sandbox-exec|qanat-sandbox): /;

function checkFits(texts: [what: string, text: string][]): void {
  let total = 0;
  for (const [what, text] of texts) {
    if (text.includes('\0')) throw new QanatError('shell', `${what} holds a NUL character. Pass such data on stdin.`);
    const bytes = Buffer.byteLength(text);
    total += bytes;
    if (bytes > LIMITS.commandValueBytes)
      throw new QanatError(
        'limit',
        `${what} is ${formatBytes(bytes)}, over the limit of ${formatBytes(LIMITS.commandValueBytes)} for one value inside a command. Put it in a file, or pass it on stdin.`,
      );
  }
  if (total > TOTAL_BYTES)
    throw new QanatError(
      'limit',
      `The command and its variables are ${formatBytes(total)}, over the limit of ${formatBytes(TOTAL_BYTES)}. Pass the data on stdin.`,
    );
}

/** Makes the `Command` that the journal starts, and a function that adds any hint to its result. */
export async function commandFor(
  { argv, timeoutMs, stdin = '', env = {}, secrets = {} }: Launch,
  bounds: Bounds,
  idempotencyKey: string,
): Promise<{ command: Command; explain(result: CommandResult): CommandExit }> {
  checkFits([
    ...argv.map((text): [string, string] => ['The command', text]),
    ...Object.entries({ ...env, ...secrets }).map(([name, text]): [string, string] => [`The variable ${name}`, text]),
  ]);
  // A variable such as LD_PRELOAD would act on the sandbox's own program, so untrusted code gets its own only inside.
  const inside = bounds.untrusted ? Object.entries(env).map(([name, value]) => `${name}=${value}`) : [];
  const confined = await confine(inside.length > 0 ? ['/usr/bin/env', '--', ...inside, ...argv] : argv, bounds);
  return {
    command: {
      ...confined,
      env: { ...confined.env, ...(bounds.untrusted ? {} : env), ...secrets, QANAT_IDEMPOTENCY_KEY: idempotencyKey },
      cwd: bounds.cwd,
      stdin,
      timeoutMs,
    },
    explain(result) {
      if (result.code === 0 || !(bounds.untrusted || confined.sandbox)) return result;
      // The command never ran, so this exit code must not pass for its own, which `ok_exit` might accept.
      if (result.stdout === '' && SANDBOX_FAILURE.test(result.stderr))
        throw new QanatError('setup', `The sandbox could not start the command: ${endOf(result.stderr).trim()}`);
      const hint = sandboxHint(argv.at(-1) ?? '', `${endOf(result.stdout)}\n${endOf(result.stderr)}`, bounds);
      return hint ? { ...result, hint } : result;
    },
  };
}
