import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { type Bounds, stateFolder } from './bounds.ts';

/** The sandbox's own folders. All but `cache` lie beside `run.dir`, and go when it does. */
export interface Folders {
  /** The run's /tmp. */
  temp: string;
  /** Kept between runs, for the operator's commands alone. */
  cache: string;
  /** The home folder of untrusted code. */
  home: string;
  /** Shown in place of .qanat/: nothing but the way to `run.dir`, and a .gitignore that keeps it out of commits. */
  state: string;
  /** Shown in place of a hidden folder. */
  empty: string;
  /** Shown in place of a hidden file. It is valid as an env file. */
  notice: string;
}

export function sandboxFolders({ root, runDir }: Bounds): Folders {
  const at = (name: string) => join(dirname(runDir), 'sandbox', name);
  const folders = {
    temp: at('tmp'),
    cache: join(stateFolder(root), 'cache'),
    home: at('home'),
    state: at('state'),
    empty: at('empty'),
    notice: at('notice'),
  };
  if (existsSync(folders.notice) && existsSync(folders.cache)) return folders;

  const wayToRunDir = join(folders.state, relative(stateFolder(root), runDir));
  const gitSettings = join(folders.home, '.config/git');
  for (const folder of [folders.temp, folders.cache, folders.empty, wayToRunDir, gitSettings])
    mkdirSync(folder, { recursive: true });
  writeOnce(join(folders.state, '.gitignore'), '*\n');
  // The placeholder for a hidden or missing file must not be committed as if it were the real one.
  writeOnce(join(gitSettings, 'ignore'), '.env*\n/qanat.yaml\n');
  writeOnce(folders.notice, "# Hidden by Qanat's sandbox. Name the variables that commands need in shell.env.\n");
  return folders;
}

function writeOnce(path: string, text: string): void {
  if (!existsSync(path)) writeFileSync(path, text);
}
