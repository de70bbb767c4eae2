/**
 * A seal marks a payload as Qanat's. It is written after the data as spaces and tabs, one for each bit, which JSON
 * ignores. Metadata would be the obvious place, but Temporal's CLI prints a payload that has any of its own as base64.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Payload, SerializationContext } from '@temporalio/common';
import { sha256 } from '../../system/hash.ts';

/** The whole seal where there is no key: there, whoever reaches the server is an operator. */
export const PLAIN_SEAL = 'a';
/** With a key, a seal is two MACs of this many hex digits: of the content, and of the content in its place. */
const MAC_DIGITS = 20;
/** No other client ever sees so large a payload, so its seal goes into metadata, which spares a copy. */
const ALWAYS_STORED_BYTES = 2 * 1024 * 1024;
const [SPACE, TAB] = [0x20, 0x09];
/** What Temporal appends to the workflow id in a schedule's action. */
const SCHEDULED_TIME = /-\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/;

/** What a MAC covers. A storage claim holds it too, and so can be checked before anything is read. */
type Summary = { encoding: string; sha256: string };

/** A payload taken apart. `seal` is in hex, and empty if there is none. */
export class Parts {
  constructor(
    readonly encoding: string,
    readonly body: Uint8Array,
    readonly seal = '',
    private digest?: string,
  ) {}

  get summary(): Summary {
    this.digest ??= sha256(this.body);
    return { encoding: this.encoding, sha256: this.digest };
  }

  sealed(seal: string): Payload {
    if (this.body.length > ALWAYS_STORED_BYTES) {
      known.set(this.body, this);
      return { metadata: { encoding: Buffer.from(this.encoding), seal: Buffer.from(seal) }, data: this.body };
    }
    const bits = [...seal].flatMap((digit) =>
      [8, 4, 2, 1].map((bit) => (Number.parseInt(digit, 16) & bit ? TAB : SPACE)),
    );
    const payload = payloadOf(this.encoding, Buffer.concat([this.body, Buffer.from(bits)]));
    known.set(payload.data, new Parts(this.encoding, payload.data.subarray(0, this.body.length), seal, this.digest));
    return payload;
  }
}

/** Both the codec and storage need a value's digest, and a value may be 64 MiB. */
const known = new WeakMap<Uint8Array, Parts>();

export function partsOf(payload: Payload, key: string | undefined): Parts {
  const [encoding, data] = [metadataOf(payload, 'encoding'), bytesOf(payload)];
  const made = known.get(data);
  if (data.length > ALWAYS_STORED_BYTES && payload.metadata?.seal)
    return new Parts(encoding, data, metadataOf(payload, 'seal'), made?.summary.sha256);
  if (made?.encoding === encoding) return made;
  const start = data.length - 4 * (key ? 2 * MAC_DIGITS : PLAIN_SEAL.length);
  const blanks = data.subarray(start);
  if (start < 0 || !blanks.every((byte) => byte === SPACE || byte === TAB)) return new Parts(encoding, data);
  const bits = blanks.map((byte) => Number(byte === TAB)).join('');
  const seal = bits.replace(/.{4}/g, (digit) => Number.parseInt(digit, 2).toString(16));
  return new Parts(encoding, data.subarray(0, start), seal);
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
 * Anyone can read the embedded server's histories, so a seal is only good in the place that it was made for: this
 * workflow or its activities, this position in a list of arguments, and after this first argument. Large values travel
 * as later arguments, so one that a stranger chose can never pass for an order. The first place is the one to sign for.
 */
export function placesOf(list: Parts[], index: number, context?: SerializationContext): string[] {
  if (!context || context.type === 'nexus') return [];
  const first = index > 0 ? list[0]?.summary.sha256 : '';
  const id = context.workflowId ?? '';
  return [id, id.replace(SCHEDULED_TIME, '')].map((each) => JSON.stringify([context.type, each, index, first]));
}

export function sign(key: string, summary: Summary, place = 'anywhere'): string {
  return mac(key, summary, '') + mac(key, summary, place);
}

/** Without places, as when a history is read, a seal for any place will do. */
export function isGenuine(key: string, seal: string, summary: Summary, places: string[] = []): boolean {
  if (!/^[\da-f]+$/.test(seal) || seal.length !== 2 * MAC_DIGITS) return false;
  const matches = (given: string, place: string) =>
    timingSafeEqual(Buffer.from(given), Buffer.from(mac(key, summary, place)));
  if (places.length === 0) return matches(seal.slice(0, MAC_DIGITS), '');
  return [...places, 'anywhere'].some((place) => matches(seal.slice(MAC_DIGITS), place));
}

function mac(key: string, { encoding, sha256 }: Summary, place: string): string {
  return createHmac('sha256', key)
    .update(JSON.stringify([place, encoding, sha256]))
    .digest('hex')
    .slice(0, MAC_DIGITS);
}
