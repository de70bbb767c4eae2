import { randomUUID } from 'node:crypto';
import { closeSync, fsyncSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { messageOf, QanatError } from '../common/errors.ts';

/** The code with which the system refused a call, such as `ENOENT`. */
export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** Gives `undefined` where `operation` fails with one of these codes. */
export function ignoreErrno<T>(codes: string[], operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (codes.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** Writes a private file beside `file` and syncs it. Renamed or linked to `file`, it appears whole or not at all. */
export function writeDraft(file: string, text: string): string {
  const draft = `${file}.${randomUUID()}`;
  const descriptor = openSync(draft, 'wx', 0o600);
  try {
    writeFileSync(descriptor, text);
    fsyncSync(descriptor);
  } catch (error) {
    rmSync(draft);
    throw error;
  } finally {
    closeSync(descriptor);
  }
  return draft;
}

/** A reader, or a crash, finds the old text or the new. */
export function replaceFile(file: string, text: string): void {
  renameSync(writeDraft(file, text), file);
}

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
