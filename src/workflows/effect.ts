import { QanatError } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import { type Effect, type EffectCall, LARGE_STDIN, type Outcome } from '../protocol/effects.ts';
import { dispatch } from './dispatch.ts';
import { kill } from './remote.ts';
import { checkValue, type Scope } from './scope.ts';

/** The digests of large stdins that the run's journal holds, by their text. */
const stdins = new Map<string, string>();
const MAX_STDINS = 8;

/**
 * Performs an effect exactly once, whatever crashes, and gives its outcome, failed or not. `turn` tells apart the
 * effects of a step that has several. Throws if the scope has been stopped, before the effect or by killing it.
 */
export async function attemptEffect(effect: Effect, scope: Scope, turn = ''): Promise<Outcome> {
  const { charter, thread } = scope;
  const call = callFor(effect, scope, turn);
  const deaf = scope.stop.listen((now) => {
    if (now && thread.workspace !== undefined) void kill(charter, thread.workspace, call.key);
  });
  const outcome = await dispatch({ call, charter, thread, summary: summarize(effect, scope) }).finally(deaf);

  // A portable thread may have its next effect elsewhere.
  if (outcome.stdin !== undefined && effect.type === 'shell' && !charter.portable) {
    if (stdins.size >= MAX_STDINS) stdins.clear();
    stdins.set(effect.stdin, outcome.stdin);
  }
  follow(outcome, scope);
  if (outcome.fault?.kind === 'cancelled') throw errorOf(outcome);
  return outcome;
}

/** Like `attemptEffect`, but gives the result and throws a failure. */
export async function performEffect(effect: Effect, scope: Scope, turn = ''): Promise<Json> {
  return resultOf(await attemptEffect(effect, scope, turn));
}

export function resultOf(outcome: Outcome): Json {
  if (outcome.fault !== undefined) throw errorOf(outcome);
  return outcome.result ?? null;
}

/** Errors that a retry took from the old run, which had already used up its attempts at them. */
export const reusedErrors = new WeakSet<QanatError>();

export function errorOf({ fault, input, reused }: Outcome): QanatError {
  const error = QanatError.from({ kind: 'tool', message: '', input, ...fault });
  if (reused !== undefined) reusedErrors.add(error);
  return error;
}

export function callFor(effect: Effect, scope: Scope, turn: string): EffectCall {
  scope.stop.check();
  if (scope.charter.real !== undefined && !scope.real)
    throw new QanatError(
      'denied',
      'This step has an effect, and the test neither stubs it nor lists it under `real`.',
      { reason: 'unstubbed' },
    );
  const { lineage, since, passes } = scope.thread;
  const call: EffectCall = { key: `${scope.path}#${scope.attempt}#${turn}`, step: scope.path, effect, lineage, since };
  if (passes.length > 0) call.passes = [...passes];
  if (effect.type === 'shell' && effect.stdin.length >= LARGE_STDIN) {
    call.stdin = stdins.get(effect.stdin);
    if (call.stdin !== undefined) call.effect = { ...effect, stdin: '' };
  }
  checkValue({ ...call.effect, stdin: undefined }, scope, "The step's input");
  return call;
}

/** Moves the thread past an outcome. */
export function follow(outcome: Outcome, { thread }: Scope): void {
  thread.since = outcome.reused;
  if (outcome.fault === undefined) thread.passes.length = 0;
  else thread.passes.push(outcome.id);
}

function summarize(effect: Effect, { charter, path }: Scope): string {
  return `${charter.name}: ${path} ${effect.type === 'tool' ? effect.name : effect.type}`;
}
