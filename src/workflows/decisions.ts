/**
 * What timing decided, such as which need of a `join: any` came first. It is recorded as an effect, because in a
 * retry all that is reused ends at once, and another decision would repeat effects that followed from this one.
 */
import type { Json } from '../common/json.ts';
import { attemptEffect } from './effect.ts';
import { commit } from './history.ts';
import type { Scope } from './scope.ts';
import { digest } from './thread.ts';

/** A decision that counts as a failure: a retry keeps it only if the run went on from it. */
export const FAILED = 'no';

/** What the run that is being retried decided, if this thread may still reuse it. */
export async function recall(topic: string, scope: Scope): Promise<Json | undefined> {
  if (scope.thread.since === undefined) return undefined;
  const { reused, result } = await exchange(topic, undefined, scope, scope.thread.since);
  return reused === undefined ? undefined : result;
}

/** Puts a decision into the history. Nothing may act on it before this returns. */
export async function decide(topic: string, decision: Json, scope: Scope): Promise<void> {
  const { id, fault } = await exchange(topic, decision, scope);
  if (fault !== undefined) scope.thread.passes.push(id);
  await commit();
}

/** On a thread of its own: a decision is no work done anew, and it gets past no failure. */
function exchange(prompt: string, answer: Json | undefined, scope: Scope, since?: number) {
  const thread = { ...scope.thread, since, passes: [] };
  // The decision is part of the key, so that the journal never holds one that a crash kept out of the history.
  const turn = answer === undefined ? 'recall' : `decide ${digest(JSON.stringify(answer))}`;
  return attemptEffect(
    { type: 'answer', question: { step: scope.path, prompt, approval: true }, answer },
    { ...scope, thread, real: true },
    turn,
  );
}
