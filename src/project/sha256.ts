import { createHash } from 'node:crypto';

/** In hex. Names on disk and in histories are cut from it, so it can never change. */
export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}
