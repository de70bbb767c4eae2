/** What the server itself knows of runs. None of it needs a worker. */

import type { Client, WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import { QanatError } from '../../common/errors.ts';
import type { Question, RunMemo } from '../../protocol/messages.ts';
import { WORKFLOW_TYPE } from '../../protocol/request.ts';
import { GRPC, grpcCodeOf } from '../connection/errors.ts';
import type { OpenConnection } from '../connection/reconnecting-client.ts';
import { WorkflowNotFoundError } from '../sdk.ts';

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
}

const TEMPORAL_STATUSES: Record<RunState, string[]> = {
  running: ['Running'],
  waiting: ['Running'],
  ok: ['Completed'],
  error: ['Failed', 'Terminated', 'TimedOut'],
  cancelled: ['Canceled'],
};

export const ALL_STATUSES = [...new Set(Object.values(TEMPORAL_STATUSES).flat()), 'ContinuedAsNew'];

/** Open runs first, then the most recently closed. */
export async function listRuns(connection: OpenConnection, { limit = 20, status }: RunFilter): Promise<RunSummary[]> {
  const statuses = status ? TEMPORAL_STATUSES[status] : ALL_STATUSES;
  const runs: RunSummary[] = [];
  for await (const info of listWorkflows(
    connection,
    WORKFLOW_TYPE,
    statuses,
    status === 'waiting' ? undefined : limit,
  )) {
    const run = summarise(info);
    if (status !== 'waiting' || run.status === 'waiting') runs.push(run);
    if (runs.length >= limit) break;
  }
  return runs;
}

/** The workflows of one type on this connection's task queue. `wanted` only sizes the pages. */
export function listWorkflows(
  { client, endpoint }: Omit<OpenConnection, 'close'>,
  type: string,
  statuses: string[],
  wanted = Infinity,
) {
  const query = [
    `WorkflowType = ${literal(type)}`,
    `TaskQueue = ${literal(endpoint.taskQueue)}`,
    `ExecutionStatus IN (${statuses.map(literal).join(', ')})`,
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
  const waiting = !info.closeTime && Array.isArray(questions) && questions.length > 0;
  return {
    run_id: info.workflowId,
    status: waiting ? 'waiting' : stateOf(info),
    ...(typeof pipeline === 'string' && { pipeline }),
    started_at: info.startTime.toISOString(),
    ...(info.closeTime && { ended_at: info.closeTime.toISOString() }),
    ...(waiting && { questions }),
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
