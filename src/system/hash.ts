import { createHash } from 'node:crypto';

/** In hex. Names on disk and in histories are made from it, so it must never change. */
export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

/** The exact length of a value as JSON in UTF-8. `sizeOf` only estimates the length of a long text. */
export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? '');
