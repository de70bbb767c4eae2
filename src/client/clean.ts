/** Removes old runs from the server and from the state folder, and old entries from the cache. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { parseDuration } from '../common/duration.ts';
import { QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import { guardId } from '../protocol/coordination.ts';
import { ACKNOWLEDGE_SIGNAL, inboxId, retriedId } from '../protocol/messages.ts';
import { WORKFLOW_TYPE } from '../protocol/request.ts';
import { readRequest } from './chain.ts';
import { GRPC, grpcCodeOf } from './connection/errors.ts';
import type { ReconnectingClient } from './connection/reconnecting-client.ts';
import { type Execution, readTree } from './inspect/history.ts';
import { ALL_STATUSES, listWorkflows, unlessGone } from './inspect/runs.ts';
import { cleanCache } from './storage/cache.ts';

export interface CleanOptions {
  /** How long ago a run must have closed: a duration such as `12h`, or a number of seconds. `30d` unless given. */
  olderThan?: string | number;
}

export interface Cleaned {
  /** The ids of the runs that were removed. */
  removed: string[];
  /** Runs that are old enough and stay: the result has not been taken yet, or a run that stays is their retry. */
  kept: { run_id: string; reason: 'inbox' | 'retried' }[];
  /** Those of `removed` that the server still shows. It has accepted their removal, and finishes it by itself. */
  pending: string[];
  /** How many entries of the cache were removed. */
  cache_entries: number;
}

type Listed = Required<Execution> & { closeTime?: Date };

export const DEFAULT_AGE = '30d';
/** The folders of `.qanat/` in which a worker keeps a folder for each run, named by Temporal's run id. */
const RUN_FOLDERS = ['worktrees', 'scratch', 'journal', 'unrecorded'];
const REMOVAL_WAIT_MS = 3_000;

export function ageInMs(olderThan: string | number): number {
  const ms = parseDuration(olderThan);
  if (ms !== undefined) return ms;
  throw new QanatError('invalid', `"${olderThan}" is not a duration. Write one such as 30d, 12h or 0s.`);
}

/** @param undelivered the runs whose result a client is still waiting for, or has lost. */
export async function clean(
  link: ReconnectingClient,
  project: Project,
  undelivered: Set<string>,
  { olderThan = DEFAULT_AGE }: CleanOptions,
): Promise<Cleaned> {
  const before = Date.now() - ageInMs(olderThan);
  const cache_entries = await cleanCache(project, (await link.connected()).endpoint, before);
  const runs = await list(link, WORKFLOW_TYPE);
  // An id has several executions if its first launch was refused.
  const recent = runs.filter(({ closeTime }) => !closeTime || closeTime.getTime() > before);
  const staying = new Set(recent.map(({ workflowId }) => workflowId));
  const old = byId(runs.filter(({ workflowId }) => !staying.has(workflowId)));
  const cleaned: Cleaned = { removed: [], kept: [], pending: [], cache_entries };
  if (old.size === 0) return cleaned;
  const keep = (id: string, reason: Cleaned['kept'][number]['reason']) => {
    if (old.delete(id)) cleaned.kept.push({ run_id: id, reason });
    staying.add(id);
  };

  for (const id of old.keys())
    if (undelivered.has(id) || (await link.call(({ client }) => isInInbox(client, id)))) keep(id, 'inbox');
  // The loop also visits the ids that it adds, and so follows each retry back to its first run.
  for (const id of staying) {
    const source = (await link.call(({ client }) => ignoreMissing(readRequest(client, id))))?.reuse?.run;
    if (source !== undefined) keep(source, 'retried');
  }

  const ledgers = byId(await list(link, 'ledger'));
  for (const [id, executions] of old) {
    for (const execution of executions) {
      for (const folder of RUN_FOLDERS)
        await rm(join(project.stateDir, folder, execution.runId), { recursive: true, force: true });
    }
    const others = [
      ...(ledgers.get(`${id}/ledger`) ?? []),
      { workflowId: inboxId(id) },
      ...executions.map(({ runId }) => ({ workflowId: retriedId(runId) })),
    ];
    await link.wait(({ client }) => deleteRun(client, executions, others));
    cleaned.removed.push(id);
  }
  return { ...cleaned, pending: await stillThere(link, [...old.values()].flat()) };
}

function list(link: ReconnectingClient, type: string): Promise<Listed[]> {
  return link.wait(async (connection) => {
    const found: Listed[] = [];
    for await (const { workflowId, runId, closeTime } of listWorkflows(connection, type, ALL_STATUSES))
      found.push({ workflowId, runId, closeTime });
    return found;
  });
}

function byId(executions: Listed[]): Map<string, Listed[]> {
  const groups = new Map<string, Listed[]>();
  for (const each of executions) if (!groups.get(each.workflowId)?.push(each)) groups.set(each.workflowId, [each]);
  return groups;
}

/** Temporal's lists lag, and an item closes only when a worker is there. Its history is exact at once. */
async function isInInbox(client: Client, id: string): Promise<boolean> {
  const item = client.workflow.getHandle(inboxId(id));
  if ((await unlessGone(item.describe()))?.status.name !== 'RUNNING') return false;
  const { events } = await item.fetchHistory();
  return !events?.some((event) => event.workflowExecutionSignaledEventAttributes?.signalName === ACKNOWLEDGE_SIGNAL);
}

/** Each workflow goes before its parent, so that a clean that is interrupted leaves nothing that the next cannot find. */
async function deleteRun(client: Client, executions: Execution[], others: Execution[]): Promise<void> {
  const all = [...executions];
  const addChildren = async (execution: Execution) => {
    for await (const entry of readTree(client, execution, { read: [] }))
      if (entry.type === 'child') all.push(entry.child);
  };
  for (const execution of executions) await ignoreMissing(addChildren(execution));
  const { namespace } = client.options;
  const guards = all.map(({ workflowId }) => ({ workflowId: guardId(workflowId) }));
  for (const workflowExecution of [...others, ...guards, ...all.reverse()])
    await ignoreMissing(client.workflowService.deleteWorkflowExecution({ namespace, workflowExecution }));
}

/** The server deletes in the background. This waits a moment for it, and gives the ids that it still knows. */
async function stillThere(link: ReconnectingClient, executions: Listed[]): Promise<string[]> {
  const deleted = new Set(executions.map(({ runId }) => runId));
  for (const deadline = Date.now() + REMOVAL_WAIT_MS; ; await sleep(100)) {
    const left = (await list(link, WORKFLOW_TYPE)).filter(({ runId }) => deleted.has(runId));
    if (left.length === 0 || Date.now() > deadline) return [...byId(left).keys()];
  }
}

function ignoreMissing<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error) => {
    if (grpcCodeOf(error) === GRPC.notFound) return undefined;
    throw error;
  });
}
