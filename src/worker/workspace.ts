import { Client } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import type { NativeConnection } from '@temporalio/worker';
import { Liveness } from '../activities/process/liveness.ts';
import { SupervisorPool } from '../activities/process/supervisor-pool.ts';
import type { Toolbox } from '../activities/tools/toolbox.ts';
import type { Workspace } from '../activities/workspace.ts';
import { type Endpoint, signingKeyOf } from '../client/connection/endpoint.ts';
import { dataConverter } from '../client/payloads/converter.ts';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import { openState } from '../project/state.ts';
import { PeerDetector } from './peer-detector.ts';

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
  place: Endpoint,
): Promise<OpenWorkspace> {
  let last = await project.settings();
  let reading: Promise<Settings> | undefined;
  const { workspace: id } = openState(project);
  const server = await serverOf(connection, place);
  const endpoint = { ...place, signingKey: signingKeyOf(place, project, server) };

  let offload = false;
  const converter = dataConverter(endpoint, project, { offload: () => offload });
  const client = new Client({ connection, namespace: place.namespace, dataConverter: converter });
  const company = new PeerDetector(client, place.taskQueue, id);
  const liveness = new Liveness(project.stateDir);
  const workspace: Workspace = {
    id,
    project,
    client,
    tools,
    liveness,
    pool: new SupervisorPool(liveness),
    server,
    settings(strictly) {
      // The effects of one batch share a reading.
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
      offload = Boolean(endpoint.signingKey ?? folder ?? s3) || (await company.refresh());
      return offload;
    },
  };
  await workspace.sharesStorage();
  return { workspace, endpoint, converter };
}

/** Credentials that may run workflows may still not describe their namespace. */
async function serverOf(connection: NativeConnection, { address, namespace }: Endpoint): Promise<string> {
  const described = await connection.workflowService.describeNamespace({ namespace }).catch(() => undefined);
  return described?.namespaceInfo?.id ?? `${address}/${namespace}`;
}
