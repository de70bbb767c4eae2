import type { Client } from '@temporalio/client';
import { type ErrorKind, messageOf } from '../../common/errors.ts';
import { isMap } from '../../common/json.ts';
import type { RunMemo } from '../../protocol/messages.ts';
import type { ClosedRun, RunFailure, RunResult } from '../../protocol/result.ts';
import {
  ApplicationFailure,
  CancelledFailure,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowFailedError,
} from '../sdk.ts';

/** Waits until a run has closed, and gives its result, in whichever way Temporal closed it. */
export async function waitForResult(client: Client, id: string): Promise<ClosedRun> {
  try {
    return { status: 'ok', data: (await client.workflow.result(id)) as RunResult };
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    if (!(error.cause instanceof CancelledFailure)) return fromFailure(id, error.cause);
    const { accounts } = ((await client.workflow.getHandle(id).describe()).memo ?? {}) as RunMemo;
    return { status: 'cancelled', data: { run_id: id, ...accounts } };
  }
}

function fromFailure(id: string, cause: unknown): ClosedRun {
  const failure = cause instanceof ApplicationFailure ? failureIn(cause.details) : undefined;
  if (failure) return { status: 'error', data: failure };

  const abrupt = (kind: ErrorKind, what: string): ClosedRun => {
    const message = `${what} Commands that were running were not stopped, and \`finally\` did not run.`;
    return { status: 'error', data: { run_id: id, error: { kind, message } } };
  };
  if (cause instanceof TerminatedFailure)
    return abrupt('rejected', `The run was terminated in Temporal (${cause.message}).`);
  if (cause instanceof TimeoutFailure)
    return abrupt('timeout', 'The run passed the workflow timeout that it was started with in Temporal.');
  return abrupt('rejected', `The run failed in Temporal (${messageOf(cause)}).`);
}

function failureIn(details: unknown[] | null | undefined): RunFailure | undefined {
  const [first] = details ?? [];
  return isMap(first) && isMap(first.error) ? (first as unknown as RunFailure) : undefined;
}
