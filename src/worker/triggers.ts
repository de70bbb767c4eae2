import { Client } from '@temporalio/client';
import { Runtime } from '@temporalio/worker';
import type { Workspace } from '../activities/workspace.ts';
import type { Endpoint } from '../client/connection/endpoint.ts';
import { openConnection } from '../client/connection/open.ts';
import type { TriggerLog } from '../triggers/listener.ts';
import { TriggerService } from '../triggers/service.ts';

export interface TriggerOptions {
  /** Only log a trigger that cannot work, in place of refusing to start. */
  lenient?: boolean;
  log?: TriggerLog;
}

/** Opens the project's schedules and webhooks, and gives the function that serves them until its signal aborts. */
export async function openTriggers(
  workspace: Workspace,
  endpoint: Endpoint,
  { lenient, log = Runtime.instance().logger }: TriggerOptions,
): Promise<(until: AbortSignal) => Promise<void>> {
  // A worker's own connection retries past any deadline, and a webhook must hear soon that Temporal is away.
  const connection = endpoint.address ? await openConnection(endpoint) : undefined;
  const { namespace, dataConverter } = workspace.client.options;
  const client = connection ? new Client({ connection, namespace, dataConverter }) : workspace.client;
  const service = new TriggerService(workspace, { client, endpoint }, log);
  await service.open().catch(async (error) => {
    if (lenient) return;
    await connection?.close();
    throw error;
  });
  return (until) => service.serve(until).finally(() => connection?.close());
}
