import { isRecoverable, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { Outcome } from '../../protocol/effects.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';

/** A failure that a retry took from the earlier run. That run has used up the step's attempts, so it gets no more. */
export class ReusedFailure extends QanatError {}

/** Any error that is not Qanat's own is a bug. It is thrown on, to fail the workflow task and not the run. */
export function asQanatError(error: unknown): QanatError {
  if (error instanceof QanatError) return error;
  throw error;
}

export function errorOf({ fault, input, reused }: Outcome): QanatError {
  const { kind = 'tool', message = '', ...details } = { input, ...fault };
  return new (reused === undefined ? QanatError : ReusedFailure)(kind, message, details);
}

/** The result of an effect. Throws if it failed. */
export function resultOf(outcome: Outcome): Json {
  if (outcome.fault !== undefined) throw errorOf(outcome);
  return outcome.result ?? null;
}

/**
 * Of two errors of concurrent steps, the one to report. That is the first, unless it only says that its step was
 * stopped, or it is one that `continue` may drop and the second is not.
 */
export function worse(first: QanatError | undefined, second: QanatError): QanatError {
  const rank = ({ kind }: QanatError) => (kind === 'cancelled' ? 0 : isRecoverable(kind) ? 1 : 2);
  return first === undefined || rank(second) > rank(first) ? second : first;
}

/** A `stale` retry and a `--sample` only pause the work. A later retry goes on from all of it, so nothing is undone. */
export function keepsWork({ kind, details }: QanatError): boolean {
  return kind === 'stale' || details.sample !== undefined;
}

/** Refuses a payload that the project's owner did not write. */
export function requireSigned<T>(value: T): T {
  if (!isUnsigned(value)) return value;
  throw new QanatError('denied', "A payload of this run was not written by the project's owner.");
}
