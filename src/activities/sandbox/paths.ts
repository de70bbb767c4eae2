import { closeSync, constants, lstatSync, openSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { ignoreErrno } from '../../system/files.ts';

/** Whether `path` is `folder` or lies below it. Both are absolute and normalised. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}

export const isLink = (path: string): boolean =>
  ignoreErrno(['ENOENT', 'ENOTDIR'], () => lstatSync(path))?.isSymbolicLink() === true;

/** The folders strictly between `folder` and `path`, outermost first. */
export function foldersBetween(folder: string, path: string): string[] {
  const parent = dirname(path);
  return parent !== folder && isWithin(folder, parent) ? [...foldersBetween(folder, parent), parent] : [];
}

/** A PATH without the project's folders. Sandboxed code can write there, and npx puts node_modules/.bin on PATH. */
export function pathOutside(root: string, PATH = '/usr/bin:/bin'): string {
  const isOutside = (folder: string) => isAbsolute(folder) && (root === '/' || !isWithin(root, folder));
  return PATH.split(delimiter).filter(isOutside).join(delimiter);
}

/** Where a path leads once every symlink is followed, whether or not anything is there yet. */
export function realPath(path: string): string {
  const existing = ignoreErrno(['ENOENT'], () => realpathSync.native(path));
  if (existing !== undefined) return existing;
  const parent = realPath(dirname(path));
  const entry = join(parent, basename(path));
  let target: string;
  try {
    target = readlinkSync(entry);
  } catch {
    return entry;
  }
  return realPath(resolve(parent, target));
}

/**
 * Opens a path that `realPath` gave, and makes sure that no command has put a symlink in its way since. `use` also gets
 * a name for what was opened that no later swap can redirect. Only Linux has such names.
 */
export function withOpened<T>(path: string, use: (fd: number, name: string) => T): T {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    if (process.platform !== 'linux') return use(fd, path);
    const name = `/proc/self/fd/${fd}`;
    if (![path, `${path} (deleted)`].includes(readlinkSync(name)))
      throw new QanatError('denied', `${path} was moved or replaced by a symlink while it was in use.`);
    return use(fd, name);
  } finally {
    closeSync(fd);
  }
}
