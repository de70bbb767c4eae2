import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../common/errors.ts';
import { LAUNCH_TOOLS } from '../dsl/checks/launch-tools.ts';
import { checkFollower } from '../project/pipelines/plan-request.ts';
import type { RunRequest } from '../protocol/request.ts';
import type { Caller } from './caller.ts';
import { toolNamesOf } from './names.ts';
import type { ToolReply } from './reply.ts';
import { checkRequest, type LaunchArguments, requestFor } from './request.ts';
import type { Call } from './tool.ts';
import { waitForRun } from './wait-for-run.ts';

const ADMISSION_MS = 10_000;

interface Launch extends LaunchArguments {
  collect?: 'attached' | 'async';
  on_settle?: string;
}

/** What every launch tool does. An attached run gives its result in the reply, so `on_settle` means nothing to it. */
export async function launch({ collect, on_settle = 'deliver', ...args }: Launch, call: Call): Promise<ToolReply> {
  const { caller } = call;
  const attached = collect !== 'async';
  const request: RunRequest = { ...requestFor(caller, args), ...(!attached && { on_settle }) };
  await checkRequest(caller, request, { offline: true });
  await checkOnSettle(caller, request);

  const qanat = await caller.qanat();
  if (call.isCancelled()) return { status: 'cancelled', data: {} };
  const run = await qanat.start(request, { attached });
  if (attached) {
    const reply = await waitForRun(run, call);
    const isOver = reply.status !== 'waiting' && reply.status !== 'started';
    return { ...reply, after: (received) => qanat.handOver(run.id, received && isOver ? 'received' : 'lost') };
  }

  const refusal = await Promise.race([run.admitted(), sleep(ADMISSION_MS, 'unknown' as const, { ref: false })]);
  if (typeof refusal === 'object') {
    // The refusal is handed over here, so the inbox need not hold it too.
    const after = async (received: boolean) => {
      if (received && on_settle === 'deliver') await qanat.acknowledge(run.id);
    };
    return { ...refusal, after };
  }
  const notice = refusal && 'No worker has admitted the run yet. It starts when one does.';
  return { status: 'started', data: { run_id: run.id, notice } };
}

/** A pipeline that `on_settle` names is launched for the caller, who must be able to launch it by name. */
async function checkOnSettle(caller: Caller, request: RunRequest): Promise<void> {
  const name = checkFollower(caller.project, request);
  if (name === undefined) return;
  const may = await caller.rights();
  if (!may(LAUNCH_TOOLS.run, LAUNCH_TOOLS.runAsync, ...toolNamesOf(name)))
    throw new QanatError(
      'denied',
      `The identity "${caller.identity}" may not launch "${name}", so on_settle may not name it.`,
    );
  await checkRequest(caller, requestFor(caller, { name }), { offline: true, anyInput: true });
}
