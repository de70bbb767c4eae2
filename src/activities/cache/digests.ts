/** The digest of a file's content, without reading the file again while it is certain to be the same. */
import { createHash } from 'node:crypto';
import { closeSync, constants, createReadStream, openSync, readFileSync, type Stats } from 'node:fs';
import { hostname } from 'node:os';
import type { CacheStore } from '../../client/storage/store.ts';
import { sha256 } from '../../system/hash.ts';

/**
 * File systems keep times in ticks, of up to two seconds. A second change within the tick of the first leaves the same
 * stamp. So a stamp proves something only if that tick was over when the file was read.
 */
const TICK_MS = 2500;
/** From this size on, a file is read in the background, and its digest is also kept in the cache for the next worker. */
const LARGE_BYTES = 1024 * 1024;
const MAX_KNOWN = 200_000;
/** The file may have been replaced by a FIFO since it was found. */
const WITHOUT_WAITING = constants.O_RDONLY | constants.O_NONBLOCK;

const known = new Map<string, { stamp: string; digest: string | Promise<string> }>();

/** A program can set a file's `mtime` back, as `cp -p` does, but not its `ctime`. */
export const stampOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => `${ino} ${size} ${mtimeMs} ${ctimeMs}`;

export function digestOf(path: string, stats: Stats, store: CacheStore): string | Promise<string> {
  const stamp = stampOf(stats);
  const last = known.get(path);
  if (last?.stamp === stamp) return last.digest;
  const isLarge = stats.size >= LARGE_BYTES;
  // Files such as those of /proc have no size, and change without a new stamp.
  const isSettled = Date.now() - Math.max(stats.ctimeMs, stats.mtimeMs) > TICK_MS && stats.size > 0;
  if (!isSettled) return isLarge ? readLarge(path) : readSmall(path);

  const digest = isLarge ? storedDigest(path, stamp, store) : readSmall(path);
  if (known.size >= MAX_KNOWN) known.clear();
  known.set(path, { stamp, digest });
  if (typeof digest !== 'string') digest.catch(() => known.delete(path));
  return digest;
}

function readSmall(path: string): string {
  const file = openSync(path, WITHOUT_WAITING);
  try {
    return sha256(readFileSync(file));
  } finally {
    closeSync(file);
  }
}

async function readLarge(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path, { highWaterMark: LARGE_BYTES })) hash.update(chunk);
  return hash.digest('hex');
}

async function storedDigest(path: string, stamp: string, store: CacheStore): Promise<string> {
  const name = `${sha256(JSON.stringify([hostname(), path, stamp]))}.digest`;
  const stored = await store.get(name);
  if (stored !== undefined && /^[\da-f]{64}$/.test(stored)) return stored;
  const digest = await readLarge(path);
  // Without it, the file is only read once more.
  await store.put(name, digest).catch(() => {});
  return digest;
}
