import { QanatError } from '../../common/errors.ts';
import { isUnreadable } from '../../common/masks.ts';
import { sizeOf } from '../../common/size.ts';
import { SCRIPT_WITH_VALUE } from '../../dsl/command/check.ts';
import { decodeOutput } from '../../dsl/command/output.ts';
import { FIRST_VARIABLE } from '../../dsl/command/quote.ts';
import { isParsedByWorker } from '../../dsl/formats.ts';
import type { CommandResult, RunContext, ShellEffect } from '../../protocol/effects.ts';
import { STREAMS, type Stream } from '../../protocol/logs.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import { checkConforms } from '../effects/performer.ts';
import { Masks } from '../masks.ts';
import { type Bounds, boundsOf, commandBounds } from '../sandbox/bounds.ts';
import { clearPlaceholders } from '../sandbox/mount-placeholders.ts';
import { mask, readSecrets, secretValues } from '../secrets.ts';
import { checkLauncherMay, SHELL_TOOL } from '../tools/grants.ts';
import { type CommandExit, endOf, exitError } from './exit.ts';
import { commandFor } from './launch.ts';
import { withParsed } from './parse.ts';
import { scriptArgv, shellArgv } from './script.ts';
import { decodeStreams } from './streams.ts';

function argvOf({ script, env, strict }: ShellEffect, bounds: Bounds, run: RunContext): string[] {
  if (!script.startsWith('#!') || !(FIRST_VARIABLE in env)) return scriptArgv(script, bounds, strict);
  // The checks find most such commands, but not a DOT `{name}`. Format 1 allowed them, and took the line for a comment.
  if (run.format !== undefined) throw new QanatError('expression', SCRIPT_WITH_VALUE);
  return shellArgv(script, strict);
}

/** A stream that is no part of the step's result, or is not text, is kept only for errors: its end, with stars. */
function decoded(given: CommandResult, { parse, encoding }: ShellEffect, { run, settings }: EffectContext) {
  const used: readonly Stream[] = parse === 'full' ? STREAMS : ['stdout'];
  const { bytes, ...result } = decodeStreams(given, used, encoding);
  for (const stream of STREAMS)
    if (!used.includes(stream) || result.undecoded?.includes(stream))
      result[stream] = endOf(mask(result[stream], secretValues(settings, run.secrets)));
  return bytes && sizeOf({ ...result, bytes }) < run.maxValueBytes ? { ...result, bytes } : result;
}

function decodedAgain(result: CommandResult, { encoding }: ShellEffect, context: EffectContext): CommandResult {
  const { bytes = {} } = result;
  const streams = STREAMS.filter((stream) => bytes[stream] !== undefined);
  const again = decodeStreams({ code: 0, stdout: '', stderr: '', bytes }, streams, encoding);
  const texts = streams.filter((stream) => !again.undecoded?.includes(stream)).map((stream) => [stream, again[stream]]);
  const masked = new Masks(context).apply(Object.fromEntries(texts), 'step');
  return { ...result, ...masked, undecoded: again.undecoded ?? [] };
}

export const shellPerformer: Performer<ShellEffect> = {
  input: ({ script, env, secrets = {}, stdin, cwd = null, strict = false }) => ({
    script,
    env,
    secrets,
    stdin,
    cwd,
    strict,
  }),

  reuseInput: (effect) => effect.loopStdin && shellPerformer.input({ ...effect, stdin: '' }),

  describe: ({ script, env }) =>
    [script, ...Object.entries(env).map(([name, value]) => `${name}=${JSON.stringify(value)}`)].join('\n'),

  async prepare(effect, context) {
    const { run, settings } = context;
    checkLauncherMay(SHELL_TOOL, run.launcher, settings);
    const bounds = commandBounds(boundsOf(effect, context, 'shell'), effect);
    const { command, explain } = await commandFor(
      { ...effect, argv: argvOf(effect, bounds, run), secrets: readSecrets(settings, effect.secrets) },
      bounds,
      context.idempotencyKey,
    );
    return {
      repeat: effect.idempotent ? 'safe' : 'never',
      command,
      finish: (result) => ({ result: explain(withParsed(decoded(result, effect, context), effect, context)) }),
    };
  },

  checkResult({ okExit = [0], parse, schema }, result) {
    const exit = result as CommandExit;
    if (okExit !== 'any' && !okExit.includes(exit.code)) throw exitError(exit);
    if (!schema && parse !== 'json' && !isParsedByWorker(parse)) return;
    const value = decodeOutput(exit, parse);
    if (schema && !isUnreadable(value)) checkConforms(schema, value);
  },

  decodeAgain(effect, result, context) {
    const old = result as CommandResult;
    if (old.bytes !== undefined) return withParsed(decodedAgain(old, effect, context), effect, context);
    return old.parsed?.format === effect.parse ? undefined : withParsed(old, effect, context);
  },

  async afterOutcome(effect, _outcome, { root }) {
    if (effect.untrusted || effect.afterWrite) await clearPlaceholders(root);
  },
};
