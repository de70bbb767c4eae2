import { QanatError } from '../../common/errors.ts';
import { SCRIPT_WITH_VALUE } from '../../dsl/command/check.ts';
import { decodeOutput } from '../../dsl/command/output.ts';
import { FIRST_VARIABLE } from '../../dsl/command/quote.ts';
import type { RunContext, ShellEffect } from '../../protocol/effects.ts';
import type { Performer } from '../effects/performer.ts';
import { checkConforms } from '../effects/performer.ts';
import { type Bounds, boundsOf, commandBounds } from '../sandbox/bounds.ts';
import { clearPlaceholders } from '../sandbox/mount-placeholders.ts';
import { mask, readSecrets, secretValues } from '../secrets.ts';
import { checkLauncherMay, SHELL_TOOL } from '../tools/grants.ts';
import { type CommandExit, endOf, exitError } from './exit.ts';
import { commandFor } from './launch.ts';
import { scriptArgv, shellArgv } from './script.ts';

function argvOf({ script, env, strict }: ShellEffect, bounds: Bounds, run: RunContext): string[] {
  if (!script.startsWith('#!') || !(FIRST_VARIABLE in env)) return scriptArgv(script, bounds, strict);
  // The checks find most such commands, but not a DOT `{name}`. Format 1 allowed them, and took the line for a comment.
  if (run.format !== undefined) throw new QanatError('expression', SCRIPT_WITH_VALUE);
  return shellArgv(script, strict);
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
      finish({ bytes, ...result }) {
        const stderr = mask(result.stderr, secretValues(settings, run.secrets));
        return { result: explain({ ...result, stderr: effect.parse === 'full' ? stderr : endOf(stderr) }) };
      },
    };
  },

  checkResult({ okExit = [0], parse, schema }, result) {
    const exit = result as CommandExit;
    if (okExit !== 'any' && !okExit.includes(exit.code)) throw exitError(exit);
    if (!schema && parse !== 'json') return;
    const value = decodeOutput(exit, parse);
    if (schema) checkConforms(schema, value);
  },

  async afterOutcome(effect, _outcome, { root }) {
    if (effect.untrusted || effect.afterWrite) await clearPlaceholders(root);
  },
};
