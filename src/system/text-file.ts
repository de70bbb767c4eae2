import { readFileSync } from 'node:fs';
import { messageOf, QanatError } from '../common/errors.ts';
import { codeOf } from './files.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
};

/** Reads a UTF-8 file that messages call `name`. What goes wrong is thrown as `kind`. */
export function readTextFile(path: string | number, name = String(path), kind: 'invalid' | 'setup' = 'invalid') {
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    const reason = CAUSES[codeOf(cause) ?? ''] ?? messageOf(cause);
    throw new QanatError(kind, `Cannot read ${name}: ${reason}.`, {}, { cause });
  }
  return decodeText(bytes, name, kind);
}

/** UTF-8 bytes as text, without a byte order mark. */
export function decodeText(bytes: Uint8Array, name: string, kind: 'invalid' | 'setup' = 'invalid'): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    const message = `Cannot read ${name}: its encoding is not UTF-8 (it may be UTF-16 or Latin-1). Save it as UTF-8.`;
    throw new QanatError(kind, message, {}, { cause });
  }
}
