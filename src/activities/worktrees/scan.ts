import { lstatSync } from 'node:fs';
import { dirname } from 'node:path';
import { ignoreErrno } from '../../system/files.ts';
import { asInput, entriesOf, type Git, toBytes, toText } from './git.ts';

/** No file has this name, so the scan finds it deleted and takes it out again. */
const STAND_IN = '.qanat-stand-in';

/**
 * Makes the index hold the files as they are now, except those that git ignores. Gives the names that it has skipped.
 *
 * It is not `git add`, which runs git in each nested repository, with that repository's settings. Here the files of a
 * nested repository are plain files: git enters its folder once the index has an entry in it.
 */
export async function scan(git: Git, folder: string, skips: (name: string) => boolean): Promise<string[]> {
  const names = entriesOf(await git(['ls-files', '-z', '--others', '--modified', '--exclude-standard']));
  const skipped = new Set(names.filter((name) => skips(toText(name))));
  const changed = names.filter((name) => !skipped.has(name));
  const nested = changed.filter((name) => name.endsWith('/'));
  if (nested.length > 0) {
    const empty = (await git(['hash-object', '-w', '--stdin'])).trim();
    const entries = nested.map((name) => `100644 ${empty}\t${name}${STAND_IN}`);
    await git(['update-index', '-z', '--index-info'], asInput(entries));
    return scan(git, folder, skips);
  }
  if (changed.length > 0) {
    // A file may have become a folder, or a folder a file or a symlink, so the old entries go first.
    await git(['update-index', '-z', '--force-remove', '--stdin'], asInput(changed));
    const files = changed.filter((name) => isFileIn(folder, name));
    await git(['update-index', '-z', '--add', '--remove', '--stdin'], asInput(files));
  }
  return [...skipped].map(toText);
}

/** Whether it is a file or a symlink, with no symlink on the way to it. */
export function isFileIn(folder: string, name: string): boolean {
  const statsOf = (each: string) =>
    ignoreErrno(['ENOENT', 'ENOTDIR', 'ELOOP'], () => lstatSync(Buffer.from(`${toBytes(folder)}/${each}`, 'latin1')));
  const isReached = (each: string): boolean =>
    each === '.' || (statsOf(each)?.isDirectory() === true && isReached(dirname(each)));
  const stats = statsOf(name);
  return stats !== undefined && (stats.isFile() || stats.isSymbolicLink()) && isReached(dirname(name));
}
