import type { Client } from '@temporalio/client';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import type { Liveness } from './process/liveness.ts';
import type { SupervisorPool } from './process/supervisor-pool.ts';
import type { Toolbox } from './tools/toolbox.ts';

/** One worker's hold on a project folder and its journal. */
export interface Workspace {
  id: string;
  project: Project;
  /**
   * As they are now. If qanat.yaml has a slip, `strictly` throws, and otherwise the last that could be read stand: a slip
   * refuses new runs, and spares those in flight.
   */
  settings(strictly?: 'strictly'): Promise<Settings>;
  client: Client;
  /** Tells the namespace that it serves from any other that this folder has served. */
  server: string;
  tools: Toolbox;
  liveness: Liveness;
  pool: SupervisorPool;
  /** Whether every worker that may need a large value can read it from storage. */
  sharesStorage(): Promise<boolean>;
}
