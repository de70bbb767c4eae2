import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { isUnsigned, type Unsigned } from '../../protocol/unsigned.ts';
import { retrieveAndDecode } from '../temporal-internals.ts';

/** Reads one payload of a history, from storage if it is there. Undefined if the project's owner did not sign it. */
export async function readPayload<T>(client: Client, payload?: Payload | null): Promise<T | undefined> {
  const value = await decodePayload<T>(client, payload);
  return isUnsigned(value) ? undefined : value;
}

/** Like `readPayload`, but a payload that the owner did not sign comes back as `Unsigned`. */
export async function decodePayload<T>(client: Client, payload?: Payload | null): Promise<T | Unsigned | undefined> {
  return payload ? retrieveAndDecode<T>(client.options.loadedDataConverter, payload) : undefined;
}
