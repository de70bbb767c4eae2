/**
 * Admission: the worker, not the client, decides whether a run may start and under which caps. It also gives the run its
 * home workspace, which is that of the worker that took the run's first workflow task. A retry goes to the workspace of
 * the run before it, where its files are, as long as a worker is there. So does the run for a watched file.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage } from '../../client/connection/errors.ts';
import { messageOf, QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { checkSize } from '../../common/size.ts';
import { isInstant, secretsNamed, spawnRange, usesCache } from '../../dsl/analysis/plan-facts.ts';
import type { PlanTrust } from '../../dsl/analysis/trust.ts';
import { topSteps } from '../../dsl/analysis/walk.ts';
import type { Pipeline, Plan, Step } from '../../dsl/plan.ts';
import type { Config } from '../../project/config/schema.ts';
import { checkFollower, planRequest } from '../../project/pipelines/plan-request.ts';
import type { Project } from '../../project/project.ts';
import { type Admission, type AdmissionResult, type Deferral, workspaceOfIdentity } from '../../protocol/activities.ts';
import { HISTORY_FORMAT, type RunContext } from '../../protocol/effects.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { RUN_EVENTS } from '../../protocol/triggers.ts';
import type { Execution } from '../invocation.ts';
import { Journal, runFolder } from '../journal/journal.ts';
import { SWEEP_QUIET_MS } from '../journal/sweep.ts';
import { admitRetry, stepsSet, workspaceOfRetried } from '../reuse/admit-retry.ts';
import { ownScratch, scratchIdOf } from '../scratch.ts';
import { launchOf } from '../settings/launch.ts';
import { admitSettings } from '../settings/save.ts';
import { traceProtocol } from '../traces/activities.ts';
import type { Workspace } from '../workspace.ts';
import { checkModels, checkRequest, checkRunOptions, checkStepNames } from './check-request.ts';
import { catalogFor, catalogForTest, checkGrants } from './check-tools.ts';
import { checkTrust } from './check-trust.ts';
import { refuseRepeat, refuseUnsigned } from './shared-server.ts';

const ADMISSION_FILE = 'admission';
/** After this, a normal activity takes over, so that the workflow task can end. */
const HAND_OVER_MS = 300;

/** `first`: no workflow task of this run came before the one that asks, so none can have begun anything. */
export async function admitQuickly(
  workspace: Workspace,
  request: RunRequest,
  run: Execution,
  first: boolean,
): Promise<AdmissionResult | Deferral> {
  const home =
    (await requestedHome(workspace, request)) ?? (first ? workspace.id : await homeWorkspaceOf(workspace, run));
  if (home !== workspace.id) {
    return { deferTo: home, waitMs: first ? undefined : workspaceTimeoutMs((await workspace.settings()).config) };
  }
  return Promise.race([
    admitOnce(workspace, request, run, home),
    sleep(HAND_OVER_MS, { deferTo: home }, { ref: false }),
  ]);
}

/** Any worker can do this. If the run's home is another workspace, its effects still go to that one. */
export async function admitAnywhere(
  workspace: Workspace,
  request: RunRequest,
  run: Execution,
): Promise<AdmissionResult> {
  const wasSentHere = (await requestedHome(workspace, request)) !== undefined;
  return admitOnce(workspace, request, run, wasSentHere ? workspace.id : await homeWorkspaceOf(workspace, run));
}

/** The request has not been checked yet. */
async function requestedHome(workspace: Workspace, request: RunRequest | null): Promise<string | undefined> {
  const named = typeof request?.workspace === 'string' ? request.workspace : undefined;
  return (await workspaceOfRetried(workspace, request)) ?? named;
}

/** The first admission that is saved in the journal is kept, since effects may have begun under it. */
async function admitOnce(
  workspace: Workspace,
  request: RunRequest,
  run: Execution,
  home: string,
): Promise<AdmissionResult> {
  const journal = Journal.of(workspace.project.stateDir, run.journal);
  const saved = () => savedAdmission(workspace.project, run);
  try {
    const earlier = saved();
    if (earlier !== undefined) return earlier;
    refuseUnsigned(workspace, request);
    const { trust, ...admitted } = await admit(workspace, request, run.id, run.journal, home);
    let admission: Admission = admitted;
    refuseRepeat(workspace, request, run);
    if (admission.run.reuses === undefined && !hasEffects(admission.plan)) return admission;
    await openJournal(workspace, run);
    if (admission.run.reuses !== undefined) admission = await admitRetry(workspace, admission, request, trust);
    return journal.put(ADMISSION_FILE, JSON.stringify(admission)) ? admission : (saved() ?? admission);
  } catch (error) {
    // A server that is down is no reason to refuse a run.
    if (isOutage(error)) throw error;
    const refusal = error instanceof QanatError ? error.fault : { kind: 'setup' as const, message: messageOf(error) };
    // An event would let another user of a shared server start the runs of a trigger.
    if (workspace.isShared && refusal.kind === 'denied') return { refusal };
    return { refusal, heard: subscribedEvents((await workspace.settings()).config) };
  }
}

export function savedAdmission({ stateDir }: Project, run: Execution): Admission | undefined {
  const journal = Journal.of(stateDir, run.journal);
  return journal.has(ADMISSION_FILE) ? (journal.read(ADMISSION_FILE) as unknown as Admission | undefined) : undefined;
}

/**
 * A journal is swept only after its run has closed. So if the run is still open after the folder was made, this worker has
 * not woken late and made a second, empty journal.
 */
