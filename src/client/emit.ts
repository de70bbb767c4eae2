import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../common/errors.ts';
import { isMap } from '../common/json.ts';
import { LIMITS } from '../common/limits.ts';
import { checkSize } from '../common/size.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/request.ts';
import { EVENT_WORKFLOW_TYPE, type Fired, type QanatEvent } from '../protocol/triggers.ts';
import type { ReconnectingClient } from './connection/reconnecting-client.ts';
import { WorkflowExecutionAlreadyStartedError } from './sdk.ts';
import { digest } from './start.ts';

export interface EmitOptions extends Pick<QanatEvent, 'input_text'> {
  /** Events of one type with the same key are one event, for as long as Temporal keeps its history. */
  key?: string;
  /** How long to wait for a worker to match the event. 10 seconds by default. */
  waitMs?: number;
}

export interface Emitted extends Omit<Fired, 'duplicate'> {
  event_id: string;
  /** Whether an event with this key had been emitted before. */
  duplicate: boolean;
  /** No worker has matched it yet, so no run is known. It is stored, and the next worker will match it. */
  pending: boolean;
}

const MAX_TYPE_CHARS = 200;
const WAIT_MS = 10_000;

export async function emit(
  temporal: ReconnectingClient,
  type: string,
  input: QanatEvent['input'],
  options: EmitOptions,
): Promise<Emitted> {
  const { key = randomUUID(), input_text, waitMs = WAIT_MS } = options;
  if (typeof type !== 'string' || type.trim() === '' || type.length > MAX_TYPE_CHARS)
    throw new QanatError('invalid', `An event's type is a text of 1 to ${MAX_TYPE_CHARS} characters.`);
  if (!isMap(input)) throw new QanatError('invalid', "An event's payload must be an object of names and values.");
  // An unset shell variable would make every event a repeat of the first.
  if (key === '') throw new QanatError('invalid', "An event's key must not be empty. Leave it out if there is none.");
  checkSize({ ...input, ...input_text }, LIMITS.valueBytes, 'The payload');

  const { taskQueue } = (await temporal.connected()).endpoint;
  const id = `event/${digest(taskQueue, type, String(key))}`;
  const duplicate = await temporal.call(async ({ client }) => {
    try {
      await client.workflow.start(EVENT_WORKFLOW_TYPE, {
        workflowId: id,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        taskQueue,
        args: [{ type, input, input_text } satisfies QanatEvent],
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        staticSummary: type,
      });
      return false;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return options.key !== undefined;
      throw error;
    }
  });

  const done = new AbortController();
  const { signal } = done;
  const fired = await Promise.race([
    temporal.wait(({ client }) => {
      signal.throwIfAborted();
      return client.withAbortSignal(signal, () => client.workflow.result<() => Promise<Fired>>(id));
    }),
    sleep(waitMs, undefined, { signal }),
  ]).finally(() => done.abort());
  return { event_id: id, run_ids: [], failures: [], ...fired, duplicate, pending: fired === undefined };
}
