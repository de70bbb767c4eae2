import { messageOf, QanatError } from '../../common/errors.ts';
import { isGrpcDeadlineError, isGrpcServiceError, isRetryableError } from '../sdk.ts';

const grpcCause = (error: unknown) => [error, (error as Error | undefined)?.cause].find(isGrpcServiceError);

/** Whether the same request may succeed later. */
export function isOutage(error: unknown): boolean {
  const cause = grpcCause(error);
  return cause !== undefined && (isGrpcDeadlineError(cause) || isRetryableError(cause));
}

/** Turns a failed request into a `setup` error, and leaves any other error as it is. */
export function explain(error: unknown, address: string): unknown {
  // The SDK wraps what storage throws, twice.
  for (let inner = error as Error | undefined; inner; inner = inner.cause as Error | undefined)
    if (inner instanceof QanatError) return inner;
  const cause = grpcCause(error);
  if (!cause) return error;
  const message = isOutage(error)
    ? `Temporal at ${address} does not answer. Check that it is running; \`qanat doctor\` says more.`
    : `Temporal at ${address} refused the request: ${cause.details || messageOf(cause)}`;
  return new QanatError('setup', message, {}, { cause });
}

/** The gRPC status codes that Qanat handles. */
export const GRPC = { cancelled: 1, notFound: 5, permissionDenied: 7, unauthenticated: 16 };

export function grpcCodeOf(error: unknown): number | undefined {
  return isGrpcServiceError(error) ? error.code : undefined;
}
