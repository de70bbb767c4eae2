/** What a worktree starts from: the project, or the worktree around it. */
import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { messageOf, QanatError } from '../../common/errors.ts';
import { ignoreErrno } from '../../system/files.ts';
import { type Bounds, homeFolder } from '../sandbox/bounds.ts';
import { foldersBetween } from '../sandbox/paths.ts';
import { type Git, privateGit, projectGit, toText } from './git.ts';

export interface Repository {
  git: Git;
  /** Of its hashes. */
  format: string;
  objects: string;
  /** Git's own folder, or the one that its linked worktrees share. */
  common: string;
  /** The path of the project in it, such as `services/api/`. Empty if the project is all of it. */
  prefix: string;
}

/** The worker's git folder for a worktree. The `.git` in the worktree is for its commands, and the worker never reads it. */
export const gitDirOf = (worktree: string): string => join(dirname(worktree), 'git');

/** @param user what needs the repository, for the error. */
export async function repositoryOf(bounds: Bounds, user: string): Promise<Repository> {
  const [outer] = bounds.worktrees ?? [];
  const git = outer ? privateGit(gitDirOf(outer), outer, bounds) : projectGit(bounds);
  const output = await git(['rev-parse', '--show-object-format', '--git-common-dir', '--show-prefix']).catch(
    (error) => {
      if (error instanceof QanatError) throw error;
      const advice = /not a git repository/.test(messageOf(error))
        ? 'It is not in one: run `git init` there.'
        : `Git says: ${messageOf(error)}`;
      throw new QanatError('setup', `${user} needs the project ${bounds.root} to be in a git repository. ${advice}`);
    },
  );
  const [format = '', folder = '', prefix = ''] = toText(output).split('\n');
  const common = resolve(outer ?? bounds.root, folder);
  return { git, format, objects: join(common, 'objects'), common, prefix };
}

/** The patterns of ignored files that are not in the project's own .gitignore files. */
export async function outerIgnoreRules({ git, common, prefix }: Repository, bounds: Bounds): Promise<string> {
  const { root, settings } = bounds;
  const read = (file: string) => ignoreErrno(['ENOENT', 'ENOTDIR', 'EISDIR'], () => readFileSync(file, 'utf8')) ?? '';
  const usual = join(settings.env.XDG_CONFIG_HOME || join(homeFolder(settings), '.config'), 'git/ignore');
  const users = toText(await git(['config', '--type=path', `--default=${usual}`, 'core.excludesFile'])).trimEnd();
  const top = resolve(root, prefix.replace(/[^/]+/g, '..'));
  const above = prefix ? [top, ...foldersBetween(top, root)] : [];
  // A pattern with a slash before its end is a path from its own folder, and would mean other files here.
  const fromAbove = above
    .flatMap((folder) => read(join(folder, '.gitignore')).split('\n'))
    .filter((line) => !/\/./.test(line.trim().replace(/^!?\*\*\//, '')));
  return [read(resolve(root, users)), read(join(common, 'info/exclude')), ...fromAbove, '/.qanat', ''].join('\n');
}
