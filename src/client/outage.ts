import { isGrpcDeadlineError, isGrpcServiceError, isRetryableError } from '@temporalio/client';
import { messageOf, QanatError } from '../dsl/errors.ts';

const grpcCause = (error: unknown) => [error, (error as Error | undefined)?.cause].find(isGrpcServiceError);

/** Whether the same request may succeed later. */
export function isOutage(error: unknown): boolean {
  const cause = grpcCause(error);
  return cause !== undefined && (isGrpcDeadlineError(cause) || isRetryableError(cause));
}

/** Turns a failed request into a `setup` error, and leaves any other error as it is. */
export function explain(error: unknown, address: string): unknown {
  const cause = grpcCause(error);
  if (error instanceof QanatError || !cause) return error;
  const message = isOutage(error)
    ? `Temporal at ${address} does not answer. Check that it is running; \`qanat doctor\` says more.`
    : `Temporal at ${address} refused the request: ${cause.details || messageOf(cause)}`;
  return new QanatError('setup', message, {}, { cause });
}
