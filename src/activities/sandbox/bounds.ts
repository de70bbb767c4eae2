/** What may be seen and changed. The sandbox and the file tools both use this file. */
import { existsSync, readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import type { Settings } from '../../project/settings.ts';
import type { EffectBase } from '../../protocol/effects.ts';
import { isWithin, realPath } from './paths.ts';

/** Where an effect takes place. Every path has its symlinks resolved. */
export interface Bounds {
  root: string;
  runDir: string;
  /** In an isolated step: its worktree, and then those around it. It may read them all, and write only in the first. */
  worktrees?: string[];
  /** What relative paths start from. */
  cwd: string;
  untrusted: boolean;
  /** Set if it is untrusted only because it can run after the step at this place, which may have written files. */
  afterWrite?: string;
  /** Untrusted code that is a coding agent also has the network, and these paths outside the project. */
  codingAgent?: { writable: string[]; readable: string[] };
  /** It may not write in the project. */
  runDirOnly?: boolean;
  settings: Settings;
}

export const stateFolder = (root: string): string => join(root, '.qanat');
export const envFile = ({ root, settings }: Bounds): string => resolve(root, settings.config.env_file);
/** The env file, unless there is none or it is a folder, which a Python virtual environment named .env is. */
export const envFiles = (bounds: Bounds): string[] =>
  statSync(envFile(bounds), { throwIfNoEntry: false })?.isFile() ? [realPath(envFile(bounds))] : [];
export const homeFolder = ({ env }: Settings): string => env.HOME || homedir();

type Folders = Pick<Bounds, 'root' | 'runDir' | 'worktrees'>;

/** The project as the effect has it. */
export const workRoot = ({ root, worktrees }: Folders): string => worktrees?.[0] ?? root;

/** Holds the worktrees of a chain. It is not in the scratch folder, where other commands would find their files. */
export const worktreesFolder = ({ root, runDir }: Folders): string =>
  join(stateFolder(root), 'worktrees', basename(dirname(runDir)));
export const worktreePath = (folders: Folders, id: string): string => join(worktreesFolder(folders), id, 'tree');

/** `run.dir` or the worktree, if a resolved path is in one of those. */
export function ownFolderOf(path: string, { runDir, worktrees = [] }: Folders): string | undefined {
  return [runDir, ...worktrees].find((folder) => isWithin(folder, path));
}

/** Whether a resolved path is in `run.dir` or a worktree, or in the project but not in its state folder. */
export function isInProject(path: string, folders: Folders): boolean {
  const { root } = folders;
  return ownFolderOf(path, folders) !== undefined || (isWithin(root, path) && !isWithin(stateFolder(root), path));
}

/** Whether a resolved path is where the effect may write, unless the path is guarded. */
export function mayWrite(path: string, bounds: Bounds): boolean {
  if (isWithin(bounds.runDir, path)) return true;
  return !bounds.runDirOnly && isWithin(workRoot(bounds), path) && isInProject(path, bounds);
}

export function boundsOf(
  effect: EffectBase,
  { root, runDir, worktrees, settings }: Folders & Pick<Bounds, 'settings'>,
  kind: 'shell' | 'tool' | 'agent',
): Bounds {
  const bounds = {
    root,
    runDir,
    worktrees,
    cwd: workRoot({ root, runDir, worktrees }),
    untrusted: effect.untrusted === true,
    runDirOnly: effect.runDirOnly,
    settings,
  };
  if (effect.cwd === undefined) return bounds;
  const missing = () => new QanatError(kind, `cwd: ${effect.cwd} is not a folder. Make it in an earlier step.`);
  let cwd: string;
  try {
    cwd = realPath(resolve(bounds.cwd, effect.cwd));
  } catch {
    throw missing();
  }
  if (!isInProject(cwd, bounds))
    throw new QanatError('denied', `cwd: ${effect.cwd} is neither in the project nor in run.dir.`);
  if (worktrees && !isWithin(bounds.cwd, cwd) && !isWithin(runDir, cwd))
    throw new QanatError('denied', `cwd: ${effect.cwd} is outside the worktree of an isolated step. Make it relative.`);
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw missing();
  return { ...bounds, cwd };
}

/** The bounds of a command, which unlike a file tool may run what a model or untrusted code has written before it. */
export function commandBounds(bounds: Bounds, { afterWrite }: EffectBase): Bounds {
  return bounds.untrusted || !afterWrite ? bounds : { ...bounds, untrusted: true, afterWrite };
}

/** The names on the way to a path in the project, in lower case because some file systems ignore case. */
export function namesTo(path: string, folders: Folders): string[] {
  return relative(ownFolderOf(path, folders) ?? folders.root, path)
    .toLowerCase()
    .split('/');
}

/** Gives a test for the paths in the project that untrusted code may not see. */
export function hiddenFromUntrusted(bounds: Bounds): (path: string) => boolean {
  const { root, runDir, worktrees = [], settings } = bounds;
  const home = realPath(homeFolder(settings));
  const linked = readdirSync(root, { withFileTypes: true })
    .filter((entry) => entry.isSymbolicLink() && entry.name.startsWith('.env'))
    .map((entry) => join(root, entry.name))
    .filter((link) => existsSync(link));
  const secrets = [envFile(bounds), ...linked].map(realPath);
  if (home !== root && isWithin(root, home)) secrets.push(home);
  // A worktree has a link in the place of each.
  for (const secret of secrets.filter((each) => isWithin(root, each)))
    secrets.push(...worktrees.map((worktree) => join(worktree, relative(root, secret))));
  return (path) => {
    const names = namesTo(path, bounds);
    if (names.some((name) => name.startsWith('.env')) || secrets.some((secret) => isWithin(secret, path))) return true;
    // A project that is the home folder itself still keeps the home's keys and settings to itself.
    return home === root && !isWithin(runDir, path) && /^\.(?!git$|qanat$)/.test(names[0] ?? '');
  };
}