export async function openJournal(
  { project, server, client, isExternal }: Workspace,
  run: Execution & Pick<RunContext, 'chain'>,
): Promise<void> {
  const { id, journal } = run;
  try {
    await Journal.open(project.stateDir, journal, { id, server });
    ownScratch(project.stateDir, scratchIdOf(run), { id, journal, server });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOSPC' ? 'its disk is full' : message;
    throw new QanatError('setup', `The worker cannot keep a journal in ${project.stateDir}: ${cause}.`);
  }
  // No journal is swept so soon. Only the embedded server is certain to have this worker's clock.
  if (!isExternal && Date.now() - (run.startedAt ?? 0) < SWEEP_QUIET_MS) return;
  const request = { namespace: client.options.namespace, execution: { workflowId: id, runId: journal } };
  const { workflowExecutionInfo } = await client.workflowService.describeWorkflowExecution(request);
  if (workflowExecutionInfo?.closeTime) throw new QanatError('setup', `The run ${id} has already closed.`);
}

async function homeWorkspaceOf({ client, id: own }: Workspace, { id, journal }: Execution): Promise<string> {
  const { events } = await client.workflow.getHandle(id, journal).fetchHistory();
  const started = events?.find((event) => event.workflowTaskStartedEventAttributes)?.workflowTaskStartedEventAttributes;
  return workspaceOfIdentity(started?.identity ?? '') ?? own;
}

async function admit(
  workspace: Workspace,
  given: unknown,
  id: string,
  journal: string,
  home: string,
): Promise<Admission & { trust: PlanTrust }> {
  const { project, tools } = workspace;
  const request = checkRequest(given);
  if (Buffer.byteLength(id) > LIMITS.workflowIdBytes) {
    throw new QanatError('invalid', `The workflow id is longer than the limit of ${LIMITS.workflowIdBytes} bytes.`);
  }
  const launch = await launchOf(workspace, request);
  const { settings } = launch;
  const catalog = request.real === undefined ? catalogFor : catalogForTest;
  const planned = await planRequest(project, request, (draft) => catalog(draft, settings, tools));
  const launcher = request.identity ?? 'default';
  await checkGrants(planned.plan, launcher, settings, tools);
  const offline = request.real !== undefined;
  const trust = await checkTrust(planned, { root: project.root, launcher, settings, toolbox: tools, offline });
  const { plan } = trust;
  const { input } = planned;
  checkFollower(project, request);
  checkStepNames(request, plan);
  checkRunOptions(request, plan, settings);
  const savedSettings = await admitSettings(workspace, launch, request, { plan, journal, home });

  const caps = capsFor(request, settings.config);
  const spawns = entrySteps(plan).reduce((sum, step) => sum + spawnRange(step, plan.pipelines).max, 0);
  // A test calls a model only where it says so, and then that step reports what is missing.
  if (request.real === undefined) await checkModels(plan, { root: project.root, launcher, settings }, caps);
  const mayReachCap = spawns > (caps.spawns ?? Infinity) || (spawns > 0 && caps.costUsd !== undefined);
  const run: RunContext = {
    format: HISTORY_FORMAT,
    id,
    journal,
    launcher,
    secrets: secretsNamed(plan),
    maxValueBytes: (await workspace.sharesStorage()) ? LIMITS.valueBytes : LIMITS.inlineValueBytes,
    reuses: request.reuse && { run: request.reuse.run, except: stepsSet(request) },
    ledger: mayReachCap ? `${id}/ledger` : undefined,
    caps,
    model: request.model,
  };
  if (workspace.isExternal) run.isExternal = true;
  if (request.no_cache) run.noCache = true;
  if (own(plan.pipelines, plan.entry)?.untrusted && usesCache(plan)) run.foreignCache = true;
  checkSize(input, run.maxValueBytes, "The run's input");

  return {
    startedAt: new Date().toISOString(),
    run,
    plan,
    input,
    trust,
    workspace: home,
    workspaceTimeoutMs: workspaceTimeoutMs(settings.config),
    dir: runFolder(project.stateDir, journal),
    heard: subscribedEvents(settings.config),
    traced: (request.real === undefined && traceProtocol(settings.env) !== undefined) || undefined,
    settings: savedSettings,
  };
}

const workspaceTimeoutMs = ({ fleet }: Config) => fleet.workspace_timeout * 1000;

function hasEffects(plan: Plan): boolean {
  return !entrySteps(plan).every((step) => isInstant(step, plan.pipelines));
}

function entrySteps({ pipelines, entry }: Plan): Step[] {
  return topSteps(own(pipelines, entry) as Pipeline);
}

/** Undefined when no trigger listens to the end of a run, which then costs the run nothing. */
function subscribedEvents({ triggers }: Config): string[] | undefined {
  const types = Object.values(RUN_EVENTS).filter((type) =>
    triggers.some(({ enabled, event }) => enabled && event === type),
  );
  return types.length > 0 ? types : undefined;
}

/** Only a pipeline that was launched by its registered name gets the caps set for that name. */
function capsFor({ pipeline, max_cost_usd }: RunRequest, { safety }: Config): RunContext['caps'] {
  const special = pipeline === undefined ? undefined : own(safety.pipelines, pipeline);
  const costUsd = special?.max_cost_usd ?? safety.max_cost_usd;
  return {
    spawns: (special?.max_pipeline_spawns ?? safety.spawn.max_pipeline_spawns) || undefined,
    fanOutDepth: (special?.max_pipeline_fan_out_depth ?? safety.spawn.max_pipeline_fan_out_depth) || undefined,
    costUsd,
    ...(max_cost_usd !== undefined &&
      max_cost_usd < (costUsd ?? Infinity) && { costUsd: max_cost_usd, isOwnCost: true }),
  };
}
