import type { Qanat } from '../client/qanat.ts';
import type { Run } from '../client/run.ts';
import { messageOf, QanatError } from '../common/errors.ts';
import { LAUNCH_TOOLS, RETRY_TOOL } from '../dsl/checks/launch-tools.ts';
import { checkFollower } from '../project/pipelines/plan-request.ts';
import type { RunRequest } from '../protocol/request.ts';
import type { ClosedRun } from '../protocol/result.ts';
import type { Caller } from './caller.ts';
import { toolNamesOf } from './names.ts';
import { withoutStores } from './reply.ts';
import { checkRequest, type LaunchArguments, requestFor } from './request.ts';
import { type Call, type ToolReply, within } from './tool.ts';
import { unlessAborted, waitForRun, waitingReply } from './wait-for-run.ts';

const ADMISSION_MS = 10_000;

export interface Collect {
  collect?: 'attached' | 'async';
  on_settle?: string;
}

/** What every launch tool does. */
export async function launch({ collect, on_settle, ...args }: LaunchArguments & Collect, call: Call) {
  const request = requestFor(call.caller, args);
  await checkRequest(call.caller, request, { offline: true });
  return start(request, { collect, on_settle }, call);
}

/** Starts a request that has been checked. An attached run gives its result in the reply, so `on_settle` means nothing to it. */
export async function start(
  checked: RunRequest,
  { collect, on_settle = 'deliver' }: Collect,
  call: Call,
): Promise<ToolReply> {
  const attached = collect !== 'async';
  const request = attached ? checked : { ...checked, on_settle };
  await checkOnSettle(call.caller, request);

  const qanat = await call.caller.qanat();
  if (call.isCancelled()) return { status: 'cancelled', data: {} };
  const run = await qanat.start(request, { attached });
  if (attached) {
    call.report?.(`Run ${run.id} started`);
    return attend(qanat, run, call);
  }

  const admission = run.admitted().then((refusal) => ({ refusal }));
  const admitted = await unlessAborted(admission, within(call, ADMISSION_MS).signal);
  if (admitted?.refusal) {
    // The refusal is handed over here, so the inbox need not hold it too.
    const after = async (received: boolean) => {
      if (received && on_settle === 'deliver') await qanat.acknowledge(run.id);
    };
    return { ...closedReply(admitted.refusal), after };
  }
  const notice = admitted ? undefined : 'No worker has admitted the run yet. It starts when one does.';
  return { status: 'started', data: { run_id: run.id, notice } };
}

/** A cancelled call cancels the run. If the call's time is up or its client is gone, the run goes on. */
async function attend(qanat: Qanat, run: Run, call: Call): Promise<ToolReply> {
  let trouble = '';
  const state = await waitForRun(run, call).catch((error) => {
    trouble = `The wait was cut short: ${messageOf(error)} `;
  });
  if (state && state.status !== 'waiting')
    return { ...closedReply(state), after: (received) => qanat.handOver(run.id, received ? 'received' : 'lost') };

  const after = () => qanat.handOver(run.id, 'lost');
  if (state) return { ...waitingReply(run, state, (next) => attend(qanat, run, next)), after };
  if (call.isCancelled()) await run.cancel().catch(() => {});
  // The run is under way, so no error may lead the caller to start another.
  const may = await call.caller.rights().catch(() => undefined);
  const advice =
    may?.() || may?.('pipeline_status')
      ? 'To wait for it, call pipeline_status with `wait`. Its result also goes to pipeline_inbox.'
      : 'A person finds its result with `qanat inbox`.';
  const notice = `${trouble}The run goes on, so do not start it again. ${advice}`;
  return { status: 'started', data: { run_id: run.id, notice }, after };
}

/** The message of a stale step gives command lines, which an agent may have no way to run. */
export function closedReply(closed: ClosedRun): ToolReply {
  const reply = withoutStores(closed);
  const stale = closed.status === 'error' && closed.data.error.stale;
  if (!stale) return reply;
  const [from, keep] = [stale.from, stale.keep].map((step) => JSON.stringify(step));
  const notice = `Call ${RETRY_TOOL} with this run_id, and either from: ${from} to repeat the step or keep: ${keep} to take its old result.`;
  return { ...reply, data: { ...reply.data, notice } };
}

/** Throws `denied` unless the caller has a tool that launches this registered pipeline. */
export async function checkMayLaunch(caller: Caller, name: string, consequence: string): Promise<void> {
  const may = await caller.rights();
  if (may(LAUNCH_TOOLS.run, LAUNCH_TOOLS.runAsync, ...toolNamesOf(name))) return;
  throw new QanatError('denied', `The identity "${caller.identity}" may not launch "${name}", so ${consequence}.`);
}

/** A pipeline that `on_settle` names is launched for the caller, who must be able to launch it by name. */
async function checkOnSettle(caller: Caller, request: RunRequest): Promise<void> {
  const name = checkFollower(caller.project, request);
  if (name === undefined) return;
  await checkMayLaunch(caller, name, 'on_settle may not name it');
  await checkRequest(caller, requestFor(caller, { name }), { offline: true, anyInput: true });
}
