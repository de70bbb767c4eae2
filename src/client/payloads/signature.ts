/**
 * A signature marks a payload as Qanat's. It is written after the data as spaces and tabs, one for each bit, which JSON
 * ignores. Metadata would be the obvious place, but Temporal's CLI prints a payload that has any of its own as base64.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Payload, SerializationContext } from '@temporalio/common';
import { SCHEDULE_PREFIX } from '../../protocol/triggers.ts';
import { sha256 } from '../../system/hash.ts';

/** The signature on an external server. There is no key, because anyone who can reach that server is an operator. */
export const KEYLESS_SIGNATURE = 'a';
/** With a key, a signature is two MACs of this many hex digits: of the content, and of the content with its binding. */
const MAC_DIGITS = 20;
/** No other client sees so large a payload, so its signature goes into the metadata key `seal`, which avoids a copy. */
const ALWAYS_STORED_BYTES = 2 * 1024 * 1024;
/** For each hex digit, its four bits. */
const BLANKS = Array.from({ length: 16 }, (_, digit) => [8, 4, 2, 1].map((bit) => (digit & bit ? '\t' : ' ')).join(''));
/** What Temporal appends to the workflow id in a schedule's action. */
const SCHEDULED_TIME = /-\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/;

/** What a MAC covers. A storage claim holds it too, and so can be checked before anything is read. */
type Summary = { encoding: string; sha256: string };

/** A payload, split into its body and its signature. `signature` is in hex, and empty if there is none. */
export class ParsedPayload {
  constructor(
    readonly encoding: string,
    readonly body: Uint8Array,
    readonly signature = '',
    private digest?: string,
  ) {}

  get summary(): Summary {
    this.digest ??= sha256(this.body);
    return { encoding: this.encoding, sha256: this.digest };
  }

  withSignature(signature: string): Payload {
    if (this.body.length > ALWAYS_STORED_BYTES) {
      known.set(this.body, this);
      return { metadata: { encoding: Buffer.from(this.encoding), seal: Buffer.from(signature) }, data: this.body };
    }
    const blanks = signature.replace(/./g, (digit) => BLANKS[Number.parseInt(digit, 16)] as string);
    const payload = payloadOf(this.encoding, Buffer.concat([this.body, Buffer.from(blanks)]));
    known.set(
      payload.data,
      new ParsedPayload(this.encoding, payload.data.subarray(0, this.body.length), signature, this.digest),
    );
    return payload;
  }
}

/** Both the codec and storage need a value's digest, and a value may be 64 MiB. */
const known = new WeakMap<Uint8Array, ParsedPayload>();

export function parsePayload(payload: Payload, key: string | undefined): ParsedPayload {
  const [encoding, data] = [metadataOf(payload, 'encoding'), bytesOf(payload)];
  const made = known.get(data);
  if (data.length > ALWAYS_STORED_BYTES && payload.metadata?.seal)
    return new ParsedPayload(encoding, data, metadataOf(payload, 'seal'), made?.summary.sha256);
  if (made?.encoding === encoding) return made;
  const start = data.length - 4 * (key ? 2 * MAC_DIGITS : KEYLESS_SIGNATURE.length);
  const blanks = start < 0 ? '' : Buffer.from(data.subarray(start)).toString('latin1');
  if (!/^[ \t]+$/.test(blanks)) return new ParsedPayload(encoding, data);
  const signature = blanks.replace(/.{4}/g, (four) => BLANKS.indexOf(four).toString(16));
  return new ParsedPayload(encoding, data.subarray(0, start), signature);
}

/** Protobuf gives a plain empty array for data that was left out. */
export function bytesOf({ data }: Payload): Uint8Array {
  return data?.length ? data : new Uint8Array();
}

export function payloadOf(encoding: string, data: Uint8Array) {
  return { metadata: { encoding: Buffer.from(encoding) }, data };
}

export function metadataOf(payload: Payload, name: string): string {
  return Buffer.from(payload.metadata?.[name] ?? []).toString();
}

/**
 * Anyone can read the embedded server's histories and copy a payload. So a signature is bound to where the payload is
 * used: this workflow or its activities, this position among the arguments, and this first argument. Large values are
 * later arguments, so one that an outsider chose can never be taken for a run request. Sign with the first binding;
 * the second accepts what was signed for a schedule. On a shared server that must be a trigger's schedule, or anyone could
 * start a request again under its id with a time added.
 */
export function bindingsOf(
  list: ParsedPayload[],
  index: number,
  context?: SerializationContext,
  shared = false,
): string[] {
  if (!context || context.type === 'nexus') return [];
  const first = index > 0 ? list[0]?.summary.sha256 : '';
  const id = context.workflowId ?? '';
  const schedule = shared && !id.startsWith(SCHEDULE_PREFIX) ? id : id.replace(SCHEDULED_TIME, '');
  return [id, schedule].map((each) => JSON.stringify([context.type, each, index, first]));
}

export function sign(key: string, summary: Summary, binding = 'anywhere'): string {
  return mac(key, summary, '') + mac(key, summary, binding);
}

/** Without bindings, as when a history is read, only the content is checked. */
export function verify(key: string, signature: string, summary: Summary, bindings: string[] = []): boolean {
  if (!/^[\da-f]+$/.test(signature) || signature.length !== 2 * MAC_DIGITS) return false;
  const matches = (given: string, binding: string) =>
    timingSafeEqual(Buffer.from(given), Buffer.from(mac(key, summary, binding)));
  if (bindings.length === 0) return matches(signature.slice(0, MAC_DIGITS), '');
  return [...bindings, 'anywhere'].some((binding) => matches(signature.slice(MAC_DIGITS), binding));
}

function mac(key: string, { encoding, sha256 }: Summary, binding: string): string {
  return createHmac('sha256', key)
    .update(JSON.stringify([binding, encoding, sha256]))
    .digest('hex')
    .slice(0, MAC_DIGITS);
}
