/** What untrusted code and a model's file tools may not change: all that decides what runs outside their sandbox. */
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { isCodingEntry } from '../../project/config/coding-agents.ts';
import { codeOf } from '../../system/files.ts';
import { type Bounds, envFile, homeFolder, isInProject, namesTo, ownFolderOf } from './bounds.ts';
import { foldersBetween, isLink, isWithin, pathOutside, realPath } from './paths.ts';

/** A path that may neither be changed nor created, and the placeholder to use for it while it is missing. */
export interface Guarded {
  path: string;
  placeholder?: 'folder' | 'empty' | 'dot';
}

const GIT_TIMEOUT_MS = 10_000;

/** The protected paths of the project itself, or the same in the worktree. */
export function guardedPaths(bounds: Bounds): Guarded[] {
  const { root, worktrees: [worktree] = [] } = bounds;
  if (worktree === undefined) return guardedInProject(bounds);
  // No diff may change them, so the model learns that at once. To guard a link would freeze its whole folder.
  return guardedInProject(bounds)
    .filter(({ path }) => isWithin(root, path) && !isWithin(join(root, '.git'), path))
    .map(({ path }) => ({ path: join(worktree, relative(root, path)) }))
    .filter(({ path }) => !isLink(path));
}

function guardedInProject(bounds: Bounds): Guarded[] {
  const { root } = bounds;
  const at = (...names: string[]) => join(root, ...names);
  const git: Guarded[] = hasOwnRepository(root)
    ? [
        { path: at('.git/hooks'), placeholder: 'folder' },
        ...linkTargetsIn(at('.git/hooks')),
        { path: at('.git/config'), placeholder: 'empty' },
        // Git takes its config and hooks from the folder that this file names.
        { path: at('.git/commondir'), placeholder: 'dot' },
        ...['config.worktree', 'modules', 'worktrees'].map((name) => ({ path: at('.git', name) })),
      ]
    : [{ path: at('.git'), placeholder: 'folder' }];
  const repository = [root, ...foldersBetween('/', root).reverse()].find(isRepository);
  return [
    { path: at('qanat.yaml'), placeholder: 'empty' },
    { path: at('pipelines'), placeholder: 'folder' },
    ...linkTargetsIn(at('pipelines')),
    guarding(envFile(bounds), 'empty', root),
    ...git,
    ...(repository ? namedByGitConfig(repository, bounds) : []),
    ...serverPrograms(bounds),
  ];
}

/** Whether a file tool would change a protected path, of the project or of a repository that the path is in. */
export function isGuarded(path: string, bounds: Bounds): boolean {
  if (namesTo(path, bounds).includes('.git')) return true;
  const around = foldersBetween(bounds.root, path).filter((folder) => isInProject(folder, bounds));
  return [...guardedPaths(bounds), ...around.filter(isRepository).flatMap((each) => namedByGitConfig(each, bounds))]
    .flatMap((entry) => [entry.path, realPath(entry.path)])
    .some((each) => isInProject(each, bounds) && isWithin(each.toLowerCase(), path.toLowerCase()));
}

export const hasOwnRepository = (root: string): boolean =>
  existsSync(join(root, '.git/HEAD')) && realPath(join(root, '.git')) === join(root, '.git');

const isRepository = (folder: string) => existsSync(join(folder, '.git'));

/** The folder that `core.hooksPath` names, and the files that the config includes, since they could name another. */
export function namedByGitConfig(repository: string, bounds: Bounds): Guarded[] {
  const { root, settings } = bounds;
  const { PATH, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = settings.env;
  const keys = String.raw`^(core\.hookspath|include(if\..*)?\.path)$`;
  const { stdout, error } = spawnSync(
    'git',
    ['-c', 'safe.directory=*', 'config', '-z', '--show-origin', '--type=path', '--get-regexp', keys],
    {
      cwd: repository,
      env: { PATH: pathOutside(root, PATH), HOME: homeFolder(settings), XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL },
      encoding: 'utf8',
      timeout: GIT_TIMEOUT_MS,
    },
  );
  // Without git, nothing runs a hook.
  if (codeOf(error) === 'ENOENT') return [];
  if (error) throw new QanatError('setup', `Cannot read git's config in ${repository}: ${error.message}`);

  const top = ownFolderOf(repository, bounds) ?? root;
  return [...stdout.matchAll(/file:([^\0]*)\0([^\n\0]*)\n([^\0]+)\0/g)].flatMap(([, origin = '', key, value = '']) => {
    if (key !== 'core.hookspath') return guarding(resolve(repository, dirname(origin), value), 'empty', top);
    const named = resolve(repository, value);
    // Husky points git at `.husky/_`, whose scripts run those in `.husky`.
    const hooks = basename(named) === '_' ? dirname(named) : named;
    return [guarding(hooks, 'folder', top), ...linkTargetsIn(hooks)];
  });
}

/** The files that the command line of an MCP server or a coding agent names. Both have more rights than other code. */
function serverPrograms({ root, settings }: Bounds): Guarded[] {
  const { mcp_servers, models } = settings.config;
  return [...Object.values(mcp_servers), ...Object.values(models).filter(isCodingEntry)]
    .flatMap(({ command = '', args = [] }) => [command, ...args])
    .map((word) => resolve(root, word))
    .filter((path) => existsSync(path) && statSync(path).isFile())
    .map((path) => ({ path }));
}

/** Guards a path, or else the first folder on the way to it that is missing. */
function guarding(path: string, placeholder: Guarded['placeholder'], top: string): Guarded {
  const missing = foldersBetween(top, path).find((folder) => !isFilled(folder));
  return missing ? { path: missing, placeholder: 'folder' } : { path, placeholder };
}

/** An empty folder may be the placeholder of another command. */
const isFilled = (folder: string) => isFolder(folder) && readdirSync(folder).length > 0;
const isFolder = (path: string) => existsSync(path) && statSync(path).isDirectory();

function linkTargetsIn(folder: string): Guarded[] {
  if (!isFolder(folder)) return [];
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return linkTargetsIn(path);
    return entry.isSymbolicLink() && existsSync(path) ? [{ path: realPath(path) }] : [];
  });
}
