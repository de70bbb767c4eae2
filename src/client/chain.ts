/**
 * A run and its retries are one chain. Each retry names the run before it in its request. The way forward is a small
 * workflow whose id is made from that run's, so that a run can be retried only once, whoever asks.
 */
import type { Client } from '@temporalio/client';
import { QanatError } from '../common/errors.ts';
import { isMap, type JsonMap } from '../common/json.ts';
import { shellWord } from '../common/text.ts';
import type { Admission } from '../protocol/activities.ts';
import { RETRIED_WORKFLOW_TYPE, type RetriedMemo, retriedId } from '../protocol/messages.ts';
import type { RunRequest } from '../protocol/request.ts';
import type { ClosedRun } from '../protocol/result.ts';
import { isUnsigned } from '../protocol/unsigned.ts';
import { awaitAdmission } from './inspect/admission.ts';
import { waitForResult } from './inspect/result.ts';
import { describeRun, findRun, unlessGone } from './inspect/runs.ts';
import { decodePayload } from './payloads/read.ts';
import { WorkflowExecutionAlreadyStartedError } from './sdk.ts';

/** A closed run of a chain. */
export interface ChainRun {
  id: string;
  /** Temporal's own id of the run. */
  journal: string;
  taskQueue: string;
  generation: number;
  /** In Unix milliseconds. */
  startedAt: number;
  /** Absent if it was refused. */
  admission?: Admission;
  /** Its `--from`. */
  from?: string;
  result: ClosedRun;
}

/** The run, the one that it retried, and so on. `expired` is the first that the server no longer has. */
export async function readChain(client: Client, last: string): Promise<{ runs: ChainRun[]; expired?: string }> {
  const runs: Omit<ChainRun, 'generation'>[] = [];
  let id: string | undefined = last;
  while (id !== undefined && !runs.some((run) => run.id === id)) {
    const found = await findRun(client, id);
    if (found === undefined) break;
    if (!found.closeTime) throw stillOpen(id);
    const [admission, result, request]: [Admission | undefined, ClosedRun, RunRequest] = await Promise.all([
      awaitAdmission(client, id),
      waitForResult(client, id),
      requestOf(client, id),
    ]);
    runs.push({
      id,
      journal: found.runId,
      taskQueue: found.taskQueue,
      startedAt: found.startTime.getTime(),
      admission,
      from: request.reuse?.from,
      result,
    });
    id = request.reuse?.run;
  }
  const numbered = runs.map((run, age) => ({
    ...run,
    generation: run.admission?.run.chain?.generation ?? runs.length - 1 - age,
  }));
  return { runs: numbered, expired: runs.some((run) => run.id === id) ? undefined : id };
}

/** The id of the latest run in the chain of any run. */
export async function latestOf(client: Client, id: string): Promise<string> {
  for (let [latest, { runId }] = [id, await describeRun(client, id)]; ; ) {
    const next = await retryOf(client, runId);
    if (next === undefined) return latest;
    [latest, runId] = [next.id, next.journal];
  }
}

/** Makes `retry` the one retry of `run`, and gives the workspace that it had when it first asked. */
export async function claimRetry(
  client: Client,
  run: ChainRun,
  { id, journal, workspace }: RetriedMemo,
): Promise<string> {
  try {
    await client.workflow.start(RETRIED_WORKFLOW_TYPE, {
      workflowId: retriedId(run.journal),
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      taskQueue: run.taskQueue,
      memo: { id, journal, workspace } satisfies RetriedMemo,
      staticSummary: `${run.id} was retried as ${id}`,
    });
    return workspace;
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
  const first = await retryOf(client, run.journal);
  if (first?.journal === journal) return first.workspace;
  const advice = `To continue from there: qanat retry ${shellWord(first?.id ?? run.id)}`;
  throw new QanatError('invalid', `Run ${run.id} has already been retried, as ${first?.id}. ${advice}`);
}

async function retryOf(client: Client, journal: string): Promise<RetriedMemo | undefined> {
  const memo = (await unlessGone(client.workflow.getHandle(retriedId(journal)).describe()))?.memo;
  return typeof memo?.id === 'string' ? (memo as unknown as RetriedMemo) : undefined;
}

export function stillOpen(id: string): QanatError {
  const advice = `Wait for it with \`qanat attach ${shellWord(id)}\`, or cancel it first.`;
  return new QanatError('invalid', `Run ${id} is still open. ${advice}`);
}

export async function requestOf(client: Client, id: string): Promise<RunRequest> {
  const request = await readRequest(client, id);
  if (request) return request;
  throw new QanatError('denied', `Run ${id} was not started by this project's owner. Start a new run.`);
}

/** If the project's owner did not sign the request, this gives only the fields that any client may send. */
export async function readRequest(client: Client, id: string): Promise<RunRequest | undefined> {
  const firstEvent = { namespace: client.options.namespace, execution: { workflowId: id }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(firstEvent);
  const payload = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
  const request = await decodePayload<JsonMap>(client, payload);
  if (!isUnsigned(request)) return isMap(request) ? request : undefined;
  const { pipeline, input } = isMap(request.$foreign) ? request.$foreign : ({} as JsonMap);
  return typeof pipeline === 'string' ? { pipeline, input: isMap(input) ? input : {} } : undefined;
}
