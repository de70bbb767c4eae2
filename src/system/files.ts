import { randomUUID } from 'node:crypto';
import { closeSync, fsyncSync, linkSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { messageOf, QanatError } from '../common/errors.ts';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
};

/** The code of a system error, such as `ENOENT`. */
export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

export const isDiskFull = (error: unknown): boolean => ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '');

export function diskFullError(path: string): QanatError {
  return new QanatError('setup', `The disk that holds ${path} is full. Free some space and try again.`);
}

/** Gives `undefined` where `operation` fails with one of these codes. */
export function ignoreErrno<T>(codes: string[], operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (codes.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** Writes a private file atomically: a reader, or a crash, finds the old text or the new. */
export function replaceFile(file: string, text: string): void {
  writeAtomically(file, text, renameSync);
}

/** Writes a private file atomically, unless it exists. A link fails if the name is taken, so the first writer wins. */
export function createFileOnce(file: string, text: string): void {
  ignoreErrno(['EEXIST'], () => writeAtomically(file, text, linkSync));
}

function writeAtomically(file: string, text: string, publish: (temporary: string, file: string) => void): void {
  const temporary = temporaryName(file);
  const descriptor = openSync(temporary, 'wx', 0o600);
  try {
    writeFileSync(descriptor, text);
    fsyncSync(descriptor);
    publish(temporary, file);
  } finally {
    closeSync(descriptor);
    rmSync(temporary, { force: true });
  }
}

/**
 * The atomic write for large data, where a slow disk must not block the event loop. It also makes the folders and
 * syncs them, so that the file survives a power cut. The file is not private, since other users' workers may read it.
 */
export async function writeDurably(file: string, data: Uint8Array): Promise<void> {
  const firstMade = await mkdir(dirname(file), { recursive: true });
  const temporary = temporaryName(file);
  try {
    await sync(temporary, data);
    await rename(temporary, file);
  } finally {
    await rm(temporary, { force: true });
  }
  const top = dirname(firstMade ?? file);
  for (let entry = file; entry !== top; entry = dirname(entry)) await sync(dirname(entry));
}

const temporaryName = (file: string) => `${file}.${randomUUID()}`;

/** Syncs a folder, or a new file with this content. */
async function sync(path: string, data?: Uint8Array): Promise<void> {
  const handle = await open(path, data ? 'wx' : 'r');
  try {
    if (data) await handle.writeFile(data);
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Reads a UTF-8 file. An error is of this `kind`, and calls the file `name`. */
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

/** The encoding that a byte order mark names. */
export function encodingByMark([first, second, third]: Uint8Array): string | undefined {
  if (first === 0xef && second === 0xbb && third === 0xbf) return 'utf-8';
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  return first === 0xfe && second === 0xff ? 'utf-16be' : undefined;
}

/** For the bytes of a spreadsheet's own format: a zip file with its sheets, or the container of .xls. */
export function workbookReason(bytes: Uint8Array): string | undefined {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const magic = buffer.toString('hex', 0, 4);
  const isZip = magic === '504b0304';
  const kind =
    (isZip && buffer.includes('xl/workbook') && 'an Excel workbook (.xlsx)') ||
    (isZip && buffer.includes('opendocument.spreadsheet') && 'an OpenDocument spreadsheet (.ods)') ||
    (magic === 'd0cf11e0' && 'an Office file, such as an Excel workbook (.xls)');
  return kind ? `it is ${kind}, not text. Save the sheet as CSV` : undefined;
}

/** For bytes that a step could not decode. */
export const notTextReason = (bytes: Uint8Array, encoding = 'utf-8'): string =>
  workbookReason(bytes) ??
  `it is not ${encoding.toUpperCase()} text. If it is text, give its \`encoding\`, such as windows-1252`;

/** Bytes as text, which is UTF-8 or what its byte order mark says. The mark is removed. */
export function decodeText(bytes: Uint8Array, name: string, kind: 'invalid' | 'setup' = 'invalid'): string {
  try {
    return new TextDecoder(encodingByMark(bytes), { fatal: true }).decode(bytes);
  } catch (cause) {
    const reason = workbookReason(bytes) ?? 'its encoding is not UTF-8 (it may be Latin-1). Save it as UTF-8';
    const message = `Cannot read ${name}: ${reason}.`;
    throw new QanatError(kind, message, {}, { cause });
  }
}
