import {
  ActivityFailure,
  proxyActivities,
  proxyLocalActivities,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { type Activities, type AdmissionResult, workspaceQueue } from '../protocol/activities.ts';
import type { RunRequest } from '../protocol/request.ts';
import { expected, trusted } from './failure.ts';
import { FOR_EVER } from './history.ts';

const SUMMARY = 'Check the pipeline and pin its definitions';
/** The events of a run whose first workflow task has started, and to which nothing else has happened. */
const FRESH_HISTORY = 3;
const WORKSPACE_WAIT_MS = 5000;

/**
 * A short run needs only one workflow task, because its admission need not be recorded before its first effect. The
 * server has already recorded which worker took that task, and so the workspace; the journal there holds the rest.
 */
export async function admit(order: RunRequest): Promise<AdmissionResult> {
  const { taskQueue, historyLength } = workflowInfo();
  const local = proxyLocalActivities<Activities>({
    startToCloseTimeout: '1 minute',
    retry: { maximumAttempts: 1 },
    summary: SUMMARY,
  });
  const on = (queue: string, scheduleToStartTimeout?: number) =>
    proxyActivities<Activities>({
      taskQueue: queue,
      scheduleToStartTimeout,
      startToCloseTimeout: '1 hour',
      heartbeatTimeout: 3000,
      retry: FOR_EVER,
      summary: SUMMARY,
    }).admit(order);

  try {
    const quick = trusted(await local.admitQuickly(order, { first: historyLength === FRESH_HISTORY }).catch(orNothing));
    if (quick !== undefined && !('deferTo' in quick)) return quick;
    const own = quick && (await on(workspaceQueue(taskQueue, quick.deferTo), WORKSPACE_WAIT_MS).catch(orNothing));
    return trusted(own ?? (await on(taskQueue)));
  } catch (error) {
    if (!(error instanceof ActivityFailure)) return { refusal: expected(error).fault };
    return { refusal: { kind: 'setup', message: `Admission failed: ${error.cause?.message}` } };
  }
}

function orNothing(error: unknown): undefined {
  if (!(error instanceof TemporalFailure)) throw error;
}
