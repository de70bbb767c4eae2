import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { Payload, SerializationContext } from '@temporalio/common';

/** The metadata key that marks a payload as Qanat's. */
export const SEAL_KEY = 'qanat';
/** The whole seal where there is no key: there, whoever reaches the server is an operator. */
const PLAIN_SEAL = '1';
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
  return { encoding: metadataOf(payload, 'encoding'), sha256: digestOf(payload.data ?? new Uint8Array()) };
}

/** `scope.mac`. Anyone can read histories, so the scope ties a payload to the workflow that it was made for. */
export function sealFor(key: string | undefined, payload: Payload, context?: SerializationContext): string {
  return key ? sign(key, summaryOf(payload), scopesOf(context)[0] ?? '') : PLAIN_SEAL;
}

/** Without a context, as when a history is read, a seal for any workflow will do. */
export function isGenuine(key: string, seal: string, summary: Summary, context?: SerializationContext): boolean {
  const [scope = ''] = seal.split('.', 1);
  const [given, expected] = [Buffer.from(seal), Buffer.from(sign(key, summary, scope))];
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) return false;
  const scopes = scopesOf(context);
  return scope === '' || scopes.length === 0 || scopes.includes(scope);
}

function sign(key: string, { encoding, sha256 }: Summary, scope: string): string {
  const mac = createHmac('sha256', key).update(JSON.stringify([scope, encoding, sha256]));
  return `${scope}.${shorten(mac.digest())}`;
}

/** The scope to sign for, then that of the schedule which may have started this workflow. */
function scopesOf(context?: SerializationContext): string[] {
  if (!context || context.type === 'nexus') return [];
  const id = context.workflowId ?? '';
  const ids = new Set([id, id.replace(SCHEDULED_TIME, '')]);
  return [...ids].map((each) => shorten(createHash('sha256').update(`${context.type} ${each}`).digest()));
}

function shorten(digest: Buffer): string {
  return digest.toString('base64url', 0, 16);
}
