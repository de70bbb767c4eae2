import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { createFileOnce } from '../../system/files.ts';
import { type Bounds, envFile, stateFolder } from './bounds.ts';

/** A folder beside `run.dir`, which goes when that does. It exists afterwards. */
export function besideRunDir({ runDir }: Pick<Bounds, 'runDir'>, name: string): string {
  return made(join(dirname(runDir), name));
}

/** The run's `$TMPDIR`. */
export const tempFolder = (bounds: Pick<Bounds, 'runDir'>): string => besideRunDir(bounds, 'tmp');
/** The scripts of the commands that start with `#!`. */
export const scriptsFolder = (bounds: Pick<Bounds, 'runDir'>): string => besideRunDir(bounds, 'scripts');
/** Kept between runs, for the operator's commands alone. */
export const cacheFolder = (root: string): string => made(join(stateFolder(root), 'cache'));
/** Holds the scratch folders of all runs. */
export const scratchRoot = (root: string): string => made(join(stateFolder(root), 'scratch'));
/** Nothing is ever put into it. */
export const emptyFolder = (root: string): string => made(join(stateFolder(root), 'empty'));

/** The home folder of untrusted code. Git's settings in it keep the placeholders out of commits. */
export function untrustedHome(bounds: Bounds): string {
  const home = besideRunDir(bounds, 'sandbox/home');
  if (existsSync(join(home, '.config'))) return home;
  const ignored = ['.env*', '/qanat.yaml', `/${relative(bounds.root, envFile(bounds))}`];
  createFileOnce(join(made(join(home, '.config/git')), 'ignore'), `${ignored.join('\n')}\n`);
  return home;
}

function made(folder: string): string {
  if (!existsSync(folder)) mkdirSync(folder, { recursive: true });
  return folder;
}
