import { randomBytes } from 'node:crypto';
import type { Client, WorkflowIdReusePolicy } from '@temporalio/client';
import type { Priority } from '@temporalio/common';
import { QanatError } from '../common/errors.ts';
import { PIPELINE_EXTENSION } from '../project/file-names.ts';
import { inboxId, type RunMemo } from '../protocol/messages.ts';
import { type RunRequest, WORKFLOW_TASK_TIMEOUT_MS, WORKFLOW_TYPE } from '../protocol/request.ts';
import { sha256 } from '../system/hash.ts';
import type { OpenConnection } from './connection/reconnecting-client.ts';
import { awaitAdmission } from './inspect/admission.ts';
import { describeRun, unlessGone } from './inspect/runs.ts';
import { WorkflowExecutionAlreadyStartedError } from './sdk.ts';

/** The ids of a run's other workflows start with its id, and Temporal's SQL stores allow 255 characters. */
const MAX_ID_BYTES = 160;

/** A run is part of a burst if this process has just started so many others of its pipeline. */
const BURST = { starts: 20, gapMs: 1000 };
/** Temporal's default is 3, and the lowest priority is 5. */
const BURST_PRIORITY = { priorityKey: 4 };

/** By pipeline: the starts that have followed one another closely. */
const bursts = new Map<string, { starts: number; timer: NodeJS.Timeout }>();

/** The runs of a burst give way to others, so that one quick run does not wait for hundreds. */
function priorityOf({ pipeline, definition = '' }: RunRequest): Priority | undefined {
  const key = pipeline ?? definition;
  const burst = bursts.get(key) ?? { starts: 0, timer: setTimeout(() => bursts.delete(key), BURST.gapMs).unref() };
  bursts.set(key, burst);
  burst.timer.refresh();
  return ++burst.starts > BURST.starts ? BURST_PRIORITY : undefined;
}

/** Starts the run and gives true, unless the id is taken. The id of a run that was refused may be used again. */
export async function launch(
  { client, endpoint }: Omit<OpenConnection, 'close'>,
  id: string,
  request: RunRequest,
): Promise<boolean> {
  const title = (request.pipeline ?? request.file)?.slice(0, 100);
  const memo = {
    ...(request.pipeline !== undefined && { pipeline: title }),
    ...(request.terminal?.id && { terminal: request.terminal.id }),
  } satisfies RunMemo;
  // A trigger's request has none, so that a repeat of what fired it is the same request.
  const nonce = endpoint.shared && (request.reuse || !request.trigger) ? randomBytes(8).toString('hex') : undefined;
  const priority = priorityOf(request);
  const start = async (workflowIdReusePolicy: WorkflowIdReusePolicy) => {
    try {
      await client.workflow.start(WORKFLOW_TYPE, {
        workflowId: id,
        workflowIdReusePolicy,
        taskQueue: endpoint.taskQueue,
        args: [{ ...request, nonce }],
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        memo,
        staticSummary: title,
        priority,
      });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  };
  if (await start('REJECT_DUPLICATE')) return true;
  if (!(await wasRefused(client, id))) return false;
  // The inbox item of the refused run has the id that the new run's result needs.
  await unlessGone(client.workflow.getHandle(inboxId(id)).terminate('Its run was started again.'));
  return start('ALLOW_DUPLICATE_FAILED_ONLY');
}

/** Whether the run was refused at admission, so that none of its steps ran. */
export async function wasRefused(client: Client, id: string): Promise<boolean> {
  return (await describeRun(client, id)).status.name === 'FAILED' && !(await awaitAdmission(client, id));
}

/** An id that people can recognise, and that needs no quotes in a shell. */
export function newRunId(request: RunRequest, suffix = randomBytes(6).toString('hex')): string {
  const name = (request.pipeline ?? request.file ?? '').replace(/^.*\//, '').replace(PIPELINE_EXTENSION, '');
  const word = name.match(/[\p{L}\p{N}_]+/gu)?.join('-') ?? 'run';
  return `${[...word].slice(0, 32).join('')}-${suffix}`;
}

export function checkRunId(id: string): string {
  if (id.trim() === '' || /\p{Cc}/u.test(id) || Buffer.byteLength(id) > MAX_ID_BYTES)
    throw new QanatError('invalid', `A run id is 1 to ${MAX_ID_BYTES} bytes of text without control characters.`);
  return id;
}

/** A short hash of some values, for use in an id. */
export function digest(...values: unknown[]): string {
  return sha256(JSON.stringify(values)).slice(0, 20);
}
