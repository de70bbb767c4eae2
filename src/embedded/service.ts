import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import type { Endpoint } from '../client/connection/endpoint.ts';
import { openClient } from '../client/connection/open.ts';
import { listWorkflows } from '../client/inspect/runs.ts';
import type { Config } from '../project/config/schema.ts';
import type { Project } from '../project/project.ts';
import { INBOX_WORKFLOW_TYPE } from '../protocol/messages.ts';
import { WORKFLOW_TYPE } from '../protocol/request.ts';
import { createWorker, installRuntime, log } from '../worker/index.ts';
import { endCopiedRuns } from './copied-runs.ts';
import { updateRecord } from './project-server.ts';
import { NAMESPACE_REFRESH_MS } from './server.ts';
import { checkDatabase } from './server-version.ts';

const CALL_TIMEOUT_MS = 10_000;
const PROBE_TIMEOUT_MS = 3_000;
/** A worker that hands over to another finishes its steps, however slow. `down` sets its own, shorter, limit. */
const DRAIN_MS = 6 * 3600_000;

installRuntime();

/** All that the daemon runs against one address of the server. */
export interface Service {
  endpoint: Endpoint;
  startedWith: Config;
  /** Resolves or rejects when the worker has stopped. */
  running: Promise<void>;
  /** Called before every launch. */
  refresh(config: Config): Promise<void>;
  /** Whether a run is open, or has closed since this time. */
  isBusy(since: Date): Promise<boolean>;
  /** The ids of the terminals that launched the open runs. */
  terminalsInUse(): Promise<Set<unknown>>;
  /** Lets the steps in flight finish. */
  stop(): Promise<void>;
}

export async function startService(project: Project, endpoint: Endpoint): Promise<Service> {
  const { config } = await project.settings();
  const client = await openClient(endpoint, project);
  const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace: endpoint.namespace });
  const { program } = updateRecord(project, { namespaceId: namespaceInfo?.id ?? undefined });
  await checkDatabase(project, program as string, await loadsTaskQueue(client, endpoint));
  await endCopiedRuns(project, client);
  let retained: { days: number; applied: Promise<void> } | undefined;

  async function refresh({ history_days: days }: Config): Promise<void> {
    if (days !== retained?.days) retained = { days, applied: setRetention(client, days) };
    await retained.applied.catch((error) => {
      retained = undefined;
      throw error;
    });
  }

  // Any command may have started this daemon, and a trigger that cannot work must not keep its run from starting.
  const triggers = { lenient: true, log };
  const [worker] = await Promise.all([
    createWorker({ project, endpoint, drainMs: DRAIN_MS, triggers }),
    refresh(config),
  ]);
  const running = worker.run().finally(() => client.connection.close());
  return {
    endpoint,
    startedWith: config,
    running,
    refresh,
    async isBusy(since) {
      const recent = `ExecutionStatus = 'Running' OR CloseTime > '${since.toISOString()}'`;
      const query = `WorkflowType != '${INBOX_WORKFLOW_TYPE}' AND (${recent})`;
      const { executions } = await client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () =>
        client.workflowService.listWorkflowExecutions({ namespace: endpoint.namespace, query, pageSize: 1 }),
      );
      return executions.length > 0;
    },
    async terminalsInUse() {
      const ids = new Set();
      for await (const { memo } of listWorkflows({ client, endpoint }, WORKFLOW_TYPE, ['Running']))
        ids.add(memo?.terminal);
      return ids;
    },
    async stop() {
      worker.shutdown();
      await running;
    },
  };
}

/** A server whose database has the tables of another version starts, and fails only here. */
function loadsTaskQueue(client: Client, { namespace, taskQueue: name }: Endpoint): Promise<boolean> {
  const describe = () => client.workflowService.describeTaskQueue({ namespace, taskQueue: { name } });
  return client.withDeadline(Date.now() + PROBE_TIMEOUT_MS, describe).then(Boolean, () => false);
}

/** A run keeps the retention under which it closed, so this waits until the whole server knows the new one. */
async function setRetention({ workflowService, options: { namespace } }: Client, days: number): Promise<void> {
  const { config } = await workflowService.describeNamespace({ namespace });
  const retention = msToTs(`${days} days`);
  if (String(config?.workflowExecutionRetentionTtl?.seconds) === String(retention.seconds)) return;
  await workflowService.updateNamespace({ namespace, config: { workflowExecutionRetentionTtl: retention } });
  await sleep(NAMESPACE_REFRESH_MS + 50);
}
