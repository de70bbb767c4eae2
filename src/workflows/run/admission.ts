import { ActivityFailure, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { type AdmissionResult, HEARTBEAT_TIMEOUT_MS, workspaceQueue } from '../../protocol/activities.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { type Commands, RETRY_FOR_EVER, UNCOUNTED } from '../engine/commands.ts';
import { asQanatError, requireSigned } from '../engine/errors.ts';

const SUMMARY = 'Check the pipeline and read its definitions';
/** The length of a history in which only the first workflow task has started. */
const FRESH_HISTORY = 3;
const WORKSPACE_WAIT_MS = 5000;

/**
 * A short run needs only one workflow task, because its admission need not be recorded before its first effect. The
 * server has already recorded which worker took that task, and so the workspace. The journal there holds the rest.
 */
export async function admit(request: RunRequest, commands: Commands): Promise<AdmissionResult> {
  const { taskQueue, historyLength, startTime } = workflowInfo();
  const options = {
    startToCloseTimeout: '1 hour',
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    retry: RETRY_FOR_EVER,
    summary: SUMMARY,
  } as const;
  const admitOn = (queue: string, scheduleToStartTimeout?: number) =>
    commands.activity({ ...options, taskQueue: queue, scheduleToStartTimeout }, UNCOUNTED).admit(request);

  try {
    const task = { first: historyLength === FRESH_HISTORY, startedAt: startTime.getTime() };
    const quick = requireSigned(await commands.localActivity(SUMMARY).admitQuickly(request, task).catch(orNothing));
    if (quick !== undefined && !('deferTo' in quick)) return quick;
    const waitMs = Math.max(quick?.waitMs ?? 0, WORKSPACE_WAIT_MS);
    const own = quick && (await admitOn(workspaceQueue(taskQueue, quick.deferTo), waitMs).catch(orNothing));
    return requireSigned(own ?? (await admitOn(taskQueue)));
  } catch (error) {
    if (!(error instanceof ActivityFailure)) return { refusal: asQanatError(error).fault };
    return { refusal: { kind: 'setup', message: `Admission failed: ${error.cause?.message}` } };
  }
}

function orNothing(error: unknown): undefined {
  if (!(error instanceof TemporalFailure)) throw error;
}
