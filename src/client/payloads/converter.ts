import { mkdirSync } from 'node:fs';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import { quoteLongNumbers } from '../../common/parse-json.ts';
import type { Project } from '../../project/project.ts';
import { openState } from '../../project/state.ts';
import { packageFile } from '../../system/installation.ts';
import { type Endpoint, isShared, signingKeyOf } from '../connection/endpoint.ts';
import { DRIVER_NAME, ValueStorage } from '../storage/driver.ts';
import { defaultFolder } from '../storage/location.ts';
import { emptyReference, hasReferenceMarker } from '../temporal-internals.ts';
import { decrypt, encrypt } from './encryption.ts';
import {
  bindingsOf,
  bytesOf,
  KEYLESS_SIGNATURE,
  metadataOf,
  ParsedPayload,
  parsePayload,
  payloadOf,
  sign,
  verify,
} from './signature.ts';

/** Above this, a worker keeps a value out of history. */
const OFFLOAD_BYTES = 16 * 1024;
/** Up to this, a run's request and result stay in history, where a client in any language can read them. */
const READABLE_BYTES = 1_500_000;
/** Temporal's limit of 2 MB, less some room for what is sent with a value. */
const PAYLOAD_BYTES = 1_900_000;
/** How the JSON of a run's result starts. */
const RESULT_PREFIX = Buffer.from('{"run_id":');

const JSON_ENCODING = 'json/plain';

export interface ConverterOptions {
  /** Given by a worker: whether every worker that may need a value can read the storage now. */
  offload?: () => boolean;
}

/** How every Qanat client and worker turns values into payloads: signed, and kept in storage when they are large. */
export function dataConverter(endpoint: Endpoint, project: Project, { offload }: ConverterOptions = {}): DataConverter {
  const signingKey = signingKeyOf(endpoint, project);
  const shared = isShared(endpoint, project);
  if (offload) {
    // That the folder exists tells clients in this project that a worker reads it.
    openState(project);
    mkdirSync(defaultFolder(project), { recursive: true });
  }
  const inlineBytes = (payload: Payload) => {
    if (!offload) return READABLE_BYTES;
    if (!offload()) return PAYLOAD_BYTES;
    return isResult(payload) ? READABLE_BYTES : OFFLOAD_BYTES;
  };
  const isLarge = (payload: Payload) => (payload.data?.length ?? 0) > inlineBytes(payload);
  return {
    payloadConverterPath: packageFile('dist/protocol/payload-converter.cjs'),
    failureConverterPath: shared ? packageFile('dist/client/payloads/failure-converter.cjs') : undefined,
    payloadCodecs: [signingCodec(signingKey, shared)],
    externalStorage: new ValueStorage({ ...endpoint, signingKey }, project, OFFLOAD_BYTES, isLarge),
  };
}

function isResult({ data }: Payload): boolean {
  return !!data && RESULT_PREFIX.equals(data.subarray(0, RESULT_PREFIX.length));
}

/**
 * Signs what Qanat sends, and on a shared server encrypts it first.
 * With a key, a payload without a valid signature decodes to `Unsigned`. Decoding never
 * throws: that would fail the workflow task for ever, so one bad signal would block a run.
 */
export function signingCodec(key: string | undefined, shared = false): PayloadCodec {
  return {
    async encode(payloads, context) {
      const plain = payloads.map((each) => new ParsedPayload(metadataOf(each, 'encoding'), bytesOf(each)));
      const list = key && shared ? plain.map((each) => encrypt(key, each)) : plain;
      return list.map((parsed, index) =>
        parsed.withSignature(key ? sign(key, parsed.summary, bindingsOf(list, index, context)[0]) : KEYLESS_SIGNATURE),
      );
    },

    async decode(payloads, context) {
      const list = payloads.map((each) => parsePayload(each, key));
      return payloads.map((payload, index) => {
        const parsed = list[index] as ParsedPayload;
        // The storage driver turns an empty claim into an unsigned payload.
        if (key && hasReferenceMarker(payload)) return emptyReference(DRIVER_NAME);
        const isOurs = key
          ? verify(key, parsed.signature, parsed.summary, bindingsOf(list, index, context, shared))
          : parsed.signature === KEYLESS_SIGNATURE;
        if (isOurs) {
          const { encoding, body } = key ? decrypt(key, parsed) : parsed;
          return payloadOf(encoding, body);
        }
        const json = key ? `{"$foreign":${jsonOf(parsed) ?? 'null'}}` : jsonOf(parsed);
        return json ? payloadOf(JSON_ENCODING, Buffer.from(json)) : payload;
      });
    },
  };
}

/** Another client's JSON, in which a number may have more digits than a double holds. */
function jsonOf({ encoding, body }: ParsedPayload): string | undefined {
  if (encoding !== JSON_ENCODING) return undefined;
  const text = new TextDecoder().decode(body);
  try {
    // It must be one whole value, or it could close the wrapper that it is put in.
    JSON.parse(text);
    return quoteLongNumbers(text);
  } catch {
    return undefined;
  }
}
