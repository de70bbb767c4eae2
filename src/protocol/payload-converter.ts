/**
 * Values to payloads and back, in the format of Temporal's default converter. That one encodes text by hand, which for
 * a large value takes ten times the time and memory. The build makes a file of this that the SDK can `require`.
 */
interface Payload {
  metadata?: Record<string, Uint8Array> | null;
  data?: Uint8Array | null;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const JSON_ENCODING = 'json/plain';

export const payloadConverter = {
  toPayload(value: unknown): Payload {
    // The SDK answers the Web UI's queries with a RawValue. Each bundle has its own copy of the class, and this file
    // can import nothing, so it is known by name. test/temporal-internals.test.ts checks that.
    if (value && Object.getPrototypeOf(value)?.constructor.name === 'RawValue')
      return (value as { payload: Payload }).payload;
    if (value === undefined) return { metadata: { encoding: encoder.encode('binary/null') } };
    return { metadata: { encoding: encoder.encode(JSON_ENCODING) }, data: encoder.encode(JSON.stringify(value)) };
  },

  /** Anything but JSON gives `undefined`. Throwing would fail the workflow task for ever, and so block the run. */
  fromPayload({ metadata, data }: Payload): unknown {
    if (!data || decoder.decode(metadata?.encoding) !== JSON_ENCODING) return undefined;
    try {
      return JSON.parse(decoder.decode(data));
    } catch {
      return undefined;
    }
  },
};
