/** Sends to the workflows that keep a task queue's locks and events, and starts them if they are not there. */
import { type EventName, LOCKS_WORKFLOW_TYPE, locksId, MAILBOX_WORKFLOW_TYPE } from '../protocol/coordination.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/request.ts';
import type { OpenConnection } from './connection/reconnecting-client.ts';
import { digest } from './start.ts';

type Connection = Pick<OpenConnection, 'client' | 'endpoint'>;

export function signalLocks(connection: Connection, signal: string, message: object): Promise<string> {
  return send(connection, LOCKS_WORKFLOW_TYPE, locksId(connection.endpoint.taskQueue), signal, message);
}

/** Gives the id of the mailbox. */
export function signalMailbox(
  connection: Connection,
  name: EventName,
  signal: string,
  message: object,
): Promise<string> {
  const id = `mailbox/${digest(connection.endpoint.taskQueue, name.event, name.key)}`;
  return send(connection, MAILBOX_WORKFLOW_TYPE, id, signal, message);
}

async function send(
  { client, endpoint }: Connection,
  type: string,
  workflowId: string,
  signal: string,
  message: object,
) {
  await client.workflow.signalWithStart(type, {
    workflowId,
    taskQueue: endpoint.taskQueue,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    signal,
    signalArgs: [message],
  });
  return workflowId;
}
