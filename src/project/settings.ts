import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { QanatError } from '../common/errors.ts';
import { readTextFile } from '../system/files.ts';
import { readConfig } from './config/read.ts';
import type { Config } from './config/schema.ts';
import { readEnvFile } from './env-file.ts';
import { CONFIG_FILE } from './file-names.ts';

/** A worker's settings: qanat.yaml, and the variables of its process and of its env file. */
export interface Settings {
  config: Config;
  env: Readonly<Record<string, string | undefined>>;
}

/** Gives a project's settings as they are at each call. It compares texts, as two saves can share a timestamp. */
export function settingsReader(root: string, variables: Settings['env']): () => Settings {
  let last: { text: string; config: Config } | undefined;
  return () => {
    const text = configText(root);
    if (last?.text !== text) last = { text, config: readConfig(text) };
    const set = Object.entries(variables).filter(([, value]) => value !== undefined);
    return {
      config: last.config,
      env: { ...readEnvFile(root, last.config.env_file, variables), ...Object.fromEntries(set) },
    };
  };
}

function configText(root: string): string {
  const path = join(root, CONFIG_FILE);
  if (existsSync(path)) return readTextFile(path, CONFIG_FILE, 'setup');
  if (!existsSync(join(root, 'qanat.yml'))) return '';
  throw new QanatError('setup', `Qanat does not read qanat.yml. Rename it to ${CONFIG_FILE}.`);
}
