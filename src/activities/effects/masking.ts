/** The way of secrets into an effect and out of it. */

import type { Fault } from '../../common/errors.ts';
import { QanatError } from '../../common/errors.ts';
import { findText, isMap, type Json, mapText, own } from '../../common/json.ts';
import { checkReadable, explainUnreadable, isWhole, shown, withoutTags } from '../../common/masks.ts';
import type { Settings } from '../../project/settings.ts';
import type {
  CommandResult,
  Effect,
  ModelEffect,
  RunContext,
  ShellEffect,
  ToolEffect,
} from '../../protocol/effects.ts';
import { Masks } from '../masks.ts';
import { mask, secretValues } from '../secrets.ts';
import type { EffectContext, Performer } from './performer.ts';
import type { Done, Work } from './work.ts';

/** These tools put the secrets back themselves, since what a file may get depends on what it holds. */
const FILE_TEXTS: Record<string, string[]> = {
  file__write: ['content', 'data'],
  file__edit: ['old_string', 'new_string'],
};
/** These run an argument, which may be untrusted code although the step is the operator's. */
const RUN_AS_CODE: Record<string, string> = { shell: 'command', exec__sandboxed_exec: 'argv' };

const READ_STDIN = 'qanat: the command read a stdin that it could not be given';
/** Runs a command with one empty line on stdin, and says on stderr if that line is gone afterwards. */
const WATCH_STDIN = `echo | { "$@"; code=$?; read -r line || echo '${READ_STDIN}' >&2; exit $code; }`;

/** Prepares an effect with its input whole, or fails if that cannot be. A model gets masks in place of secrets. */
export async function prepareWhole(
  performer: Performer<Effect>,
  effect: Effect,
  context: EffectContext,
): Promise<Work> {
  if (findText(effect, (text) => (isWhole(text) ? undefined : text)) === undefined)
    return performer.prepare(effect, context);
  if (effect.type === 'shell') return prepareCommand(performer, effect, context);
  if (effect.type === 'tool') return performer.prepare(forTool(effect, context), context);
  return performer.prepare(effect.type === 'model' ? forModel(effect) : effect, context);
}

function whole<T>(value: T, context: EffectContext, untrusted: boolean): T {
  checkReadable(value as Json);
  return new Masks(context).restore(value, { untrusted });
}

/** Every command gets `pipe` on stdin, and most do not read it. So a `pipe` that it cannot have fails only a reader. */
async function prepareCommand(performer: Performer<Effect>, given: ShellEffect, context: EffectContext): Promise<Work> {
  const untrusted = given.untrusted === true || given.afterWrite !== undefined;
  const effect = whole({ ...given, stdin: '' }, context, untrusted);
  let refusal: QanatError | undefined;
  try {
    effect.stdin = whole(given.stdin, context, untrusted);
  } catch (error) {
    if (!given.piped || !(error instanceof QanatError)) throw error;
    refusal = error;
  }
  const work = await performer.prepare(effect, context);
  if (refusal === undefined || !('command' in work)) return work;
  const message = `${refusal.message} The command has run, and read an empty stdin. If it needs none, give it stdin: "".`;
  return {
    ...work,
    command: { ...work.command, argv: ['/bin/sh', '-c', WATCH_STDIN, 'sh', ...work.command.argv] },
    finish(result) {
      if (result.stderr.includes(READ_STDIN)) throw new QanatError(refusal.kind, message, refusal.details);
      return work.finish(result);
    },
  };
}

function forTool(effect: ToolEffect, context: EffectContext): ToolEffect {
  const { name } = context.tools.identify(context.settings, effect.name);
  const code = own(RUN_AS_CODE, name);
  const runsUntrusted = code !== undefined && (effect.afterWrite !== undefined || !!effect.computed?.includes(code));
  const untrusted = effect.untrusted === true || effect.grant !== undefined || runsUntrusted;
  checkReadable(effect.args);
  const args = Object.entries(effect.args).map(([key, value]) => [
    key,
    own(FILE_TEXTS, name)?.includes(key) ? value : whole(value, context, untrusted),
  ]);
  // The operator chooses `cwd`, also for a model's calls.
  return {
    ...effect,
    args: Object.fromEntries(args),
    variables: whole(effect.variables, context, untrusted),
    cwd: whole(effect.cwd, context, effect.grant ? false : untrusted),
  };
}

/** A model is told why the result of its own call is unreadable, so that it can try another way. */
function forModel(effect: ModelEffect): ModelEffect {
  checkReadable([
    effect.system ?? [],
    effect.examples ?? [],
    ...effect.messages.filter(({ role }) => role === 'user'),
  ] as Json);
  return mapText(effect, (text) => explainUnreadable(withoutTags(text)));
}

type Ending = Partial<Done> & { fault?: Fault; input?: string };

/** Gives the result of an effect masks in place of its secrets. What is only for people gets stars. */
export function maskEnding(
  { result, ...rest }: Ending,
  type: Effect['type'],
  context: { run: RunContext; settings: Settings },
): Ending {
  const forPeople = mask(shown(rest), secretValues(context.settings, context.run.secrets));
  return result === undefined ? forPeople : { ...forPeople, result: maskResult(result, type, context) };
}

export function maskResult(result: Json, type: Effect['type'], context: { run: RunContext; settings: Settings }): Json {
  // These three give back a value that is in the history already.
  if (type === 'answer') return mapText(result, withoutTags);
  if (type === 'decision' || type === 'validation') return result;
  const masks = new Masks(context);
  if (!isMap(result) || !isMap(result.bytes) || typeof result.stdout !== 'string')
    return masks.apply(result, type === 'model' ? 'model' : 'step');
  const { bytes = {}, ...command } = result as CommandResult;
  const holdsSecret = Object.values(bytes).some((stream) => masks.areIn(Buffer.from(stream, 'base64')));
  return { ...masks.apply(command, 'step'), ...(!holdsSecret && { bytes }) };
}
