/**
 * What a worker relies on that Temporal's SDK does not promise. test/temporal-internals.test.ts checks each assumption
 * against the installed SDK.
 */
import { createRequire } from 'node:module';
import { Worker as Thread } from 'node:worker_threads';
import type { ProtoFailure } from '@temporalio/common';
import { Worker } from '@temporalio/worker';
import { ThreadedVMWorkflowCreator, WorkerThreadClient } from '@temporalio/worker/lib/workflow/threaded-vm';
import { hideText } from '../client/payloads/failure-converter.ts';

const { resolve } = createRequire(import.meta.url);

/** Starts the SDK's workflow thread without its promise hook. Other workers have their own threads, and keep theirs. */
const THREAD_SOURCE = `
const { workerData: [shared, main] } = require('node:worker_threads');
require(shared).globalHandlers.setPromiseHook = () => {};
require(main);
`;

type Creation = Parameters<(typeof Worker)['createWorkflowCreator']>;
type CreateWorkflow = Worker['createWorkflow'];

/**
 * A worker for the interpreter, without two of the SDK's debugging aids:
 *
 * - The promise hook captures a stack for every promise, only to answer the `__stack_trace` query. That is expensive,
 *   and says nothing about a pipeline. Errors still get their stacks.
 * - The deadlock detector starts and joins a thread around every call into the sandbox. The interpreter limits its own
 *   work, and a large value on a busy machine must not be reported as a deadlock.
 */
export class InterpreterWorker extends Worker {
  protected static override async createWorkflowCreator(...[workflowBundle, options, logger]: Creation) {
    const workerData = ['vm-shared', 'workflow-worker-thread'].map((name) =>
      resolve(`@temporalio/worker/lib/workflow/${name}`),
    );
    // The flags of the user's process, such as --input-type=module, must not change how the source is read.
    const thread = new WorkerThreadClient(new Thread(THREAD_SOURCE, { eval: true, execArgv: [], workerData }), logger);
    await thread.send({
      type: 'init',
      workflowBundle,
      isolateExecutionTimeoutMs: undefined as never,
      reuseV8Context: true,
      registeredActivityNames: new Set(options.activities.keys()),
      hasPatchActivationCallback: false,
    });
    return new ThreadedVMWorkflowCreator([thread]);
  }

  /** The interpreter's bundle is built once, with the default failure converter. So its failures are hidden out here. */
  protected override async createWorkflow(...args: Parameters<CreateWorkflow>): ReturnType<CreateWorkflow> {
    const created = await super.createWorkflow(...args);
    if (!this.options.dataConverter?.failureConverterPath) return created;
    const activate = created.workflow.activate.bind(created.workflow);
    created.workflow.activate = async (activation) => {
      const completion = await activate(activation);
      hideIn(completion.failed, 'failure');
      for (const { failWorkflowExecution, respondToQuery, updateResponse } of completion.successful?.commands ?? []) {
        hideIn(failWorkflowExecution, 'failure');
        hideIn(respondToQuery, 'failed');
        hideIn(updateResponse, 'rejected');
      }
      return completion;
    };
    return created;
  }
}

function hideIn<Key extends string>(holder: { [_ in Key]?: ProtoFailure | null } | null | undefined, key: Key): void {
  if (holder?.[key]) holder[key] = hideText(holder[key]);
}
