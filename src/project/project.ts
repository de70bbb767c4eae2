import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { QanatError } from '../common/errors.ts';
import { readTextFile } from '../system/files.ts';
import { CONFIG_FILE } from './file-names.ts';
import type { Settings } from './settings.ts';

/** A folder with pipelines, settings and state. */
export interface Project {
  /** Symlinks resolved. */
  readonly root: string;
  readonly stateDir: string;
  /** The variables of the process, without those of the env file. */
  readonly variables: Settings['env'];
  /** qanat.yaml and the variables, as they are now. `config` is the same object until the file changes. */
  settings(): Promise<Settings>;
}

interface ProjectOptions {
  /** The variables that override the env file, read at each `settings()`. By default, those of this process. */
  env?: Settings['env'];
}

/** The project of a folder: the nearest one upward with a qanat.yaml, or else that folder itself. */
export function findProject(from: string = process.cwd(), { env = process.env }: ProjectOptions = {}): Project {
  if (!existsSync(from)) throw new QanatError('setup', `The project folder ${resolve(from)} does not exist.`);
  const start = realpathSync(from);
  const root = rootAbove(start) ?? start;
  let reader: Promise<() => Settings> | undefined;
  return {
    root,
    stateDir: join(root, '.qanat'),
    variables: env,
    async settings() {
      reader ??= import('./settings.ts').then(({ settingsReader }) => settingsReader(root, env));
      return (await reader)();
    },
  };
}

/** `ui.public_url`. Checking qanat.yaml takes a fifth of a short command's time, so a file without the key is not checked. */
export async function publicUrlOf(project: Project): Promise<string | undefined> {
  const file = join(project.root, CONFIG_FILE);
  if (!existsSync(file) || !readTextFile(file).includes('public_url')) return undefined;
  return (await project.settings()).config.ui.public_url;
}

function rootAbove(folder: string): string | undefined {
  if (existsSync(join(folder, CONFIG_FILE))) return folder;
  return dirname(folder) === folder ? undefined : rootAbove(dirname(folder));
}
