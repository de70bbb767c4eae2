/** What the server itself knows of runs. None of it needs a worker. */

import type { Client, WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import { parseDuration, parseTime } from '../../common/duration.ts';
import { QanatError } from '../../common/errors.ts';
import { CHILD_TYPES, type Question, type RunMemo, type Wait } from '../../protocol/messages.ts';
import { WORKFLOW_TYPE } from '../../protocol/request.ts';
import { GRPC, grpcCodeOf } from '../connection/errors.ts';
import type { OpenConnection } from '../connection/reconnecting-client.ts';
import { WorkflowNotFoundError } from '../sdk.ts';
import { addHolders } from './waits.ts';

export const RUN_STATES = ['running', 'waiting', 'ok', 'error', 'cancelled'] as const;
export type RunState = (typeof RUN_STATES)[number];

/** One row of `qanat runs`. Times are ISO 8601. */
export interface RunSummary {
  run_id: string;
  status: RunState;
  pipeline?: string;
  started_at: string;
  ended_at?: string;
  /** While it is `waiting`: the first few, clipped. */
  questions?: Question[];
  /** While it is open: the first few locks, events and times that it waits for. */
  waits?: Wait[];
  /** How many items it dropped, if it has ended and dropped any. */
  dropped?: number;
  /** It ended after a sample. */
  sampled?: true;
}

export interface RunFilter {
  /** 20 unless given. */
  limit?: number;
  /** `running` includes the runs that are `waiting`. */
  status?: RunState;
  /** The name of their pipeline. */
  pipeline?: string;
  /** They started at or after this time: one with its zone, or a duration such as `2h` before now. */
  since?: string | Date;
}

const TEMPORAL_STATUSES: Record<RunState, string[]> = {
  running: ['Running'],
  waiting: ['Running'],
  ok: ['Completed'],
  error: ['Failed', 'Terminated', 'TimedOut'],
  cancelled: ['Canceled'],
};

const MAX_CHILDREN_LISTED = 1000;
const MAX_WAITS = 5;

export const ALL_STATUSES = [...new Set(Object.values(TEMPORAL_STATUSES).flat()), 'ContinuedAsNew'];

/** Open runs first, then the most recently closed. */
export async function listRuns(connection: OpenConnection, filter: RunFilter): Promise<RunSummary[]> {
  const { limit = 20, status, pipeline, since } = filter;
  const statuses = status ? TEMPORAL_STATUSES[status] : ALL_STATUSES;
  const started = since === undefined ? undefined : `StartTime >= '${timeSince(since).toISOString()}'`;
  // The server cannot search memos.
  const wanted = status === 'waiting' || pipeline !== undefined ? undefined : limit;
  const runs: RunSummary[] = [];
  for await (const info of listWorkflows(connection, WORKFLOW_TYPE, statuses, wanted, started)) {
    const run = summarise(info);
    if ((status !== 'waiting' || run.status === 'waiting') && (pipeline ?? run.pipeline) === run.pipeline)
      runs.push(run);
    if (runs.length >= limit) break;
  }
  await addWaits(connection, runs);
  return runs;
}

export function timeSince(since: string | Date): Date {
  const time = new Date(
    since instanceof Date
      ? since
      : (parseTime(since) ?? parseTime(`${since}T00:00Z`) ?? Date.now() - (parseDuration(since) ?? Number.NaN)),
  );
  if (!Number.isNaN(time.getTime())) return time.getTime() < 0 ? new Date(0) : time;
  const wanted = 'a duration such as 2h or 7d, a day such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z';
  throw new QanatError('invalid', `"${since}" is not ${wanted}.`);
}

/** Adds what the child workflows of the open runs wait for, and who holds the locks. */
async function addWaits(connection: OpenConnection, runs: RunSummary[]): Promise<void> {
  const open = new Map(runs.filter((run) => !run.ended_at).map((run) => [run.run_id, run]));
  let left = MAX_CHILDREN_LISTED;
  for await (const { workflowId, memo } of open.size > 0 ? listWorkflows(connection, CHILD_TYPES, ['Running']) : []) {
    let id = workflowId;
    while (!open.has(id) && /\/\d+$/.test(id)) id = id.slice(0, id.lastIndexOf('/'));
    const [run, waits] = [open.get(id), waitsIn(memo)];
    if (run && waits) run.waits = [...(run.waits ?? []), ...waits].slice(0, MAX_WAITS);
    if (--left === 0) break;
  }
  const waits = runs.flatMap((run) => run.waits ?? []);
  await addHolders(connection.client, connection.endpoint.taskQueue, waits);
}

function waitsIn(memo: RunMemo | undefined): Wait[] | undefined {
  return Array.isArray(memo?.waits) && memo.waits.length > 0 ? memo.waits : undefined;
}

/** The workflows of some types on this connection's task queue. `wanted` only sizes the pages. */
export function listWorkflows(
  { client, endpoint }: Omit<OpenConnection, 'close'>,
  type: string | readonly string[],
  statuses: string[],
  wanted = Infinity,
  condition?: string,
) {
  const query = [
    `WorkflowType IN (${[type].flat().map(literal).join(', ')})`,
    `TaskQueue = ${literal(endpoint.taskQueue)}`,
    `ExecutionStatus IN (${statuses.map(literal).join(', ')})`,
    ...(condition === undefined ? [] : [condition]),
  ].join(' AND ');
  return client.workflow.list({ query, pageSize: Math.min(wanted, 1000) });
}

const literal = (text: string) => `'${text.replace(/['\\]/g, '\\$&')}'`;

/** Undefined when the workflow that the request is for has closed, or never was. */
export async function unlessGone<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError || grpcCodeOf(error) === GRPC.notFound) return undefined;
    throw error;
  }
}

