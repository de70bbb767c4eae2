/**
 * Makes a worktree. It is a repository of its own, which borrows the project's objects. So nothing is added to the
 * project's .git, and to remove a worktree is to delete its folder. That folder holds:
 *
 *   tree/   the files, and a .git whose HEAD is the state in which the step found them;
 *   git/    the worker's git folder, with the same HEAD.
 */
import { randomUUID } from 'node:crypto';
import { copyFileSync, existsSync, renameSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { ignoreErrno } from '../../system/files.ts';
import { type Bounds, hiddenFromUntrusted, stateFolder, workRoot } from '../sandbox/bounds.ts';
import { asInput, entriesOf, type Git, initGit, privateGit, toText } from './git.ts';
import { bringIgnored } from './ignored-files.ts';
import { gitDirOf, outerIgnoreRules, type Repository, repositoryOf } from './repository.ts';
import { scan } from './scan.ts';

const SUBMODULE_MODE = '160000';

/** Does nothing if the worktree is there: it gets its name only once it is whole. */
export async function createWorktree(worktree: string, bounds: Bounds): Promise<void> {
  if (existsSync(worktree)) return;
  const repository = await repositoryOf(bounds, '`isolate`');
  const draft = `${dirname(worktree)}.${randomUUID()}`;
  try {
    await fill(join(draft, basename(worktree)), repository, bounds);
    // Another worker may have been first.
    ignoreErrno(['ENOTEMPTY', 'EEXIST'], () => renameSync(draft, dirname(worktree)));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function fill(tree: string, repository: Repository, bounds: Bounds): Promise<void> {
  const source = workRoot(bounds);
  const isHidden = hiddenFromUntrusted(bounds);
  const [gitDir, ownGitDir] = [gitDirOf(tree), join(tree, '.git')];
  const [rules, tracked, head] = await Promise.all([
    outerIgnoreRules(repository, bounds),
    trackedFiles(repository.git, (name) => isHidden(join(source, name))),
    headOf(repository),
  ]);
  const init = (folder: string, objects: string, exclude: string) => {
    const alternates = `${relative(join(folder, 'objects'), objects)}\n`;
    return initGit(
      folder,
      repository.format,
      { 'info/exclude': exclude, 'objects/info/alternates': alternates },
      bounds,
    );
  };
  await Promise.all([
    init(gitDir, repository.objects, rules),
    init(ownGitDir, join(gitDir, 'objects'), `${rules}.env*\n/${bounds.settings.config.env_file}\n`),
  ]);

  const inSource = privateGit(gitDir, source, bounds);
  await inSource(['update-index', '-z', '--index-info'], asInput(tracked));
  const hidden = await scan(inSource, source, (name) => isHidden(join(source, name)));
  const [ignored, commit] = await Promise.all([
    inSource(['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory']),
    commitIndex(inSource, head),
  ]);
  await privateGit(gitDir, tree, bounds)(['-c', 'checkout.workers=0', 'checkout-index', '--all', '--index']);
  const names = entriesOf(ignored).map((name) => toText(name).replace(/\/$/, ''));
  const unseen = [...hidden, ...names].filter((name) => join(source, name) !== stateFolder(source));
  await bringIgnored(unseen, source, tree, isHidden);

  // Git trusts an entry only if its file is older than the index, so the copy keeps the time.
  const { atime, mtime } = statSync(join(gitDir, 'index'));
  copyFileSync(join(gitDir, 'index'), join(ownGitDir, 'index'));
  utimesSync(join(ownGitDir, 'index'), atime, mtime);
  for (const folder of [gitDir, ownGitDir]) {
    writeFileSync(join(folder, 'HEAD'), commit);
    // Where the history of a shallow clone ends.
    ignoreErrno(['ENOENT'], () => copyFileSync(join(repository.common, 'shallow'), join(folder, 'shallow')));
  }
}

/** As `update-index --index-info` takes them. They have no times, so the scan compares the content of each. */
async function trackedFiles(git: Git, skips: (name: string) => boolean): Promise<string[]> {
  return entriesOf(await git(['ls-files', '-z', '--stage']))
    .filter((entry) => !entry.startsWith(SUBMODULE_MODE) && !skips(toText(entry.slice(entry.indexOf('\t') + 1))))
    .map((entry) => entry.replace(/ \d\t/, '\t'));
}

/** Undefined before the first commit, and for a project that is only a part of its repository. */
async function headOf({ git, prefix }: Repository): Promise<string | undefined> {
  return (prefix === '' && (await git(['rev-parse', '--revs-only', 'HEAD'])).trim()) || undefined;
}

async function commitIndex(git: Git, parent: string | undefined): Promise<string> {
  const tree = (await git(['write-tree', '--missing-ok'])).trim();
  return git(['commit-tree', tree, ...(parent ? ['-p', parent] : []), '-m', 'The project as this step found it']);
}
