import type { Client } from '@temporalio/client';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import type { RunContext } from '../protocol/effects.ts';
import type { Cache } from './cache/cache.ts';
import type { Liveness } from './process/liveness.ts';
import type { SupervisorPool } from './process/supervisor-pool.ts';
import type { Toolbox } from './tools/toolbox.ts';

/** A project folder and its journals, as one worker uses them. */
export interface Workspace {
  id: string;
  project: Project;
  /**
   * The worker's current settings. If qanat.yaml has a mistake, it throws with `strictly`, and otherwise gives the last good
   * settings. So a mistake stops new runs, and not those that are running.
   */
  settings(strictly?: 'strictly'): Promise<Settings>;
  /** The settings that a run was launched with. Every effect uses these. */
  settingsOf(run: RunContext): Promise<Settings>;
  /** It is a worker of the embedded server, whose daemon holds the variables of `qanat up`. */
  hasDaemon: boolean;
  client: Client;
  /** The id of the Temporal namespace. This folder may have been used with others before. */
  server: string;
  /** Its server is not the project's embedded one. */
  isExternal?: boolean;
  /** It is an embedded server that other users of the machine can reach. */
  isShared?: boolean;
  tools: Toolbox;
  cache: Cache;
  liveness: Liveness;
  pool: SupervisorPool;
  /** Whether every worker that may need a large value can read it from storage. */
  sharesStorage(): Promise<boolean>;
}
