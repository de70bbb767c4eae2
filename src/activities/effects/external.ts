/** The two effects around work on another task queue. See protocol/external.ts. */
import { latestOf } from '../../client/chain.ts';
import { findRun } from '../../client/inspect/runs.ts';
import { newRunId } from '../../client/start.ts';
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { checkReadable, maskedNames, notWhole } from '../../common/masks.ts';
import { preview } from '../../common/text.ts';
import type { ExternalEffect } from '../../protocol/effects.ts';
import type { ExternalStart } from '../../protocol/external.ts';
import { checkConforms, type EffectContext, type Performer } from './performer.ts';
import type { Done } from './work.ts';

const DESCRIBED_CHARACTERS = 2000;
const ID_CHARACTERS = 16;

const argumentsOf = (effect: ExternalEffect): Json => (effect.kind === 'pipeline' ? effect.input : effect.args);
const isIdempotent = (effect: ExternalEffect) => effect.kind !== 'pipeline' && effect.idempotent;

export const externalPerformer: Performer<ExternalEffect> = {
  input(effect) {
    const pipe = effect.kind === 'pipeline' && !effect.isLoopPipe ? effect.pipe : null;
    return [effect.kind, effect.name, effect.queue, argumentsOf(effect), pipe];
  },

  describe: (effect) => `${effect.name} on ${effect.queue} ${preview(argumentsOf(effect), DESCRIBED_CHARACTERS)}`,

  fields: (effect) => ({
    access: isIdempotent(effect) ? 'change' : 'write',
    ...(effect.end && { replaces: effect.end.replaces, idempotencyKey: effect.end.idempotencyKey }),
  }),

  prepare: (effect, context) => ({
    repeat: 'free',
    run: () => (effect.end ? end(effect.end) : start(effect, context)),
  }),

  checkResult({ schema }, result) {
    if (schema) checkConforms(schema, result);
  },
};

async function start(effect: ExternalEffect, context: EffectContext): Promise<never> {
  checkReadable(argumentsOf(effect));
  const [secret] = maskedNames(argumentsOf(effect));
  if (secret !== undefined)
    throw notWhole(
      `The step's input holds the value of the secret ${secret}, which would enter Temporal's history. ` +
        'Let the workers of that queue read the secret themselves.',
    );
  // A callee's own retry knows what is in doubt.
  const kind = effect.kind === 'pipeline' || isIdempotent(effect) ? 'cancelled' : 'in_doubt';
  throw new QanatError(kind, 'It was started, and its end is not known.', { start: await startOf(effect, context) });
}

/** The first run of a callee is named after the idempotency key, which a retry keeps while the callee is unfinished. */
async function startOf({ kind, name }: ExternalEffect, context: EffectContext): Promise<ExternalStart> {
  const { run, client, effectId, idempotencyKey: key } = context;
  const idFrom = (digest: string) => newRunId({ pipeline: name }, digest.slice(0, ID_CHARACTERS));
  if (kind !== 'pipeline') return { id: idFrom(effectId), key };
  const first = idFrom(key);
  if (run.chain === undefined || !(await findRun(client, first))) return { id: first, key };
  return { id: idFrom(effectId), key, retries: await latestOf(client, first) };
}

async function end({ result = null, fault, spend }: NonNullable<ExternalEffect['end']>): Promise<Done> {
  if (fault) throw QanatError.from(fault);
  return { result, spend };
}
