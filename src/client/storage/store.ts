import { readdir, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { writeDurably } from '../../system/files.ts';

/** Where large values are kept. A key is a path of plain names, and its content never changes. */
export interface Store {
  /** For messages. */
  readonly place: string;
  /** Once it resolves, the data survives a power cut. */
  put(key: string, data: Uint8Array): Promise<void>;
  get(key: string): Promise<Uint8Array | undefined>;
  /** The names directly under a path. */
  list(path: string): Promise<string[]>;
  /** Removes the keys directly under a path. */
  remove(path: string): Promise<void>;
}

/** Where the entries of the cache are kept. Unlike a value, an entry may be replaced, and may be lost at any time. */
export interface CacheStore {
  /** It also marks the entry as used. A power cut may have left only a part of its text. */
  get(name: string): Promise<string | undefined>;
  put(name: string, text: string): Promise<void>;
  /** Like `put`, unless the name is taken. Of all who try at the same time, one gets true. */
  create(name: string, text: string): Promise<boolean>;
  delete(name: string): Promise<void>;
  list(): AsyncIterable<{ name: string; bytes: number; usedAt: number }>;
}

export function folderStore(root: string): Store {
  return {
    place: root,

    async put(key, data) {
      const file = join(root, key);
      if ((await stat(file).catch(unlessMissing))?.size === data.length) return;
      await writeDurably(file, data);
    },

    get: (key) => readFile(join(root, key)).catch(unlessMissing),
    list: async (path) => (await readdir(join(root, path)).catch(unlessMissing)) ?? [],
    remove: (path) => rm(join(root, path), { recursive: true, force: true }),
  };
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}
