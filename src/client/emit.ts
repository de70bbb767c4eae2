import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../common/errors.ts';
import { isMap } from '../common/json.ts';
import { LIMITS } from '../common/limits.ts';
import { checkSize } from '../common/size.ts';
import { POST_SIGNAL, type PostedEvent, WOKEN_QUERY } from '../protocol/coordination.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/request.ts';
import { EVENT_WORKFLOW_TYPE, type Fired, type QanatEvent } from '../protocol/triggers.ts';
import type { OpenConnection, ReconnectingClient } from './connection/reconnecting-client.ts';
import { signalMailbox } from './coordination.ts';
import { WorkflowExecutionAlreadyStartedError } from './sdk.ts';
import { digest } from './start.ts';

export interface EmitOptions extends Pick<QanatEvent, 'input_text'> {
  /** A `wait` with this key gets the event. For triggers, events of one type with the same key are one event. */
  key?: string;
  /** How long to wait for a worker to match the event. 10 seconds by default. */
  waitMs?: number;
}

export interface Emitted extends Omit<Fired, 'duplicate'> {
  event_id: string;
  /** The runs in which it has ended a `wait`. */
  woken: string[];
  /** Whether an event with this key had been emitted before. */
  duplicate: boolean;
  /** No worker has matched it yet, so no run is known. It is stored, and the next worker will match it. */
  pending: boolean;
}

const MAX_TYPE_CHARS = 200;
const WAIT_MS = 10_000;
const QUERY_TIMEOUT_MS = 2000;

export async function emit(
  temporal: ReconnectingClient,
  type: string,
  input: QanatEvent['input'],
  options: EmitOptions,
): Promise<Emitted> {
  const { key, input_text, waitMs = WAIT_MS } = options;
  if (typeof type !== 'string' || type.trim() === '' || type.length > MAX_TYPE_CHARS)
    throw new QanatError('invalid', `An event's type is a text of 1 to ${MAX_TYPE_CHARS} characters.`);
  if (!isMap(input)) throw new QanatError('invalid', "An event's payload must be an object of names and values.");
  // An unset shell variable would make every event a repeat of the first.
  if (key === '') throw new QanatError('invalid', "An event's key must not be empty. Leave it out if there is none.");
  checkSize({ ...input, ...input_text }, LIMITS.valueBytes, 'The payload');

  const text = key === undefined ? undefined : String(key);
  const sending = randomUUID();
  const event = { type, input, input_text };
  const sent = await temporal.call((connection) =>
    sendEvent(connection, event, { id: sending, key: text }, text ?? sending),
  );
  const { id } = sent;

  const done = new AbortController();
  const { signal } = done;
  const fired = await Promise.race([
    temporal.wait(({ client }) => {
      signal.throwIfAborted();
      return client.withAbortSignal(signal, () => client.workflow.result<() => Promise<Fired>>(id));
    }),
    sleep(waitMs, undefined, { signal }),
  ]).finally(() => done.abort());
  const woken = fired ? await wokenBy(temporal, sent.mailbox, sending) : [];
  const duplicate = sent.isRepeat && key !== undefined;
  return { event_id: id, run_ids: [], failures: [], ...fired, woken, duplicate, pending: fired === undefined };
}

/**
 * Gives an event to the steps that wait for it, and to the triggers.
 *
 * @param post the steps take one event for each `id`.
 * @param occurrence the triggers take one event for each of these.
 */
export async function sendEvent(
  connection: Pick<OpenConnection, 'client' | 'endpoint'>,
  event: QanatEvent,
  post: { id: string; key?: string },
  occurrence: string,
): Promise<{ id: string; mailbox: string; isRepeat: boolean }> {
  const { type, input, input_text } = event;
  const { taskQueue } = connection.endpoint;
  const posted: PostedEvent = { id: post.id, at: Date.now(), payload: { ...input, ...input_text } };
  const mailbox = await signalMailbox(connection, { event: type, key: post.key }, POST_SIGNAL, posted);
  const id = `event/${digest(taskQueue, type, occurrence)}`;
  try {
    await connection.client.workflow.start(EVENT_WORKFLOW_TYPE, {
      workflowId: id,
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      taskQueue,
      args: [event],
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      staticSummary: type,
    });
    return { id, mailbox, isRepeat: false };
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return { id, mailbox, isRepeat: true };
    throw error;
  }
}

/** The event is stored by now, so a worker that does not answer is no error. */
async function wokenBy(temporal: ReconnectingClient, mailbox: string, id: string): Promise<string[]> {
  const { client } = await temporal.connected();
  const asking = () => client.workflow.getHandle(mailbox).query<string[], [string]>(WOKEN_QUERY, id);
  return client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, asking).catch(() => []);
}
