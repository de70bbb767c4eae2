import { randomUUID } from 'node:crypto';
import { mkdir, open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/** Where large values are kept. A key is a path of plain names, and never gets a second content. */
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

export function folderStore(root: string): Store {
  return {
    place: root,

    async put(key, data) {
      const file = join(root, key);
      if ((await stat(file).catch(unlessMissing))?.size === data.length) return;
      const firstMade = await mkdir(dirname(file), { recursive: true });
      const draft = `${file}.${randomUUID()}`;
      try {
        await sync(draft, data);
        await rename(draft, file);
      } finally {
        await rm(draft, { force: true });
      }
      // A name is only safe once the folder that holds it is synced, and so on up through the new folders.
      const top = dirname(firstMade ?? file);
      for (let entry = file; entry !== top; entry = dirname(entry)) await sync(dirname(entry));
    },

    get: (key) => readFile(join(root, key)).catch(unlessMissing),
    list: async (path) => (await readdir(join(root, path)).catch(unlessMissing)) ?? [],
    remove: (path) => rm(join(root, path), { recursive: true, force: true }),
  };
}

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

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}
