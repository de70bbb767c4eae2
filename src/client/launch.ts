import { randomBytes } from 'node:crypto';
import { type Client, WorkflowExecutionAlreadyStartedError, type WorkflowIdReusePolicy } from '@temporalio/client';
import { QanatError } from '../dsl/errors.ts';
import { inboxId, type RunMemo } from '../protocol/messages.ts';
import { type Order, WORKFLOW_TASK_TIMEOUT_MS, WORKFLOW_TYPE } from '../protocol/order.ts';
import type { Line } from './link.ts';
import { describeRun, unlessGone } from './records.ts';

/** Children, the ledger and the inbox item add to a run's id, and Temporal's SQL stores allow 255 characters. */
const MAX_ID_BYTES = 160;

/** An id that people can tell from others, and that is one word to a shell. */
export function newRunId(order: Order): string {
  const name = (titleOf(order) ?? '').replace(/^.*\/|\.(ya?ml|dot)$/gi, '');
  const word = name.match(/[\p{L}\p{N}_]+/gu)?.join('-') ?? 'run';
  return `${[...word].slice(0, 32).join('')}-${randomBytes(6).toString('hex')}`;
}

export function checkRunId(id: string): void {
  if (id.trim() === '' || /\p{Cc}/u.test(id) || Buffer.byteLength(id) > MAX_ID_BYTES)
    throw new QanatError('invalid', `A run id is 1 to ${MAX_ID_BYTES} bytes of text without control characters.`);
}

/** Starts the run, unless there is or was one of this id. Says whether it did. */
export async function launch({ client, endpoint }: Line, id: string, order: Order): Promise<boolean> {
  const start = async (workflowIdReusePolicy: WorkflowIdReusePolicy) => {
    try {
      await client.workflow.start(WORKFLOW_TYPE, {
        workflowId: id,
        workflowIdReusePolicy,
        taskQueue: endpoint.taskQueue,
        args: [order],
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        memo: order.pipeline === undefined ? undefined : ({ pipeline: titleOf(order) } satisfies RunMemo),
        staticSummary: titleOf(order),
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

const titleOf = ({ pipeline, file }: Order) => (pipeline ?? file)?.slice(0, 100);

/** Whether the run was turned away at admission, so that nothing of it has happened. */
export async function wasRefused(client: Client, id: string): Promise<boolean> {
  return (await describeRun(client, id)).status.name === 'FAILED' && !(await awaitAdmission(client, id));
}

/** Resolves with true once a worker has admitted the run, and with false if it has closed without that. */
export async function awaitAdmission(client: Client, id: string): Promise<boolean> {
  const { namespace } = client.options;
  let nextPageToken: Uint8Array | undefined;
  for (;;) {
    const request = { namespace, execution: { workflowId: id }, waitNewEvent: true, nextPageToken };
    const page = await client.workflowService.getWorkflowExecutionHistory(request);
    // Admission is the first activity, and a refusal is its failure.
    if (page.history?.events?.some((event) => event.activityTaskCompletedEventAttributes)) return true;
    if (page.nextPageToken.length === 0) return false;
    nextPageToken = page.nextPageToken;
  }
}
