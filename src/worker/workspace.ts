import { Client } from '@temporalio/client';
import { type DataConverter, tsToMs } from '@temporalio/common';
import { type NativeConnection, Runtime } from '@temporalio/worker';
import { Cache } from '../activities/cache/cache.ts';
import { awaitOlderWorkers } from '../activities/journal/format-1.ts';
import { Liveness } from '../activities/process/liveness.ts';
import { SupervisorPool } from '../activities/process/supervisor-pool.ts';
import { RunSettings } from '../activities/settings/run-settings.ts';
import type { Toolbox } from '../activities/tools/toolbox.ts';
import type { Workspace } from '../activities/workspace.ts';
import { type Endpoint, isShared, signingKeyOf } from '../client/connection/endpoint.ts';
import { dataConverter } from '../client/payloads/converter.ts';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import { openState } from '../project/state.ts';
import { workspaceOfIdentity } from '../protocol/activities.ts';
import { namespaceIdOf } from './connection.ts';

const CACHE_MS = 5000;
/** A live worker renews its long poll every minute. The server lists a dead one for five. */
const POLLING_MS = 75_000;
const WORKFLOW_QUEUE = 1;

interface OpenWorkspace {
  workspace: Workspace;
  /** With the owner's key, if the server turned out to be the project's embedded one. */
  endpoint: Endpoint;
  converter: DataConverter;
}

export async function openWorkspace(
  project: Project,
  tools: Toolbox,
  connection: NativeConnection,
  given: Endpoint,
): Promise<OpenWorkspace> {
  let last = await project.settings();
  let reading: Promise<Settings> | undefined;
  const { workspace: id } = openState(project);
  const server = (await namespaceIdOf(connection, given.namespace)) ?? `${given.address}/${given.namespace}`;
  const endpoint = { ...given, signingKey: signingKeyOf(given, project, server) };

  let offload = false;
  const converter = dataConverter(endpoint, project, { offload: () => offload });
  const client = new Client({ connection, namespace: given.namespace, dataConverter: converter });
  const peers = new PeerDetector(client, given.taskQueue, id);
  const liveness = new Liveness(project.stateDir);
  // An older embedded worker has been told to retire. It takes no more work, but stays until its commands have ended.
  if (endpoint.signingKey === undefined)
    await awaitOlderWorkers(liveness, (message) => Runtime.instance().logger.warn(message));
  const workspace: Workspace = {
    id,
    project,
    client,
    tools,
    cache: new Cache(project, endpoint, () => workspace.settings()),
    liveness,
    pool: new SupervisorPool(liveness),
    server,
    hasDaemon: given.signingKey !== undefined,
    settingsOf: (run) => runSettings.of(run),
    isExternal: endpoint.signingKey === undefined,
    isShared: isShared(endpoint, project),
    settings(strictly) {
      // Calls at the same time share one read of the files.
      reading ??= project.settings().finally(() => {
        reading = undefined;
      });
      return reading.then(
        (settings) => {
          last = settings;
          return settings;
        },
        (error) => (strictly ? Promise.reject(error) : last),
      );
    },
    async sharesStorage() {
      const { folder, s3 } = last.config.storage;
      offload = Boolean(endpoint.signingKey ?? folder ?? s3) || (await peers.refresh());
      return offload;
    },
  };
  const runSettings = new RunSettings(workspace);
  await workspace.sharesStorage();
  return { workspace, endpoint, converter };
}

/**
 * Whether workers of other workspaces poll the task queue. Unless storage is configured, they cannot read a large value
 * that this workspace has kept in its own folder.
 */
class PeerDetector {
  isAlone = true;
  private asked = { at: 0, answer: Promise.resolve() };

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly workspace: string,
  ) {}

  async refresh(): Promise<boolean> {
    if (Date.now() - this.asked.at > CACHE_MS) this.asked = { at: Date.now(), answer: this.ask().catch(() => {}) };
    await this.asked.answer;
    return this.isAlone;
  }

  private async ask(): Promise<void> {
    const { pollers } = await this.client.workflowService.describeTaskQueue({
      namespace: this.client.options.namespace,
      taskQueue: { name: this.taskQueue },
      taskQueueType: WORKFLOW_QUEUE,
    });
    const live = pollers.filter(({ lastAccessTime }) => Date.now() - tsToMs(lastAccessTime) < POLLING_MS);
    this.isAlone = live.every(({ identity }) => workspaceOfIdentity(identity ?? '') === this.workspace);
  }
}
