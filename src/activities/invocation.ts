/** What any activity needs of the call that Temporal made to it. */
import { isDeepStrictEqual } from 'node:util';
import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { HEARTBEAT_TIMEOUT_MS } from '../protocol/activities.ts';
import type { RunContext } from '../protocol/effects.ts';
import { isUnsigned } from '../protocol/unsigned.ts';

const HEARTBEAT_MS = 500;

/** The workflow id and Temporal's own id of a run. */
export type Execution = Pick<RunContext, 'id' | 'journal'> & { startedAt?: number };

/**
 * Sends heartbeats while it waits for `work`. If Temporal has given up on this attempt, or the worker is shutting down,
 * the wait ends and the work goes on. Under a long timeout it sends few, unless `details` has something new.
 */
export async function heartbeating<T>(work: Promise<T>, details?: () => unknown): Promise<T> {
  const context = Context.current();
  const { heartbeatTimeoutMs = 0 } = context.info;
  const pauseMs = heartbeatTimeoutMs > HEARTBEAT_TIMEOUT_MS ? heartbeatTimeoutMs / 2 - HEARTBEAT_MS : 0;
  let last: { at: number; details?: unknown } = { at: Date.now() };
  const timer = setInterval(() => {
    const now = { at: Date.now(), details: details?.() };
    if (now.at - last.at < pauseMs && isDeepStrictEqual(now.details, last.details)) return;
    last = now;
    context.heartbeat(now.details);
  }, HEARTBEAT_MS);
  return Promise.race([work, context.cancelled]).finally(() => clearInterval(timer));
}

/** Refuses arguments that Qanat did not sign: on the embedded server, any local process can schedule an activity. */
export function requireSigned<T extends unknown[]>(args: T): T {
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
