/** What any activity needs of the call that Temporal made to it. */
import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { isUnsigned } from '../protocol/unsigned.ts';
import type { Execution } from './admission/home-workspace.ts';

const HEARTBEAT_MS = 500;

/**
 * Sends heartbeats while it waits for `work`. If Temporal has given up on this attempt, or the worker is shutting down,
 * the wait ends and the work goes on.
 */
export async function heartbeating<T>(work: Promise<T>, details?: () => unknown): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(details?.()), HEARTBEAT_MS);
  return Promise.race([work, context.cancelled]).finally(() => clearInterval(timer));
}

/** On the embedded server any local process can schedule an activity. */
export function owners<T extends unknown[]>(args: T): T {
  if (args.some(isUnsigned)) {
    throw ApplicationFailure.nonRetryable("The activity's input was not written by the project's owner.", 'denied');
  }
  return args;
}

/** The workflow that called it. */
export function execution(): Execution {
  const { workflowId, runId } = Context.current().info.workflowExecution as { workflowId: string; runId: string };
  return { id: workflowId, journal: runId };
}