/** Undefined when the server has no workflow of this id. */
export async function findRun(client: Client, id: string): Promise<WorkflowExecutionDescription | undefined> {
  const found = await unlessGone(client.workflow.getHandle(id).describe());
  if (found && found.type !== WORKFLOW_TYPE)
    throw new QanatError('invalid', `The id "${id}" belongs to a workflow of type ${found.type}, not to a run.`);
  return found;
}

export async function describeRun(client: Client, id: string): Promise<WorkflowExecutionDescription> {
  const found = await findRun(client, id);
  if (found) return found;
  throw new QanatError(
    'invalid',
    `There is no run "${id}": the id is wrong, or its history has expired (\`history_days\`). \`qanat runs\` lists them.`,
  );
}

export function summarise(info: Omit<WorkflowExecutionInfo, 'raw'>): RunSummary {
  const { pipeline, questions, dropped, sampled } = (info.memo ?? {}) as RunMemo;
  const waits = !info.closeTime && waitsIn(info.memo);
  const waiting = !info.closeTime && Array.isArray(questions) && questions.length > 0;
  return {
    run_id: info.workflowId,
    status: waiting ? 'waiting' : stateOf(info),
    ...(typeof pipeline === 'string' && { pipeline }),
    started_at: info.startTime.toISOString(),
    ...(info.closeTime && { ended_at: info.closeTime.toISOString() }),
    ...(waiting && { questions }),
    ...(waits && { waits }),
    ...(typeof dropped === 'number' && { dropped }),
    ...(sampled === true && { sampled }),
  };
}

function stateOf({ status, closeTime }: Omit<WorkflowExecutionInfo, 'raw'>): RunState {
  if (!closeTime) return 'running';
  if (status.name === 'COMPLETED') return 'ok';
  return status.name === 'CANCELLED' ? 'cancelled' : 'error';
}

/** Temporal goes on listing a worker for minutes after its death, so only a `false` is certain. */
export async function hasPoller({
  client,
  endpoint: { namespace, taskQueue: name },
}: OpenConnection): Promise<boolean> {
  return (await client.workflowService.describeTaskQueue({ namespace, taskQueue: { name } })).pollers.length > 0;
}
