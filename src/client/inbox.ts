import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import { openState } from '../project/state.ts';
import { ACKNOWLEDGE_SIGNAL, INBOX_WORKFLOW_TYPE, inboxId } from '../protocol/messages.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/request.ts';
import type { ClosedRun } from '../protocol/result.ts';
import { replaceFile } from '../system/files.ts';
import { sha256 } from '../system/hash.ts';
import { isRunning, markOf } from '../system/processes.ts';
import type { Endpoint } from './connection/endpoint.ts';
import type { OpenConnection, ReconnectingClient } from './connection/reconnecting-client.ts';
import { waitForResult } from './inspect/result.ts';
import { findRun, listWorkflows } from './inspect/runs.ts';
import { readPayload } from './payloads/read.ts';
import { WorkflowNotFoundError } from './sdk.ts';

/** A client takes its result at once. One that has not after this long, perhaps a suspended one, counts as gone. */
const HANDOVER_MS = 60_000;
const READ_AT_ONCE = 16;

/** The results that wait to be acknowledged, oldest first. */
export async function readInbox(temporal: ReconnectingClient, notes: AttachedNotes): Promise<ClosedRun[]> {
  const recovered = await recoverAll(temporal, notes);
  const listed = await temporal.call(async (connection) => {
    const ids: string[] = [];
    for await (const item of listWorkflows(connection, INBOX_WORKFLOW_TYPE, ['Running'])) ids.push(item.workflowId);
    return ids.reverse();
  });

  const ids = [...new Set([...listed, ...recovered])];
  const items: (ClosedRun | undefined)[] = [];
  for (let at = 0; at < ids.length; at += READ_AT_ONCE) {
    const batch = ids.slice(at, at + READ_AT_ONCE);
    items.push(...(await temporal.call(({ client }) => Promise.all(batch.map((id) => readItem(client, id))))));
  }
  return items.filter((item) => item !== undefined);
}

export async function acknowledge(temporal: ReconnectingClient, notes: AttachedNotes, runId: string): Promise<void> {
  await recoverAll(temporal, notes);
  await temporal.call(async ({ client }) => {
    try {
      await client.workflow.getHandle(inboxId(runId)).signal(ACKNOWLEDGE_SIGNAL, {});
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      throw new QanatError('invalid', `The inbox holds no result of a run "${runId}". \`qanat inbox\` lists them.`);
    }
  });
}

/** Reads the item's history, which is always up to date. Temporal's lists lag, and an item closes only on a worker. */
async function readItem(client: Client, id: string): Promise<ClosedRun | undefined> {
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  const acknowledged = events?.some(
    (event) => event.workflowExecutionSignaledEventAttributes?.signalName === ACKNOWLEDGE_SIGNAL,
  );
  const argument = events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
  return acknowledged ? undefined : readPayload<ClosedRun>(client, argument);
}

/** Delivers the results that attached clients never took, and gives the ids of the new items. */
async function recoverAll(temporal: ReconnectingClient, notes: AttachedNotes): Promise<string[]> {
  const ids: string[] = [];
  for (const note of notes.list())
    if (await temporal.call((connection) => recover(connection, notes, note))) ids.push(inboxId(note.run));
  return ids;
}

async function recover(
  { client, endpoint }: OpenConnection,
  notes: AttachedNotes,
  { run, pid, started }: Note,
): Promise<boolean> {
  const gone = pid === undefined || !isRunning({ pid, started: started ?? markOf(pid).started });
  // The id may belong to another kind of workflow. Then the launch that wrote this note failed.
  const info = await findRun(client, run).catch((error) => {
    if (!(error instanceof QanatError)) throw error;
  });
  if (!info && gone) notes.remove(run);
  if (!info?.closeTime || !(gone || Date.now() - info.closeTime.getTime() > HANDOVER_MS)) return false;

  await client.workflow.start(INBOX_WORKFLOW_TYPE, {
    workflowId: inboxId(run),
    workflowIdConflictPolicy: 'USE_EXISTING',
    taskQueue: endpoint.taskQueue,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    args: [await waitForResult(client, run)],
  });
  notes.remove(run);
  return true;
}

/**
 * A client that waits for a result keeps a note in the state folder until it has received the result. If the client
 * dies, its note stays, and the result goes to the inbox. The usual case needs no request to Temporal.
 */

export interface Note {
  run: string;
  /** Absent once the client has stopped waiting. */
  pid?: number;
  /** When that process started. Notes of format 1 lack it, so any process with their pid counts. */
  started?: string;
}

/** The notes of one project about the runs of one task queue. */
export class AttachedNotes {
  private readonly folder: string;
  private readonly prefix: string;

  constructor(
    private readonly project: Project,
    { signingKey, address, namespace, taskQueue }: Endpoint,
  ) {
    this.folder = join(project.stateDir, 'attached');
    // The embedded server's port may change at any start.
    this.prefix = shortHash(JSON.stringify([signingKey ? 'embedded' : address, namespace, taskQueue]));
  }

  write({ run, pid }: Pick<Note, 'run' | 'pid'>): void {
    const note: Note = { run, ...(pid !== undefined && markOf(pid)) };
    openState(this.project);
    mkdirSync(this.folder, { recursive: true });
    replaceFile(this.path(run), JSON.stringify(note));
  }

  remove(run: string): void {
    rmSync(this.path(run), { force: true });
  }

  list(): Note[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
    return names
      .filter((name) => name.startsWith(this.prefix) && name.endsWith('.json'))
      .flatMap((name) => {
        try {
          return [JSON.parse(readFileSync(join(this.folder, name), 'utf8')) as Note];
        } catch {
          return []; // Its client has just removed it.
        }
      });
  }

  private path(run: string): string {
    return join(this.folder, `${this.prefix}-${shortHash(run)}.json`);
  }
}

const shortHash = (text: string) => sha256(text).slice(0, 24);
