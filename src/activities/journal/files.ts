import { createHash } from 'node:crypto';
import { closeSync, fsync, fsyncSync, openSync } from 'node:fs';
import { promisify } from 'node:util';

const flush = promisify(fsync);

export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** Gives `undefined` where `operation` fails with one of these codes. */
export function unless<T>(codes: string[], operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (codes.includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

/** Makes the names in a folder survive a power cut. */
export async function syncFolder(path: string): Promise<void> {
  const folder = openSync(path, 'r');
  await flush(folder).finally(() => closeSync(folder));
}

export function syncFile(path: string): void {
  const file = openSync(path, 'r');
  try {
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}
