import type { Client } from '@temporalio/client';
import { QanatError } from '../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../common/json.ts';
import type { RunRequest, Stub } from '../protocol/request.ts';
import { isUnsigned } from '../protocol/unsigned.ts';
import { describeRun } from './inspect/runs.ts';
import { decodePayload } from './payloads/read.ts';
import { wasRefused } from './start.ts';

export interface RetryChanges {
  /** This step, and all that follows it, runs anew. */
  from?: string;
  /** Results that stand in for steps, by path. This is how an `in_doubt` step is settled. */
  set?: Record<string, Json>;
}

/** The order of a run that goes on from a closed one. Its definition is still the old one. */
export async function retryRequest(client: Client, id: string, { from, set = {} }: RetryChanges): Promise<RunRequest> {
  if (!(await describeRun(client, id)).closeTime)
    throw new QanatError('invalid', `Run ${id} is still open. Wait for it with \`qanat attach\`, or cancel it first.`);

  // Where the result goes, and whether the run waits its turn, are matters of each launch.
  const { on_settle: _, ticket: _ticket, ...old } = await requestOf(client, id);
  // A retry that was refused holds no effects. Taking it for the source would do everything a second time.
  const source = old.reuse && (await wasRefused(client, id)) ? old.reuse : { run: id };
  const given = Object.entries(set).map(([step, result]): Stub => ({ step, result }));
  const kept = (old.stubs ?? []).filter((stub) => !('step' in stub && stub.step === from));
  return { ...old, reuse: { run: source.run, from: from ?? source.from }, stubs: [...given, ...kept] };
}

export async function requestOf(client: Client, id: string): Promise<RunRequest> {
  const order = await readRequest(client, id);
  if (order) return order;
  throw new QanatError('denied', `Run ${id} was not started with an order of this project's owner. Start it anew.`);
}

/** Of an order that the project's owner did not write, only what any client may ask for counts. */
export async function readRequest(client: Client, id: string): Promise<RunRequest | undefined> {
  const request = { namespace: client.options.namespace, execution: { workflowId: id }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
  const payload = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
  const order = await decodePayload<JsonMap>(client, payload);
  if (!isUnsigned(order)) return isMap(order) ? order : undefined;
  const { pipeline, input } = isMap(order.$foreign) ? order.$foreign : ({} as JsonMap);
  return typeof pipeline === 'string' ? { pipeline, input: isMap(input) ? input : {} } : undefined;
}
