/**
 * Gives a worktree the files that git ignores. A small file or folder is copied, so that a build can write over it. A
 * large one is linked to, and so is read-only. A file that may hold keys is never copied: through a link, the sandbox
 * still hides it from untrusted code.
 */
import { lstatSync, mkdirSync, readdirSync, readlinkSync, type Stats, symlinkSync } from 'node:fs';
import { constants, copyFile, utimes } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { ignoreErrno } from '../../system/files.ts';
import { isWithin } from '../sandbox/paths.ts';

const MAX_COPIED = { files: 1000, bytes: 16 * 2 ** 20 };
const OUT_OF_REACH = ['ENOENT', 'ENOTDIR', 'EACCES'];

const statsOf = (path: string) => ignoreErrno(OUT_OF_REACH, () => lstatSync(path));
const namesIn = (folder: string) => ignoreErrno(OUT_OF_REACH, () => readdirSync(folder)) ?? [];

function isSmall(top: string): boolean {
  const paths = [top];
  let bytes = 0;
  for (const path of paths) {
    const stats = statsOf(path);
    if (stats?.isDirectory()) for (const name of namesIn(path)) paths.push(join(path, name));
    else bytes += stats?.size ?? 0;
    if (paths.length > MAX_COPIED.files || bytes > MAX_COPIED.bytes) return false;
  }
  return true;
}

/** @param names relative to both folders. */
export async function bringIgnored(names: string[], source: string, tree: string, isHidden: (path: string) => boolean) {
  // Every link is relative, so that the project can move.
  const link = (from: string, to: string) => symlinkSync(relative(dirname(to), from), to);

  /** `enters`: a folder that is not copied still becomes a folder of links, in which tools can make their caches. */
  const bring = async (name: string, copies: boolean, enters: boolean): Promise<void> => {
    const [from, to] = [join(source, name), join(tree, name)];
    const stats = statsOf(from);
    if (stats === undefined || statsOf(to) !== undefined) return;
    if (isHidden(from)) return link(from, to);
    if (stats.isSymbolicLink()) {
      // A package of the project that is linked into node_modules must be the worktree's own.
      const target = resolve(dirname(from), readlinkSync(from));
      return link(isWithin(source, target) ? join(tree, relative(source, target)) : target, to);
    }
    if (stats.isFile() && copies) return copy(from, to, stats).catch(() => link(from, to));
    if (!stats.isDirectory() || !(copies || enters) || basename(name) === '.git') return link(from, to);
    mkdirSync(to);
    for (const child of namesIn(from)) await bring(join(name, child), copies, child.startsWith('@'));
  };

  for (const name of names) {
    mkdirSync(dirname(join(tree, name)), { recursive: true });
    await bring(name, isSmall(join(source, name)), true);
  }
}

/** It keeps its time, so that `make` takes it for older than the worktree's sources, and builds it again. */
async function copy(from: string, to: string, { atime, mtime }: Stats): Promise<void> {
  await copyFile(from, to, constants.COPYFILE_FICLONE);
  await utimes(to, atime, mtime);
}
