import { existsSync, fstatSync, lstatSync, mkdirSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type Bounds, mayWrite, ownFolderOf, stateFolder } from './bounds.ts';
import { emptyFolder } from './folders.ts';
import { foldersBetween, isLink, isWithin, realPath, withOpened } from './paths.ts';
import { type Guarded, guardedPaths, hasOwnRepository, namedByGitConfig } from './protected-paths.ts';
import { survey } from './survey.ts';

/** One mount of bubblewrap, by the path that it covers. */
export type Mounts = Map<string, string[]>;

/** Bubblewrap mounts it with devices turned off, so opening it is refused. `find` and `grep -r` pass over a device. */
export const UNREADABLE = ['--ro-bind', '/dev/null'];
export const hiding = (folder: boolean, root: string): string[] =>
  folder ? ['--ro-bind', emptyFolder(root)] : UNREADABLE;

export interface Guards {
  mounts: Mounts;
  guarded: Guarded[];
  /** The hidden paths that the project's repository may track. */
  hiddenFromGit: string[];
  /**
   * The device and inode of each mounted path that untrusted code could have made. Another command might swap it for a
   * symlink just as it is mounted, and so bring in a folder from outside: the sandbox checks before it runs anything.
   */
  expected: Map<string, string>;
}

function identify(path: string): string {
  const { dev, ino } = withOpened(path, (fd) => fstatSync(fd, { bigint: true }));
  return `${dev}:${ino}`;
}

/**
 * The hooks of the other repositories. Untrusted code may have made those, so a missing folder is made here, where no
 * symlink can redirect it, and gets no placeholder.
 */
function hooksOf(repositories: string[], bounds: Bounds): Guarded[] {
  const named = repositories.flatMap((git) => namedByGitConfig(dirname(git), bounds));
  return named.map(({ path, placeholder }) => {
    const real = realPath(path);
    if (placeholder === 'folder' && mayWrite(real, bounds) && !existsSync(real) && existsSync(dirname(real)))
      withOpened(dirname(real), (_fd, parent) => mkdirSync(join(parent, basename(real)), { recursive: true }));
    return { path };
  });
}

/** The mounts inside the project that keep untrusted code from what it may not see or change. */
export async function guardProject(bounds: Bounds): Promise<Guards> {
  const { root, runDir } = bounds;
  const isWritable = (path: string) => mayWrite(path, bounds);
  const found = await survey(bounds);
  // An empty file may be another command's placeholder. If it goes, a read-only project has no place for the mount.
  const hidden = found.hidden.filter(
    ({ path, folder }) => folder || isWritable(path) || lstatSync(path, { throwIfNoEntry: false })?.size,
  );
  const repositories = found.repositories.filter(isWritable);
  const guarded = [...guardedPaths(bounds), ...hooksOf(repositories, bounds)].filter(({ path }) => isWritable(path));
  const links = guarded.map(({ path }) => path).filter(isLink);
  const targets = guarded
    .map(({ path, placeholder }) => ({ path: realPath(path), placeholder }))
    .filter(
      ({ path, placeholder }) => isWritable(path) && (placeholder ? existsSync(dirname(path)) : existsSync(path)),
    );
  const readOnly = [...targets.map(({ path }) => path), ...repositories];

  const mounts: Mounts = new Map();
  const keepWritable = (path: string) => {
    if (isWritable(path) && !readOnly.some((folder) => isWithin(folder, path))) mounts.set(path, ['--bind', path]);
  };
  // A mount point cannot be renamed, so neither can the way to anything that is guarded or hidden.
  for (const path of [...readOnly, ...links, ...hidden.map((entry) => entry.path)])
    foldersBetween(ownFolderOf(path, bounds) ?? root, path).forEach(keepWritable);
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
  for (const { path, folder } of hidden) mounts.set(path, hiding(folder, root));
  const mayCommit = isWritable(root) && hasOwnRepository(root);
  return {
    mounts,
    guarded: targets,
    hiddenFromGit: [...concealed].filter((path) => mayCommit && !isWithin(runDir, path)),
    expected: new Map(doubtful.map((path) => [path, identify(path)])),
  };
}
