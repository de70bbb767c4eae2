import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import { quoteLongIntegers } from '../dsl/parse-json.ts';
import { isGenuine, metadataOf, SEAL_KEY, sealFor, summaryOf } from './seal.ts';

const JSON_ENCODING = 'json/plain';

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
  const seal = (payload: Payload, context?: SerializationContext): Payload => ({
    metadata: { ...payload.metadata, [SEAL_KEY]: Buffer.from(sealFor(key, payload, context)) },
    data: payload.data,
  });

  const open = (payload: Payload, context?: SerializationContext): Payload => {
    const given = metadataOf(payload, SEAL_KEY);
    if (key && metadataOf(payload, REFERENCE_MARKER) === 'true') return EMPTY_REFERENCE;
    if (key ? isGenuine(key, given, summaryOf(payload), context) : given) return payload;
    const json = jsonOf(payload);
    if (!key && json === undefined) return payload;
    const text = key ? `{"$foreign":${json ?? 'null'}}` : json;
    return { metadata: { encoding: Buffer.from(JSON_ENCODING) }, data: Buffer.from(text ?? '') };
  };

  return {
    encode: async (payloads, context) => payloads.map((payload) => seal(payload, context)),
    decode: async (payloads, context) => payloads.map((payload) => open(payload, context)),
  };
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
