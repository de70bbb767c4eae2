import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { Payload, SerializationContext } from '@temporalio/common';

/** The metadata key that marks a payload as Qanat's. */
export const SEAL_KEY = 'qanat';
/** What Temporal appends to the workflow id in a schedule's action. */
const SCHEDULED_TIME = /-\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/;

/** A payload without its bytes. It is enough to check a seal, so a claim is checked before storage is asked. */
export type Summary = { encoding: string; sha256: string };

const digests = new WeakMap<Uint8Array, string>();

/** Remembered, since both the codec and storage ask for it and a value may be 64 MiB. */
export function digestOf(data: Uint8Array): string {
  const digest = digests.get(data) ?? createHash('sha256').update(data).digest('hex');
  digests.set(data, digest);
  return digest;
}

export function metadataOf(payload: Payload, key: string): string {
  return Buffer.from(payload.metadata?.[key] ?? []).toString();
}

export function summaryOf(payload: Payload): Summary {
  // Off the wire, empty bytes are a plain array.
  const data = payload.data?.length ? payload.data : new Uint8Array();
  return { encoding: metadataOf(payload, 'encoding'), sha256: digestOf(data) };
}

/**
 * Anyone can read the embedded server's histories, so a seal is only good in the place that it was made for: this
 * workflow or its activities, this position in a list of arguments, and after this first argument. Large values travel
 * as later arguments, so one that a stranger chose can never pass for an order. The first scope is the one to sign for.
 */
export function scopesOf(payloads: Payload[], index: number, context?: SerializationContext): string[] {
  if (!context || context.type === 'nexus') return [];
  const first = index > 0 ? summaryOf(payloads[0] ?? {}).sha256 : '';
  const id = context.workflowId ?? '';
  return [...new Set([id, id.replace(SCHEDULED_TIME, '')])].map((each) =>
    shorten(
      createHash('sha256')
        .update(JSON.stringify([context.type, each, index, first]))
        .digest(),
    ),
  );
}

/** `scope.mac`. */
export function sign(key: string, { encoding, sha256 }: Summary, scope = ''): string {
  const mac = createHmac('sha256', key).update(JSON.stringify([scope, encoding, sha256]));
  return `${scope}.${shorten(mac.digest())}`;
}

/** Without scopes, as when a history is read, a seal for any place will do. */
export function isGenuine(key: string, seal: string, summary: Summary, scopes: string[] = []): boolean {
  const [scope = ''] = seal.split('.', 1);
  const [given, expected] = [Buffer.from(seal), Buffer.from(sign(key, summary, scope))];
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) return false;
  return scope === '' || scopes.length === 0 || scopes.includes(scope);
}

function shorten(digest: Buffer): string {
  return digest.toString('base64url', 0, 16);
}
