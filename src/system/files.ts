import { randomUUID } from 'node:crypto';
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';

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
