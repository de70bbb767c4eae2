import type { Payload, PayloadCodec } from '@temporalio/common';
import { quoteLongIntegers } from '../dsl/parse-json.ts';
import { isGenuine, metadataOf, SEAL_KEY, scopesOf, sign, summaryOf } from './seal.ts';

const JSON_ENCODING = 'json/plain';
/** The whole seal where there is no key: there, whoever reaches the server is an operator. */
const PLAIN_SEAL = '1';

/** The SDK insists that a payload with this metadata key decodes to a storage reference. Qanat never sets it. */
const REFERENCE_MARKER = '__temporal_external_storage_reference';
/** A reference that claims nothing, which storage gives back as an unsealed payload. */
const EMPTY_REFERENCE: Payload = {
  metadata: {
    encoding: Buffer.from('json/protobuf'),
    messageType: Buffer.from('temporal.api.sdk.v1.ExternalStorageReference'),
  },
  data: Buffer.from('{"driverName":"qanat"}'),
};

/**
 * Adds a seal to a payload's metadata and leaves its bytes alone, so the Web UI and other clients read it as it is.
 * Decoding never throws: that would fail the workflow task for ever, and one bad signal would wedge a run.
 */
export function sealingCodec(key: string | undefined): PayloadCodec {
  return {
    encode: async (payloads, context) =>
      payloads.map((payload, index) => {
        const seal = key ? sign(key, summaryOf(payload), scopesOf(payloads, index, context)[0]) : PLAIN_SEAL;
        return { metadata: { ...payload.metadata, [SEAL_KEY]: Buffer.from(seal) }, data: payload.data };
      }),

    decode: async (payloads, context) =>
      payloads.map((payload, index) => {
        const seal = metadataOf(payload, SEAL_KEY);
        if (!key) {
          const json = seal ? undefined : jsonOf(payload);
          return json ? jsonPayload(json) : payload;
        }
        if (metadataOf(payload, REFERENCE_MARKER) === 'true') return EMPTY_REFERENCE;
        if (isGenuine(key, seal, summaryOf(payload), scopesOf(payloads, index, context))) return payload;
        return jsonPayload(`{"$foreign":${jsonOf(payload) ?? 'null'}}`);
      }),
  };
}

function jsonPayload(json: string): Payload {
  return { metadata: { encoding: Buffer.from(JSON_ENCODING) }, data: Buffer.from(json) };
}

/** Another client's JSON, in which an integer may be longer than a JavaScript number holds. */
function jsonOf(payload: Payload): string | undefined {
  if (metadataOf(payload, 'encoding') !== JSON_ENCODING) return undefined;
  const text = new TextDecoder().decode(payload.data ?? undefined);
  try {
    // It must be one whole value, or it could close the wrapper that it is put in.
    JSON.parse(text);
    return quoteLongIntegers(text);
  } catch {
    return undefined;
  }
}
