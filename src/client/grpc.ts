import { isGrpcServiceError } from './sdk.ts';

/** The statuses that Qanat tells apart. */
export const GRPC = { cancelled: 1, notFound: 5, permissionDenied: 7, unauthenticated: 16 };

export function grpcCodeOf(error: unknown): number | undefined {
  return isGrpcServiceError(error) ? error.code : undefined;
}
