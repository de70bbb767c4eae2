import type { Client } from '@temporalio/client';
import { QanatError } from '../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../common/json.ts';
import { namesAnyStep } from '../dsl/analysis/step-names.ts';
import type { Plan } from '../dsl/plan.ts';
import type { RunRequest, Stub } from '../protocol/request.ts';
import { isUnsigned } from '../protocol/unsigned.ts';
import { awaitAdmission } from './inspect/admission.ts';
import { definitionAt, definitionFinder, isNameInPlan } from './inspect/definitions.ts';
import { matchSteps, noSuchStep, onePathFor, suggestionsFor } from './inspect/find-steps.ts';
import { describeRun } from './inspect/runs.ts';
import { isFullPath } from './inspect/step-paths.ts';
import type { RunStep } from './inspect/step-reducer.ts';
import { readSteps } from './inspect/steps.ts';
import { decodePayload } from './payloads/read.ts';
import { wasRefused } from './start.ts';

export interface RetryChanges {
  /** This step, and all that follows it, runs again. */
  from?: string;
  /** Results to use in place of running these steps. This is how to get past an `in_doubt` step. */
  set?: Record<string, Json>;
}

type Retry = RunRequest & Required<Pick<RunRequest, 'reuse'>>;

/** The request for a retry of a closed run, without changes. Its definition is still the old one. */
export async function retryRequest(client: Client, id: string): Promise<Retry> {
  if (!(await describeRun(client, id)).closeTime)
    throw new QanatError('invalid', `Run ${id} is still open. Wait for it with \`qanat attach\`, or cancel it first.`);

  // Where the result goes, and whether the run waits its turn, are chosen again for each launch.
  const { on_settle: _, ticket: _ticket, ...old } = await requestOf(client, id);
  // A retry that was refused holds no effects. Taking it for the source would do everything a second time.
  return { ...old, reuse: old.reuse && (await wasRefused(client, id)) ? old.reuse : { run: id } };
}

/** @param plan what the retry will run, if this client can know it. */
export async function withChanges(client: Client, retry: Retry, changes: RetryChanges, plan?: Plan): Promise<Retry> {
  const { run } = retry.reuse;
  const from = changes.from === undefined ? undefined : await nameForRetry(client, run, changes.from, plan);
  const given: Stub[] = [];
  for (const [name, result] of Object.entries(changes.set ?? {}))
    given.push({ step: await nameForRetry(client, run, name, plan), result });
  const kept = (retry.stubs ?? []).filter((stub) => !('step' in stub && stub.step === from));
  return { ...retry, reuse: { run, from: from ?? retry.reuse.from }, stubs: [...given, ...kept] };
}

/** A workflow understands the names in a definition. Any other name that a view shows becomes a path of the old run. */
async function nameForRetry(client: Client, id: string, name: string, newPlan?: Plan): Promise<string> {
  const oldPlan = (await awaitAdmission(client, id))?.plan;
  if (oldPlan === undefined || [newPlan, oldPlan].some((plan) => plan && isNameInPlan(name, plan))) return name;
  const steps = await readSteps(client, id);
  const found = matchSteps(name, steps);
  if (found.length === 0) {
    // Admission refuses a name that the pipeline lacks. But it cannot check a filled-in label, or suggest one.
    const isMisspelt = newPlan !== undefined && !isFullPath(name) && suggestionsFor(name, steps) !== '';
    if (isMisspelt || namesAnyStep(name, newPlan ?? oldPlan)) throw noSuchStep(id, name, steps);
    return name;
  }
  // A label still finds its step if the definition has changed, and a path may not. A workflow does not match items.
  const find = definitionFinder(oldPlan);
  const hasLabel = ({ step, label, file }: RunStep) =>
    label === name && definitionAt(find, step, file)?.step.label !== undefined;
  return found.every((step) => step.named && hasLabel(step)) ? name : onePathFor(name, found);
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
