import type { Config } from './config.ts';

/** What a worker goes by: qanat.yaml, and the variables of its process and its env file. */
export interface Settings {
  config: Config;
  env: Readonly<Record<string, string | undefined>>;
}
