/** What may be seen and changed. The sandbox and the file tools both use this file. */
import { existsSync, readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import type { Settings } from '../../project/settings.ts';
import type { EffectBase } from '../../protocol/effects.ts';
import { isWithin, realPath } from './paths.ts';

/** Where an effect takes place. Every path has its symlinks resolved. */
export interface Bounds {
  root: string;
  runDir: string;
  /** What relative paths start from. */
  cwd: string;
  untrusted: boolean;
  /** Set if it is untrusted only because it can run after the step at this place, which may have written files. */
  afterWrite?: string;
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

/** Whether a resolved path is in `run.dir`, or in the project but not in its state folder. */
export function isInProject(path: string, { root, runDir }: Pick<Bounds, 'root' | 'runDir'>): boolean {
  return isWithin(runDir, path) || (isWithin(root, path) && !isWithin(stateFolder(root), path));
}

export function boundsOf(
  effect: EffectBase,
  { root, runDir, settings }: Pick<Bounds, 'root' | 'runDir' | 'settings'>,
  kind: 'shell' | 'tool',
): Bounds {
  const bounds = {
    root,
    runDir,
    cwd: root,
    untrusted: effect.untrusted === true,
    runDirOnly: effect.runDirOnly,
    settings,
  };
  if (effect.cwd === undefined) return bounds;
  const missing = () => new QanatError(kind, `cwd: ${effect.cwd} is not a folder. Make it in an earlier step.`);
  let cwd: string;
  try {
    cwd = realPath(resolve(root, effect.cwd));
  } catch {
    throw missing();
  }
  if (!isInProject(cwd, bounds))
    throw new QanatError('denied', `cwd: ${effect.cwd} is neither in the project nor in run.dir.`);
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw missing();
  return { ...bounds, cwd };
}

/** The bounds of a command, which unlike a file tool may run what a model or untrusted code has written before it. */
export function commandBounds(bounds: Bounds, { afterWrite }: EffectBase): Bounds {
  return bounds.untrusted || !afterWrite ? bounds : { ...bounds, untrusted: true, afterWrite };
}

/** The names on the way to a path in the project, in lower case because some file systems ignore case. */
export function namesTo(path: string, { root, runDir }: Bounds): string[] {
  return relative(isWithin(runDir, path) ? runDir : root, path)
    .toLowerCase()
    .split('/');
}

/** Gives a test for the paths in the project that untrusted code may not see. */
export function hiddenFromUntrusted(bounds: Bounds): (path: string) => boolean {
  const { root, runDir, settings } = bounds;
  const home = realPath(homeFolder(settings));
  const linked = readdirSync(root, { withFileTypes: true })
    .filter((entry) => entry.isSymbolicLink() && entry.name.startsWith('.env'))
    .map((entry) => join(root, entry.name))
    .filter((link) => existsSync(link));
  const secrets = [envFile(bounds), ...linked].map(realPath);
  if (home !== root && isWithin(root, home)) secrets.push(home);
  return (path) => {
    const names = namesTo(path, bounds);
    if (names.some((name) => name.startsWith('.env')) || secrets.some((secret) => isWithin(secret, path))) return true;
    // A project that is the home folder itself still keeps the home's keys and settings to itself.
    return home === root && !isWithin(runDir, path) && /^\.(?!git$|qanat$)/.test(names[0] ?? '');
  };
}
