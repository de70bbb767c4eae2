import { Client } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import type { NativeConnection } from '@temporalio/worker';
import { Pool } from '../activities/journal/pool.ts';
import { Presence } from '../activities/journal/presence.ts';
import type { Toolbox } from '../activities/tools/toolbox.ts';
import type { Workspace } from '../activities/workspace.ts';
import { dataConverter } from '../client/converter.ts';
import { type Endpoint, macKeyOf } from '../client/endpoint.ts';
import type { Project } from '../project/project.ts';
import { openState } from '../project/state.ts';
import { Company } from './company.ts';

/** Effects share a reading of the settings for this long. */
const SETTINGS_MS = 100;

export interface OpenWorkspace {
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
  const last = { settings: await project.settings(), at: performance.now() };
  const { workspace: id } = openState(project);
  const server = await serverOf(connection, place);
  const endpoint = { ...place, macKey: macKeyOf(place, project, server) };

  let offload = false;
  const converter = dataConverter(endpoint, project, { offload: () => offload });
  const client = new Client({ connection, namespace: place.namespace, dataConverter: converter });
  const company = new Company(client, place.taskQueue, id);
  const presence = new Presence(project.stateDir);
  const workspace: Workspace = {
    id,
    project,
    client,
    tools,
    presence,
    pool: new Pool(presence),
    server,
    async settings(fresh) {
      if (fresh || performance.now() - last.at >= SETTINGS_MS) {
        last.settings = await project.settings().catch((error) => (fresh ? Promise.reject(error) : last.settings));
        last.at = performance.now();
      }
      return last.settings;
    },
    async sharesStorage() {
      const { folder, s3 } = last.settings.config.storage;
      offload = Boolean(endpoint.macKey ?? folder ?? s3) || (await company.refresh());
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
