/** Gets a run's trace exported, however the run ends. */
import { ActivityFailure, CancellationScope, ParentClosePolicy, TemporalFailure } from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import { TRACE_WORKFLOW_TYPE, type TraceActivities, type TracedRun } from '../../protocol/traces.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { Commands, LONG_HEARTBEAT_TIMEOUT_MS, UNCOUNTED } from '../engine/commands.ts';

/** Temporal cancels this child when the run closes, also when it is terminated. Until then the child costs nothing. */
export async function startTraceExport(run: TracedRun, commands: Commands): Promise<void> {
  const options = {
    workflowId: `trace/${run.journal}`,
    args: [run],
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    staticSummary: `Trace of ${run.id}`,
  };
  await commands.startChild(TRACE_WORKFLOW_TYPE, options).catch((error) => {
    if (!(error instanceof TemporalFailure)) throw error;
  });
}

export async function exportTrace(run: TracedRun): Promise<void> {
  if (!isMap(run as unknown) || isUnsigned(run)) return;
  await CancellationScope.current().cancelRequested.catch(() => {});
  const options = {
    scheduleToCloseTimeout: '6 hours',
    heartbeatTimeout: LONG_HEARTBEAT_TIMEOUT_MS,
    retry: { initialInterval: '1 second', maximumInterval: '1 minute' },
  } as const;
  const activities = new Commands().activity<TraceActivities>(options, UNCOUNTED);
  await CancellationScope.nonCancellable(() => activities.exportTrace(run)).catch((error) => {
    // The worker has logged why the collector takes nothing.
    if (!(error instanceof ActivityFailure)) throw error;
  });
}
