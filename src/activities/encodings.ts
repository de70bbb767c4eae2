/** Text is UTF-8, what its byte order mark says, or what a step names. No byte is ever replaced. */
import { encodingByMark } from '../system/files.ts';

/** @param named a label that a web page could use, such as `latin1` or `shift_jis`. */
export function encodingOf(bytes: Uint8Array, named = 'utf-8'): string {
  return encodingByMark(bytes) ?? new TextDecoder(named).encoding;
}

/** The text with any byte order mark still in it, or undefined if the bytes are not in this encoding. */
export function decode(bytes: Uint8Array, encoding: string): string | undefined {
  const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
  try {
    // Unless it streams, Node 20 reads windows-1252 as ISO-8859-1, and so loses the euro sign.
    return decoder.decode(bytes, { stream: encoding === 'windows-1252' });
  } catch {
    return undefined;
  }
}

export const withoutMark = (text: string): string => text.replace(/^\ufeff/, '');
