import { Worker } from '@temporalio/worker';

type Creation = Parameters<(typeof Worker)['createWorkflowCreator']>;

/**
 * A worker without the SDK's deadlock detector, which starts and joins a thread around each of the half-dozen calls
 * that an activation makes into the sandbox. The interpreter meters its own work, and a large value on a busy machine
 * must not pass for a deadlock.
 */
export class InterpreterWorker extends Worker {
  protected static override createWorkflowCreator(...[bundle, options, logger]: Creation) {
    return Worker.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs: undefined as never }, logger);
  }
}
