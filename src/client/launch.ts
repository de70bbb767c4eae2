import type { Client, WorkflowIdReusePolicy } from '@temporalio/client';
import { inboxId, type RunMemo } from '../protocol/messages.ts';
import { type Order, WORKFLOW_TASK_TIMEOUT_MS, WORKFLOW_TYPE } from '../protocol/order.ts';
import type { Line } from './link.ts';
import { awaitAdmission } from './pinned.ts';
import { describeRun, unlessGone } from './records.ts';
import { WorkflowExecutionAlreadyStartedError } from './sdk.ts';

/** Starts the run, unless there is or was one of this id. Says whether it did. */
export async function launch({ client, endpoint }: Omit<Line, 'close'>, id: string, order: Order): Promise<boolean> {
  const title = (order.pipeline ?? order.file)?.slice(0, 100);
  const start = async (workflowIdReusePolicy: WorkflowIdReusePolicy) => {
    try {
      await client.workflow.start(WORKFLOW_TYPE, {
        workflowId: id,
        workflowIdReusePolicy,
        taskQueue: endpoint.taskQueue,
        args: [order],
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        memo: order.pipeline === undefined ? undefined : ({ pipeline: title } satisfies RunMemo),
        staticSummary: title,
      });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  };
  if (await start('REJECT_DUPLICATE')) return true;
  if (!(await wasRefused(client, id))) return false;
  // The refusal would hold the place in the inbox that this run's result needs.
  await unlessGone(client.workflow.getHandle(inboxId(id)).terminate('Its run was started again.'));
  return start('ALLOW_DUPLICATE_FAILED_ONLY');
}

/** Whether the run was turned away at admission, so that nothing of it has happened. */
export async function wasRefused(client: Client, id: string): Promise<boolean> {
  return (await describeRun(client, id)).status.name === 'FAILED' && !(await awaitAdmission(client, id));
}
