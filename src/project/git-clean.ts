/**
 * `git clean -xfd` deletes ignored files, but spares a nested repository. So the state folder is made an empty one.
 * Git then no longer reads the folder's own .gitignore, and the outer repository has to exclude it.
 */
import { appendFileSync, existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { createFileOnce, ignoreErrno } from '../system/files.ts';
import type { Project } from './project.ts';

/** Does nothing outside a repository, where a later `git init` would find a nested one that nothing excludes. */
export function protectFromGitClean({ stateDir }: Pick<Project, 'stateDir'>): void {
  ignoreErrno(['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'EROFS', 'ENOSPC'], () => {
    const repository = repositoryAround(dirname(stateDir));
    if (!repository || statSync(join(repository, 'HEAD')).uid !== process.geteuid?.()) return;
    exclude(join(repository, 'info'), `${basename(stateDir)}/`);
    const nested = join(stateDir, '.git');
    if (existsSync(join(nested, 'HEAD'))) return;
    for (const folder of ['', 'objects', 'refs']) ignoreErrno(['EEXIST'], () => mkdirSync(join(nested, folder)));
    // Being bare, it refuses a git command in `run.dir`, which would otherwise act on it.
    createFileOnce(join(nested, 'config'), '[core]\n\trepositoryformatversion = 0\n\tbare = true\n');
    createFileOnce(join(nested, 'HEAD'), 'ref: refs/heads/main\n');
  });
}

function exclude(info: string, pattern: string): void {
  const text = ignoreErrno(['ENOENT'], () => readFileSync(join(info, 'exclude'), 'utf8')) ?? '';
  if (text.split(/\r?\n/).includes(pattern)) return;
  mkdirSync(info, { recursive: true });
  appendFileSync(join(info, 'exclude'), `${/(^|\n)$/.test(text) ? '' : '\n'}${pattern}\n`);
}

/** Git's own folder. In a linked worktree or a submodule, `.git` is a file that points to it. */
function repositoryAround(folder: string): string | undefined {
  const git = join(folder, '.git');
  const stats = statSync(git, { throwIfNoEntry: false });
  if (!stats) return dirname(folder) === folder ? undefined : repositoryAround(dirname(folder));
  if (stats.isDirectory()) return git;
  const own = resolve(folder, readFileSync(git, 'utf8').replace('gitdir:', '').trim());
  return resolve(own, ignoreErrno(['ENOENT'], () => readFileSync(join(own, 'commondir'), 'utf8').trim()) ?? '.');
}
