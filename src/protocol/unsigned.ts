import { isMap, type Json } from '../common/json.ts';

/**
 * What a payload decodes to on the embedded server when the project's owner did not send it. That server has no
 * authentication, so any local process may have written it. It holds null unless the payload was JSON.
 */
export type Unsigned = { $foreign: Json };

export function isUnsigned(value: unknown): value is Unsigned {
  return isMap(value) && Object.hasOwn(value, '$foreign');
}

export const PLAIN_CLIENT_REFUSAL =
  'Here the embedded server cannot tell its owner from other users, so it takes no run from a plain Temporal client. ' +
  'Use `qanat run` or the library, or set TEMPORAL_ADDRESS to a server of your own.';
