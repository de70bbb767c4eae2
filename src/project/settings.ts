import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { QanatError } from '../common/errors.ts';
import { readTextFile } from '../system/files.ts';
import { readConfig } from './config/read.ts';
import type { Config } from './config/schema.ts';
import { readEnvFile } from './env-file.ts';
import { CONFIG_FILE } from './file-names.ts';

/** qanat.yaml, and the variables of a process and of the env file. A worker has its own, and so has each run. */
export interface Settings {
  config: Config;
  env: Readonly<Record<string, string | undefined>>;
  /** The model that a run uses in place of `default`. */
  defaultModel?: string;
  /** The secrets that a run was launched with and that are not in `env` any more, each with the reason. */
  lost?: Record<string, string>;
  /** Present if a secret is lost. Gives the name of one that the text holds. */
  lostSecretIn?(text: string): string | undefined;
  /** Signs a run's masks, so that they tell a reader of its history nothing. Absent if the run can move. */
  maskKey?: Buffer;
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
