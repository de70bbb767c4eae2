/**
 * What a client relies on that Temporal's SDK does not promise. test/temporal-internals.test.ts checks each assumption
 * against the installed SDK.
 */
import { createRequire } from 'node:module';
import type { LoadedDataConverter, Payload } from '@temporalio/common';
import type * as internal from '@temporalio/common/internal/internal-non-workflow';
import type { temporal } from '@temporalio/proto';
import { messageOf } from '../common/errors.ts';
import { GRPC } from './connection/errors.ts';
import { defaultGrpcRetryOptions, makeGrpcRetryInterceptor } from './sdk.ts';

// See sdk.ts for why this is not an `import`.
const require = createRequire(import.meta.url);
const { decodeFromPayloadsAtIndex, externalStorageRetrieveVisitOptions } =
  require('@temporalio/common/internal/internal-non-workflow') as typeof internal;

/** The local activity that a marker of the history records, in the format of the SDK's core. */
export function localActivityOf(
  event: temporal.api.history.v1.IHistoryEvent,
): { type: string; result?: Payload } | undefined {
  const { markerName, details } = event.markerRecordedEventAttributes ?? {};
  const data = details?.data?.payloads?.[0]?.data;
  if (markerName !== 'core_local_activity' || !data) return undefined;
  return { type: JSON.parse(Buffer.from(data).toString()).activity_type, result: details.result?.payloads?.[0] };
}

/** The result that an event records of an activity, local or not. */
export function activityResultOf(event: temporal.api.history.v1.IHistoryEvent): Payload | undefined {
  return localActivityOf(event)?.result ?? event.activityTaskCompletedEventAttributes?.result?.payloads?.[0];
}

/** The SDK has no public way to decode a payload of a history that may be in external storage. */
export async function retrieveAndDecode<T>(converter: LoadedDataConverter, payload: Payload): Promise<T> {
  const retrieval = externalStorageRetrieveVisitOptions({
    externalStorage: converter.externalStorage,
    payloadCache: false,
    driverOperationLimit: (operation) => operation(),
  });
  return decodeFromPayloadsAtIndex<T>(converter, 0, await retrieval.transformPayloads([payload], undefined));
}

/**
 * Whether the SDK takes this payload for an encoded storage reference. It then fails the workflow task unless the codec
 * decodes it to a reference. Qanat never sets the marker, but any other client can.
 */
export function hasReferenceMarker({ metadata }: Payload): boolean {
  return Buffer.from(metadata?.__temporal_external_storage_reference ?? []).toString() === 'true';
}

/** A storage reference with an empty claim, in the SDK's format. */
export function emptyReference(driverName: string): Payload {
  const messageType = Buffer.from('temporal.api.sdk.v1.ExternalStorageReference');
  return {
    metadata: { encoding: Buffer.from('json/protobuf'), messageType },
    data: Buffer.from(JSON.stringify({ driverName })),
  };
}

const retry = makeGrpcRetryInterceptor(defaultGrpcRetryOptions());

/**
 * The SDK's gRPC retries, made safe to close. The SDK starts a retry from a timer, where a closed connection would throw
 * and end the process. This gives it a call that fails as cancelled, with only the methods that a retry uses.
 */
export const retryUntilClosed: typeof retry = (options, nextCall) => {
  let isRetry = false;
  return retry(options, (callOptions) => {
    try {
      return nextCall(callOptions);
    } catch (error) {
      if (!isRetry) throw error;
      type Call = ReturnType<typeof nextCall>;
      const start: Call['start'] = (metadata, listener) =>
        listener?.onReceiveStatus?.({ code: GRPC.cancelled, details: messageOf(error), metadata });
      return { start, sendMessage() {}, halfClose() {} } as unknown as Call;
    } finally {
      isRetry = true;
    }
  });
};
