/** The version of the programs that a command names, which is their content. */
import { realpathSync } from 'node:fs';
import { delimiter, isAbsolute, relative, resolve } from 'node:path';
import type { CacheStore } from '../../client/storage/store.ts';
import { readsOf } from '../../dsl/command/variables.ts';
import { ignoreErrno } from '../../system/files.ts';
import { type Bounds, workRoot } from '../sandbox/bounds.ts';
import { basicEnvironment } from '../sandbox/environment.ts';
import { isWithin } from '../sandbox/paths.ts';
import { type FileState, sharedInBatch, stateOf, statIfThere } from './files.ts';

/** The programs that an effect starts, or that its MCP server is made of. */
export interface ProgramNames {
  names: string[];
  cwd: string;
  /** The step's own `PATH`. */
  path?: string;
  /** When they were started, if that was before the effect. */
  startedAt?: number;
}

interface Programs {
  /** The folders of `PATH`, which decide what those programs start in turn. */
  folders: string[];
  files: FileState[];
}

export function programsIn(script: string): string[] {
  const interpreter = /^#!(.*)/.exec(script)?.[1]?.split(/\s+/) ?? [];
  return [...interpreter, ...readsOf(script).programs].filter((name) => /^[^\0]+$/.test(name));
}

const searches = new Map<string, Promise<Programs>>();

/** A name that leads to no file is left out: it is a builtin, a function, or the command will fail. */
export function findPrograms(given: ProgramNames, bounds: Bounds, store: CacheStore): Promise<Programs> {
  const [root, settings] = [workRoot(bounds), bounds.settings];
  const { names, cwd, path = basicEnvironment(settings, true).PATH ?? '' } = given;
  return sharedInBatch(searches, JSON.stringify([names, root, cwd, path]), async () => {
    const folders = foldersOf(path, cwd);
    const files: FileState[] = [];
    for (const name of names) {
      const isPath = name.includes('/');
      for (const place of isPath ? [resolve(cwd, name)] : folders.map((folder) => `${folder}/${name}`)) {
        const stats = ignoreErrno(['EACCES'], () => statIfThere(place));
        if (!stats?.isFile() || !(isPath || stats.mode & 0o111)) continue;
        // A program that may only be run, as sudo often is, is known by its place alone.
        files.push(...(await stateOf(name, place, stats, store).then(Array.of<FileState>, () => [])));
        break;
      }
    }
    return { folders: folders.map((folder) => (isWithin(root, folder) ? relative(root, folder) : folder)), files };
  });
}

/** Two terminals often differ only in links, repeats and folders that do not exist. */
function foldersOf(path: string, cwd: string): string[] {
  const folders = path.split(delimiter).flatMap((folder) => {
    const place = isAbsolute(folder) ? folder : resolve(cwd, folder);
    return ignoreErrno(['EACCES'], () => statIfThere(place)) ? realpathSync.native(place) : [];
  });
  return [...new Set(folders)];
}
