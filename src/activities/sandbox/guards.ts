import { existsSync, fstatSync, lstatSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Bounds, type Guarded, guardedPaths, isInProject, stateFolder } from './bounds.ts';
import type { Folders } from './folders.ts';
import { foldersBetween, isWithin, realPath, withOpened } from './paths.ts';
import { survey } from './survey.ts';

/** One mount of bubblewrap, by the path that it covers. */
export type Mounts = Map<string, string[]>;

interface Guards {
  mounts: Mounts;
  guarded: Guarded[];
  /**
   * The device and inode of each mounted path that untrusted code could have made. Another command might swap it for a
   * symlink just as it is mounted, and so bring in a folder from outside: the sandbox checks before it runs anything.
   */
  expected: Map<string, string>;
}

const isLink = (path: string) => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;

function identify(path: string): string {
  const { dev, ino } = withOpened(path, (fd) => fstatSync(fd, { bigint: true }));
  return `${dev}:${ino}`;
}

/** The mounts inside the project that keep untrusted code from what it may not see or change. */
export async function guardProject(bounds: Bounds, folders: Folders): Promise<Guards> {
  const { root, runDir } = bounds;
  const { hidden, repositories } = await survey(bounds);
  const guarded = guardedPaths(bounds).filter(({ path }) => isInProject(path, bounds));
  const links = guarded.map(({ path }) => path).filter(isLink);
  const targets = guarded
    .map(({ path, placeholder }) => ({ path: realPath(path), placeholder }))
    .filter(
      ({ path, placeholder }) =>
        isInProject(path, bounds) && (placeholder ? existsSync(dirname(path)) : existsSync(path)),
    );
  const readOnly = [...targets.map(({ path }) => path), ...repositories];

  const mounts: Mounts = new Map();
  const keepWritable = (path: string) => {
    if (!readOnly.some((folder) => isWithin(folder, path))) mounts.set(path, ['--bind', path]);
  };
  // A mount point cannot be renamed, so neither can the way to anything that is guarded or hidden.
  for (const path of [...readOnly, ...links, ...hidden.map((entry) => entry.path)])
    foldersBetween(isWithin(runDir, path) ? runDir : root, path).forEach(keepWritable);
  // Nothing can be mounted on a symlink. Its folder is frozen instead, and what else is in it stays writable.
  const frozen = links.map((link) => dirname(link));
  for (const folder of frozen)
    for (const entry of readdirSync(folder, { withFileTypes: true }))
      if (entry.isFile() || entry.isDirectory()) keepWritable(join(folder, entry.name));
  mounts.delete(stateFolder(root));
  for (const path of [...frozen, ...readOnly]) mounts.set(path, ['--ro-bind', path]);

  const settled = new Set([
    root,
    join(root, '.git'),
    ...targets.flatMap(({ path, placeholder }) => (placeholder ? [path] : [])),
  ]);
  const concealed = new Set(hidden.map(({ path }) => path));
  const doubtful = [...mounts.keys()].filter(
    (path) => !settled.has(path) && !concealed.has(path) && !frozen.includes(dirname(path)),
  );
  for (const { path, folder } of hidden) mounts.set(path, ['--ro-bind', folder ? folders.empty : folders.notice]);
  return { mounts, guarded: targets, expected: new Map(doubtful.map((path) => [path, identify(path)])) };
}
