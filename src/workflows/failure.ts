import { ApplicationFailure, ChildWorkflowFailure } from '@temporalio/workflow';
import { ERROR_KINDS, type ErrorKind, isRecoverable, QanatError } from '../common/errors.ts';
import { isUnsigned } from '../protocol/unsigned.ts';

/** Lets Qanat's own errors through. Any other is a bug, which must fail the workflow task and not the run. */
export function expected(error: unknown): QanatError {
  if (error instanceof QanatError) return error;
  throw error;
}

/**
 * Of two errors of concurrent steps, the one to report: the first, unless it only says that its step was stopped, or a
 * `continue` further out would swallow it and with it a second that it may not.
 */
export function worse(first: QanatError | undefined, second: QanatError): QanatError {
  const rank = ({ kind }: QanatError) => (kind === 'cancelled' ? 0 : isRecoverable(kind) ? 1 : 2);
  return first === undefined || rank(second) > rank(first) ? second : first;
}

/** Refuses a payload that the project's owner did not write. */
export function trusted<T>(value: T): T {
  if (isUnsigned(value))
    throw new QanatError('denied', "A payload of this run was not written by the project's owner.");
  return value;
}

export function toFailure({ kind, message, details }: QanatError, detail: unknown): ApplicationFailure {
  const place = details.step === undefined ? '' : `${details.step} (${details.file}:${details.line}): `;
  const failure = ApplicationFailure.create({
    type: kind,
    message: place + message,
    nonRetryable: true,
    details: [detail],
  });
  failure.stack = '';
  return failure;
}

/** The detail of a child that failed with one of Qanat's kinds. */
export function detailOf<T>(error: unknown): T | undefined {
  if (!(error instanceof ChildWorkflowFailure)) return undefined;
  const { cause } = error;
  const ours = cause instanceof ApplicationFailure && ERROR_KINDS.includes(cause.type as ErrorKind);
  return ours ? trusted(cause.details?.[0] as T) : undefined;
}
