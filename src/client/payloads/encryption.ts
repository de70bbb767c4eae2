/**
 * Hides payloads from the other users of a shared server. The IV is a MAC of the content, so equal values stay equal and
 * storage still keeps each once. A payload's signature is made afterwards, and shows any change.
 */
import { createCipheriv, createDecipheriv, createHmac } from 'node:crypto';
import { ParsedPayload } from './signature.ts';

/** The payload's own encoding follows it. */
const PREFIX = 'binary/encrypted;';
const CIPHER = 'aes-256-ctr';
const IV_BYTES = 16;

const mac = (key: string | Buffer, data: string | Uint8Array) => createHmac('sha256', key).update(data).digest();

export function encrypt(key: string, { encoding, body }: ParsedPayload): ParsedPayload {
  const iv = mac(mac(key, 'iv'), body).subarray(0, IV_BYTES);
  const encrypted = createCipheriv(CIPHER, mac(key, 'encryption'), iv).update(body);
  return new ParsedPayload(PREFIX + encoding, Buffer.concat([iv, encrypted]));
}

/** Only for a payload whose signature is valid. One that is not encrypted stays as it is. */
export function decrypt(key: string, payload: ParsedPayload): ParsedPayload {
  const { encoding, body } = payload;
  if (!encoding.startsWith(PREFIX)) return payload;
  const cipher = createDecipheriv(CIPHER, mac(key, 'encryption'), body.subarray(0, IV_BYTES));
  return new ParsedPayload(encoding.slice(PREFIX.length), cipher.update(body.subarray(IV_BYTES)));
}
