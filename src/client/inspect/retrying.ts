/** What Temporal or a worker keeps trying for an open run, and why it fails. It needs no worker. */
import type { Client } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';
import { WORKER_STOPPED } from '../../protocol/activities.ts';
import type { LogWindow, Retrying } from '../../protocol/logs.ts';
import { readPayload } from '../payloads/read.ts';
import { optionalTsToMs } from '../sdk.ts';
import { unlessGone } from './runs.ts';

type PendingActivity = temporal.api.workflow.v1.IPendingActivityInfo;

const MAX_WORKFLOWS = 48;
/** An attempt that has been running for this long has got past whatever failed the one before it. */
const RECOVERED_MS = 5000;

/** In the run and its open children. Each is given once, however many steps it holds up. */
export async function readRetrying(client: Client, id: string): Promise<Retrying[]> {
  const found = new Map<string, Retrying>();
  const read = async (workflowId: string): Promise<string[]> => {
    const { raw } = (await unlessGone(client.workflow.getHandle(workflowId).describe())) ?? {};
    const failures = await Promise.all([
      taskFailure(client, workflowId, (raw?.pendingWorkflowTask?.attempt ?? 1) - 1),
      ...(raw?.pendingActivities ?? []).map((activity) => activityFailures(client, activity)),
    ]);
    for (const failure of failures.flat()) found.set(`${failure.what} ${failure.message}`, failure);
    return (raw?.pendingChildren ?? []).flatMap((child) => child.workflowId ?? []);
  };
  for (let ids = [id], left = MAX_WORKFLOWS; ids.length > 0; ids = ids.slice(0, left)) {
    left -= ids.length;
    ids = (await Promise.all(ids.map(read))).flat();
  }
  return [...found.values()];
}

/** That a worker died is no failure: the next attempt goes on from there. */
async function activityFailures(client: Client, activity: PendingActivity): Promise<Retrying[]> {
  const { activityType, attempt, lastFailure, lastStartedTime, scheduledTime, heartbeatDetails } = activity;
  const startedAt = optionalTsToMs(lastStartedTime) ?? 0;
  const hasRecovered = startedAt >= (optionalTsToMs(scheduledTime) ?? 0) && Date.now() - startedAt > RECOVERED_MS;
  const hasDied = lastFailure?.timeoutFailureInfo || lastFailure?.applicationFailureInfo?.type === WORKER_STOPPED;
  if (lastFailure && !hasDied && !hasRecovered) {
    const what = `The activity ${activityType?.name}`;
    return [{ what, failures: (attempt ?? 2) - 1, message: lastFailure.message ?? '' }];
  }
  if (activityType?.name !== 'step') return [];
  return (await readPayload<LogWindow | null>(client, heartbeatDetails?.payloads?.[0]))?.retrying ?? [];
}

/** The history has only the first of a series of failed workflow tasks. */
async function taskFailure(client: Client, workflowId: string, failures: number): Promise<Retrying[]> {
  if (failures < 1) return [];
  const request = { namespace: client.options.namespace, execution: { workflowId } };
  const { history } = await client.workflowService.getWorkflowExecutionHistoryReverse(request);
  const last = history?.events?.find(
    (event) => event.workflowTaskFailedEventAttributes ?? event.workflowTaskCompletedEventAttributes,
  );
  const failed = last?.workflowTaskFailedEventAttributes;
  if (!failed) return [];
  const { message, stackTrace } = failed.failure ?? {};
  const what = `The workflow task of ${workflowId}`;
  return [{ what, failures, message: message ?? '', ...(stackTrace && { stack: stackTrace }) }];
}
