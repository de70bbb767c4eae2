import { isMap, type Json } from '../dsl/json.ts';

/**
 * What a payload decodes to on the embedded server when the project's owner did not send it. The server asks nobody
 * who they are, so any local process may have written it. It holds null unless the payload was JSON.
 */
export type Foreign = { $foreign: Json };

export function isForeign(value: unknown): value is Foreign {
  return isMap(value) && Object.hasOwn(value, '$foreign');
}
