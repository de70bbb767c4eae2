import { isMap, type Json } from '../common/json.ts';

/**
 * What a payload decodes to on the embedded server when the project's owner did not send it. That server has no
 * authentication, so any local process may have written it. It holds null unless the payload was JSON.
 */
export type Unsigned = { $foreign: Json };

export function isUnsigned(value: unknown): value is Unsigned {
  return isMap(value) && Object.hasOwn(value, '$foreign');
}
