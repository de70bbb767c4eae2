import type { Payload, PayloadCodec } from '@temporalio/common';
import { quoteLongIntegers } from '../../common/parse-json.ts';
import { bytesOf, isGenuine, metadataOf, Parts, PLAIN_SEAL, partsOf, payloadOf, placesOf, sign } from './signature.ts';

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
 * Seals what Qanat sends. With a key, whatever arrives without a good seal becomes a `Unsigned`. Decoding never throws:
 * that would fail the workflow task for ever, and one bad signal would wedge a run.
 */
export function sealingCodec(key: string | undefined): PayloadCodec {
  return {
    async encode(payloads, context) {
      const list = payloads.map((each) => new Parts(metadataOf(each, 'encoding'), bytesOf(each)));
      return list.map((parts, index) =>
        parts.sealed(key ? sign(key, parts.summary, placesOf(list, index, context)[0]) : PLAIN_SEAL),
      );
    },

    async decode(payloads, context) {
      const list = payloads.map((each) => partsOf(each, key));
      return payloads.map((payload, index) => {
        const parts = list[index] as Parts;
        if (key && metadataOf(payload, REFERENCE_MARKER) === 'true') return EMPTY_REFERENCE;
        const isOurs = key
          ? isGenuine(key, parts.seal, parts.summary, placesOf(list, index, context))
          : parts.seal === PLAIN_SEAL;
        if (isOurs) return payloadOf(parts.encoding, parts.body);
        const json = key ? `{"$foreign":${jsonOf(parts) ?? 'null'}}` : jsonOf(parts);
        return json ? payloadOf(JSON_ENCODING, Buffer.from(json)) : payload;
      });
    },
  };
}

/** Another client's JSON, in which an integer may be longer than a JavaScript number holds. */
function jsonOf({ encoding, body }: Parts): string | undefined {
  if (encoding !== JSON_ENCODING) return undefined;
  const text = new TextDecoder().decode(body);
  try {
    // It must be one whole value, or it could close the wrapper that it is put in.
    JSON.parse(text);
    return quoteLongIntegers(text);
  } catch {
    return undefined;
  }
}
