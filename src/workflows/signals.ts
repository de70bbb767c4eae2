/** Signals between the workflows of one run. */
import {
  CancellationScope,
  defineSignal,
  getExternalWorkflowHandle,
  setHandler,
  TemporalFailure,
} from '@temporalio/workflow';
import { isMap } from '../common/json.ts';
import { isUnsigned } from '../protocol/unsigned.ts';
import { EVENTS_PER_CALL, record } from './history.ts';

/** A workflow that has closed no longer needs to know, so that is no error. */
export async function tell<T extends object>(workflowId: string, signal: string, message: T): Promise<void> {
  record(EVENTS_PER_CALL, 0);
  try {
    await CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).signal(signal, message));
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
  }
}

/** Ignores a signal that the project's owner did not send. */
export function hear<T extends object>(signal: string, handler: (message: T) => void): void {
  setHandler(defineSignal<[T]>(signal), (message) => {
    if (!isMap(message as unknown) || isUnsigned(message)) return;
    record(EVENTS_PER_CALL / 2, 0);
    // What the handler sets going must not end with the workflow's own cancellation.
    void CancellationScope.nonCancellable(async () => handler(message));
  });
}
