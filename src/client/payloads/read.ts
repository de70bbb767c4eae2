import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { isUnsigned, type Unsigned } from '../../protocol/unsigned.ts';
import { decodeFromPayloadsAtIndex, externalStorageRetrieveVisitOptions } from '../sdk.ts';

/**
 * Reads one payload of a workflow's history, from storage if it is there. Undefined if the project's owner did not
 * write it. The SDK's `fetchHistory` gives payloads as the server holds them, and has no public way to decode them.
 */
export async function readPayload<T>(client: Client, payload?: Payload | null): Promise<T | undefined> {
  const value = await decodePayload<T>(client, payload);
  return isUnsigned(value) ? undefined : value;
}

/** As `readPayload`, but what another has written comes marked as foreign. */
export async function decodePayload<T>(client: Client, payload?: Payload | null): Promise<T | Unsigned | undefined> {
  if (!payload) return undefined;
  const converter = client.options.loadedDataConverter;
  const retrieval = externalStorageRetrieveVisitOptions({
    externalStorage: converter.externalStorage,
    payloadCache: false,
    driverOperationLimit: (operation) => operation(),
  });
  const stored = await retrieval.transformPayloads([payload], undefined);
  return decodeFromPayloadsAtIndex<T>(converter, 0, stored);
}
