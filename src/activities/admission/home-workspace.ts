/** Ties a run to a workspace: that of the worker which took its first workflow task. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage } from '../../client/connection/errors.ts';
import { messageOf, QanatError } from '../../common/errors.ts';
import { type Admission, type AdmissionResult, type Deferral, workspaceOfIdentity } from '../../protocol/activities.ts';
import type { RunRequest } from '../../protocol/request.ts';
import type { Execution } from '../invocation.ts';
import { Journal } from '../journal/journal.ts';
import { checkRetry } from '../reuse/take.ts';
import type { Workspace } from '../workspace.ts';
import { admit, hasEffects, subscribedEvents } from './admit.ts';

const ADMISSION_FILE = 'admission';
/** After this, a normal activity takes over, so that the workflow task can end. */
const PATIENCE_MS = 300;

/** `first`: no workflow task of this run came before the one that asks, so none can have begun anything. */
export async function admitQuickly(
  workspace: Workspace,
  order: RunRequest,
  run: Execution,
  first: boolean,
): Promise<AdmissionResult | Deferral> {
  const home = first ? workspace.id : await homeOf(workspace, run);
  if (home !== workspace.id) return { deferTo: home };
  return Promise.race([verdictOn(workspace, order, run, home), sleep(PATIENCE_MS, { deferTo: home }, { ref: false })]);
}

/** Any worker may. If the run's workspace is another, its effects wait for that one like those of any run. */
export async function admitAnywhere(workspace: Workspace, order: RunRequest, run: Execution): Promise<AdmissionResult> {
  return verdictOn(workspace, order, run, await homeOf(workspace, run));
}

/** The first admission to reach the journal stands, since effects may have begun under it. */
async function verdictOn(
  workspace: Workspace,
  order: RunRequest,
  run: Execution,
  home: string,
): Promise<AdmissionResult> {
  const journal = Journal.of(workspace.project.stateDir, run.journal);
  const standing = () => journal.read(ADMISSION_FILE) as unknown as Admission | undefined;
  try {
    const earlier = journal.has(ADMISSION_FILE) ? standing() : undefined;
    if (earlier !== undefined) return earlier;
    const admission = { ...(await admit(workspace, order, run.id, run.journal)), workspace: home };
    if (admission.run.reuses === undefined && !hasEffects(admission.plan)) return admission;
    await openJournal(workspace, run);
    if (admission.run.reuses !== undefined) await checkRetry(workspace, admission.run, order);
    return journal.put(ADMISSION_FILE, JSON.stringify(admission)) ? admission : (standing() ?? admission);
  } catch (error) {
    // The server being away is no reason to refuse a run.
    if (isOutage(error)) throw error;
    const refusal = error instanceof QanatError ? error.fault : { kind: 'setup' as const, message: messageOf(error) };
    return { refusal, heard: subscribedEvents((await workspace.settings()).config) };
  }
}

/**
 * A journal is swept only after its run has closed. So if the run is still open once the folder is there, this is no
 * worker that has woken late and made a second, empty one.
 */
export async function openJournal({ project, server, client }: Workspace, { id, journal }: Execution): Promise<void> {
  try {
    await Journal.open(project.stateDir, journal, { id, server });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOSPC' ? 'its disk is full' : message;
    throw new QanatError('setup', `The worker cannot keep a journal in ${project.stateDir}: ${cause}.`);
  }
  const request = { namespace: client.options.namespace, execution: { workflowId: id, runId: journal } };
  const { workflowExecutionInfo } = await client.workflowService.describeWorkflowExecution(request);
  if (workflowExecutionInfo?.closeTime) throw new QanatError('setup', `The run ${id} has already closed.`);
}

async function homeOf({ client, id: own }: Workspace, { id, journal }: Execution): Promise<string> {
  const { events } = await client.workflow.getHandle(id, journal).fetchHistory();
  const started = events?.find((event) => event.workflowTaskStartedEventAttributes)?.workflowTaskStartedEventAttributes;
  return workspaceOfIdentity(started?.identity ?? '') ?? own;
}
