/**
 * The model calls of an agent count only once its step has succeeded, and no effect knows that before the last. So the
 * key of each call has the id of the entry before it, and the first new entry stays pending until the last call. That
 * keeps all the later ones out of reach as well.
 */
import type { Json } from '../../common/json.ts';
import { type EffectCall, keyParts } from '../../protocol/effects.ts';
import { type Reply, toolCallsOf } from '../../protocol/model.ts';
import type { EffectContext } from '../effects/performer.ts';

type Notes = EffectContext['notes'];

/** What a model call leaves for the next one of its step. */
export type Turn = {
  /** Of its entry. */
  id: string;
  /** The pending entry, which may be its own or an earlier one. `isFirst`: that of the step's first call. */
  pending?: { key: string; id: string; isFirst: boolean };
};

const noteName = (call: EffectCall, turn: number) => `cache turn ${call.step}#${keyParts(call).retries}#${turn}`;

/** Undefined for an effect that is no model call, or is its step's first. Throws if the call before has no entry. */
export function turnBefore(call: EffectCall, notes: Notes): Turn | undefined {
  const { effect } = call;
  if (effect.type !== 'model' || effect.turn === 1) return undefined;
  const turn = notes.read(noteName(call, effect.turn - 1));
  if (turn === undefined) throw new Error('An earlier call of its model did not go through the cache.');
  return turn as Turn;
}

export function noteTurn(call: EffectCall, notes: Notes, turn: Turn): void {
  if (call.effect.type === 'model') notes.write(noteName(call, call.effect.turn), turn as Json);
}

/** Whether the step succeeds with this result of an effect that has not failed. */
export function endsStep({ effect }: EffectCall, result: Json): boolean {
  if (effect.type !== 'model') return true;
  const { message, problems } = result as Reply;
  return !problems && toolCallsOf(message).length === 0;
}
