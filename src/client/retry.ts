import type { Client } from '@temporalio/client';
import type { Json } from '../common/json.ts';
import { isFullPath } from '../common/step-paths.ts';
import { namesAnyStep, namesStep } from '../dsl/analysis/step-names.ts';
import type { Plan } from '../dsl/plan.ts';
import type { RunOptions, RunRequest, Stub } from '../protocol/request.ts';
import { latestOf, requestOf, stillOpen } from './chain.ts';
import { awaitAdmission } from './inspect/admission.ts';
import { definitionAt, definitionFinder, isNameInPlan } from './inspect/definitions.ts';
import { matchSteps, noSuchStep, onePathFor, suggestionsFor } from './inspect/find-steps.ts';
import { describeRun, findRun, summarise } from './inspect/runs.ts';
import type { RunStep } from './inspect/step-reducer.ts';
import { readSteps } from './inspect/steps.ts';
import { wasRefused } from './start.ts';

/** The options of the earlier run stay, unless they are given here. But after a sample that ended well, all items run. */
export interface RetryChanges extends RunOptions {
  /** This step, and all that follows it, runs again. */
  from?: string;
  /** Steps whose old results are taken although they are out of date, or `all`. */
  keep?: string[];
  /** Results to use in place of running these steps. This is how to get past an `in_doubt` step. */
  set?: Record<string, Json>;
}

export type Retry = RunRequest & Required<Pick<RunRequest, 'reuse'>>;

/** The request for a retry of the latest run in a chain, without changes. Its definition is still the old one. */
export async function retryRequest(client: Client, given: string): Promise<Retry> {
  const refused = (await wasRefused(client, given)) ? await requestOf(client, given) : undefined;
  const id = await latestOf(client, refused?.reuse?.run ?? given);
  const { ended_at, sampled } = summarise(await describeRun(client, id));
  if (ended_at === undefined) throw stillOpen(id);
  // A retry that was refused is no part of the chain. Its options still count, so that one more can be added to them.
  const isContinued = refused?.reuse?.run === id;
  const { on_settle: _, ticket, reuse, ...old } = isContinued ? refused : await requestOf(client, id);
  if (sampled && !isContinued) delete old.sample;
  if (old.stubs?.length && !isContinued) old.stubs = withoutUndone(old.stubs, await readSteps(client, id));
  return {
    ...old,
    ticket: ticket && { trigger: old.trigger?.name, ...ticket, at: Date.now() },
    reuse: (isContinued && reuse) || { run: id },
  };
}

/** A step that was undone counts as not run, also if its result was given. */
function withoutUndone(stubs: Stub[], steps: RunStep[]): Stub[] {
  const succeeded = new Set(steps.filter(({ state }) => state === 'ok').map(({ step }) => step));
  const undone = steps.filter(({ step }) => succeeded.has(`${step}.undo`));
  const isUndone = (name: string) =>
    undone.some(({ step, store, label }) => namesStep(name, { path: step, output: store, label }));
  return stubs.filter((stub) => !('step' in stub && isUndone(stub.step)));
}

/** Whether a run has this id. One that was refused has left its id free. */
export async function isTaken(client: Client, id: string): Promise<boolean> {
  return (await findRun(client, id)) !== undefined && !(await wasRefused(client, id));
}

/** @param plan what the retry will run, if this client can know it. */
export async function withChanges(client: Client, retry: Retry, changes: RetryChanges, plan?: Plan): Promise<Retry> {
  const { run } = retry.reuse;
  const from = changes.from === undefined ? undefined : await nameForRetry(client, run, changes.from, plan);
  const given: Stub[] = [];
  for (const [name, result] of Object.entries(changes.set ?? {}))
    given.push({ step: await nameForRetry(client, run, name, plan), result });
  const keep = [...(retry.reuse.keep ?? [])];
  for (const name of changes.keep ?? []) keep.push(name === 'all' ? name : await nameForRetry(client, run, name, plan));
  const kept = (retry.stubs ?? []).filter((stub) => !('step' in stub && stub.step === from));
  return {
    ...retry,
    model: changes.model ?? retry.model,
    max_cost_usd: changes.max_cost_usd ?? retry.max_cost_usd,
    sample: changes.sample ?? retry.sample,
    reuse: { run, from: from ?? retry.reuse.from, keep: keep.length > 0 ? keep : undefined },
    stubs: [...given, ...kept],
  };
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
