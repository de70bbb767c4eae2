import { mkdirSync } from 'node:fs';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import { quoteLongNumbers } from '../../common/parse-json.ts';
import type { Project } from '../../project/project.ts';
import { openState } from '../../project/state.ts';
import { PLAIN_PAYLOAD, type Undecoded } from '../../protocol/external.ts';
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
/** How the JSON of a run's result starts, and that of a request from a run on another task queue. */
const READABLE_PREFIXES = ['{"run_id":', '{"caller":'].map((text) => Buffer.from(text));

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
    return isForOthers(payload) ? READABLE_BYTES : OFFLOAD_BYTES;
  };
  // What is not signed goes to a user's own worker, which cannot read the storage.
  const isLarge = (payload: Payload) =>
    (payload.data?.length ?? 0) > inlineBytes(payload) && parsePayload(payload, signingKey).signature !== '';
  return {
    payloadConverterPath: packageFile('dist/protocol/payload-converter.cjs'),
    failureConverterPath: shared ? packageFile('dist/client/payloads/failure-converter.cjs') : undefined,
    payloadCodecs: [signingCodec(signingKey, shared)],
    externalStorage: new ValueStorage({ ...endpoint, signingKey }, project, OFFLOAD_BYTES, isLarge),
  };
}

function isForOthers({ data }: Payload): boolean {
  return !!data && READABLE_PREFIXES.some((prefix) => prefix.equals(data.subarray(0, prefix.length)));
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
      if (payloads[0]?.metadata?.[PLAIN_PAYLOAD]) return plain.map(({ encoding, body }) => payloadOf(encoding, body));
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
        const json = undecoded(payload) ?? (key ? `{"$foreign":${jsonOf(parsed) ?? 'null'}}` : jsonOf(parsed));
        return json ? payloadOf(JSON_ENCODING, Buffer.from(json)) : payload;
      });
    },
  };
}

/** A result in another format must not pass for no result. */
function undecoded(payload: Payload): string | undefined {
  const encoding = metadataOf(payload, 'encoding');
  if (['', JSON_ENCODING, 'binary/null'].includes(encoding) || hasReferenceMarker(payload)) return undefined;
  return JSON.stringify({ $foreign: null, encoding } satisfies Undecoded);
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
