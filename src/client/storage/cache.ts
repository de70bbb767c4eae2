/** Where a project's cache is, and the removal of its old entries. */
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import type { Project } from '../../project/project.ts';
import type { Settings } from '../../project/settings.ts';
import { codeOf, ignoreErrno } from '../../system/files.ts';
import { sha256 } from '../../system/hash.ts';
import { type Endpoint, signingKeyOf } from '../connection/endpoint.ts';
import { areaOf } from './location.ts';
import type { CacheStore } from './store.ts';

/** No command sees it. `.qanat/cache` is another folder: the one that commands get as `$XDG_CACHE_HOME`. */
const localFolder = ({ stateDir }: Project) => join(stateDir, 'step-cache');

/**
 * The workers of one task queue share a cache through `storage`. Not through a folder in the project, though: untrusted
 * code could write entries there.
 *
 * @param endpoint undefined for the embedded server.
 */
export async function cacheStore(
  project: Project,
  endpoint: Endpoint | undefined,
  { config, env }: Settings,
): Promise<CacheStore> {
  const { folder, s3 } = config.storage;
  if (endpoint && !signingKeyOf(endpoint, project)) {
    const path = `${areaOf(endpoint)}/cache-${sha256(endpoint.taskQueue).slice(0, 8)}`;
    if (s3) return (await import('./s3.ts')).s3CacheStore(s3, env, path);
    if (folder && !isInProject(folder, project)) return folderCacheStore(resolve(project.root, folder, path));
  }
  return folderCacheStore(localFolder(project));
}

function isInProject(folder: string, { root }: Project): boolean {
  const named = resolve(root, folder);
  const real = (path: string): string =>
    ignoreErrno(['ENOENT'], () => fs.realpathSync(path)) ?? real(resolve(path, '..'));
  return [named, real(named)].some((path) => `${path}/`.startsWith(join(root, '/')));
}

/** Removes the entries that were last used before this time, also those from before `storage` was set. Counts them. */
export async function cleanCache(project: Project, endpoint: Endpoint, before: number): Promise<number> {
  let removed = 0;
  const inUse = await cacheStore(project, endpoint, await project.settings());
  for (const store of [inUse, folderCacheStore(localFolder(project))])
    for await (const { name, usedAt } of store.list()) {
      if (usedAt > before) continue;
      await store.delete(name);
      removed++;
    }
  return removed;
}

/** One file an entry, never synced. It uses the synchronous calls, which take a tenth of the time of the others. */
function folderCacheStore(folder: string): CacheStore {
  const write = (file: string, text: string) => {
    try {
      fs.writeFileSync(file, text, { flag: 'wx' });
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
      fs.mkdirSync(folder, { recursive: true });
      fs.writeFileSync(file, text, { flag: 'wx' });
    }
    return true;
  };
  const remove = (file: string) => ignoreErrno(['ENOENT'], () => fs.unlinkSync(file));

  return {
    async get(name) {
      const file = `${folder}/${name}`;
      // An error costs more than a second look, and a first run misses every time.
      if (!fs.existsSync(file)) return undefined;
      const now = Date.now() / 1000;
      ignoreErrno(['ENOENT', 'EPERM', 'EACCES', 'EROFS'], () => fs.utimesSync(file, now, now));
      return ignoreErrno(['ENOENT', 'ESTALE'], () => fs.readFileSync(file, 'utf8'));
    },
    async put(name, text) {
      const draft = `${folder}/${randomUUID()}.draft`;
      try {
        write(draft, text);
        fs.renameSync(draft, `${folder}/${name}`);
      } catch (error) {
        remove(draft);
        throw error;
      }
    },
    create: async (name, text) => ignoreErrno(['EEXIST'], () => write(`${folder}/${name}`, text)) ?? false,
    delete: async (name) => remove(`${folder}/${name}`),
    async *list() {
      for await (const { name } of ignoreErrno(['ENOENT'], () => fs.opendirSync(folder)) ?? []) {
        const stats = fs.statSync(`${folder}/${name}`, { throwIfNoEntry: false });
        if (stats) yield { name, bytes: stats.size, usedAt: Math.floor(stats.mtimeMs) };
      }
    },
  };
}
