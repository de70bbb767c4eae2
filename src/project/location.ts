/** Where a project is and where it was, so that a project that has moved can be told from a copy. */
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { ignoreErrno, replaceFile } from '../system/files.ts';
import { sha256 } from '../system/hash.ts';
import type { Project } from './project.ts';

type State = Pick<Project, 'stateDir'>;

const UNREADABLE = ['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM'];

const read = (folder: string, name: string) => ignoreErrno(UNREADABLE, () => readFileSync(join(folder, name), 'utf8'));

/** Every path that the state folder has had, the latest last. */
const pathsOf = ({ stateDir }: State): string[] => JSON.parse(read(stateDir, 'paths.json') ?? '[]');

/** Tells a folder from another that later has its path. Undefined if there is none. */
export function folderIdentity(path: string): string | undefined {
  const stats = ignoreErrno(UNREADABLE, () => statSync(path, { bigint: true }));
  return stats && `${stats.dev}:${stats.ino}`;
}

/** A copy gets a workspace id of its own. Every process that finds this at once has the same `seed`, and so the same id. */
export function recordCopy({ stateDir }: State, original: string, seed: string): void {
  replaceFile(join(stateDir, 'copied'), original);
  const id = sha256(`${seed} ${stateDir} ${folderIdentity(stateDir)}`).slice(0, 16);
  replaceFile(join(stateDir, 'workspace'), `${id}\n`);
}

/** Records the state folder's path. It is a copy if another folder at its last path still has its workspace id. */
export function recordLocation(project: State): void {
  const { stateDir } = project;
  const recorded = pathsOf(project);
  if (recorded.at(-1) === stateDir) return;
  const paths = recorded.length > 0 ? recorded : pathsInFormat1(stateDir);
  const last = paths.at(-1);
  const workspace = read(stateDir, 'workspace');
  if (last && workspace && read(last, 'workspace') === workspace && folderIdentity(last) !== folderIdentity(stateDir))
    recordCopy(project, dirname(last), workspace);
  replaceFile(join(stateDir, 'paths.json'), JSON.stringify([...paths.filter((path) => path !== stateDir), stateDir]));
}

/** Release 0.1.0 recorded no path, but the admission of each of its open runs has a `run.dir`. */
function pathsInFormat1(stateDir: string): string[] {
  const journals = ignoreErrno(UNREADABLE, () => readdirSync(join(stateDir, 'journal'))) ?? [];
  const paths = journals.flatMap((id) => {
    try {
      const { dir } = JSON.parse(read(join(stateDir, 'journal', id), 'admission') ?? '');
      return resolve(dir, '../../..');
    } catch {
      return [];
    }
  });
  return [...new Set(paths)];
}

/** The original's folder, for as long as this copy's database may have the original's open runs. */
export const copiedFrom = ({ stateDir }: State): string | undefined => read(stateDir, 'copied');

export const forgetOriginal = ({ stateDir }: State): void => rmSync(join(stateDir, 'copied'), { force: true });

const relocations = new WeakMap<State, RegExp | undefined>();

/** A run keeps the `run.dir` that it began with. This gives a value in which such paths lead to where that folder is now. */
export function withCurrentPaths<T>(value: T, project: State): T {
  const inJson = (stateDir: string) => JSON.stringify(`${stateDir}/scratch/`).slice(1, -1);
  if (!relocations.has(project)) {
    const paths = pathsOf(project).map((path) => inJson(path).replace(/[^\w/]/g, '\\$&'));
    // The current path is among them, or an earlier one could match its end.
    relocations.set(project, paths.length > 1 ? new RegExp(paths.join('|'), 'g') : undefined);
  }
  const pattern = relocations.get(project);
  return pattern ? JSON.parse(JSON.stringify(value).replace(pattern, () => inJson(project.stateDir))) : value;
}
