/** Effects as normal activities, on the task queue of their workspace. */
import { ActivityFailure, condition, proxyActivities, TimeoutFailure, workflowInfo } from '@temporalio/workflow';
import type { Json } from '../common/json.ts';
import { sizeOf } from '../common/size.ts';
import { clip } from '../common/text.ts';
import { type Activities, type RemoteCall, workspaceQueue } from '../protocol/activities.ts';
import type { EffectCall, Outcome } from '../protocol/effects.ts';
import { pack } from '../protocol/pack.ts';
import { trusted } from './failure.ts';
import { checkpoint, commit, EVENTS_PER_CALL, FOR_EVER, record, reserve, taskBegan } from './history.ts';
import type { Charter, Scope } from './scope.ts';
import type { Thread } from './thread.ts';

export interface Request {
  call: EffectCall;
  charter: Charter;
  thread: Pick<Thread, 'workspace'>;
  /** For the Web UI. */
  summary: string;
}

const HEARTBEAT_TIMEOUT_MS = 3000;
/** A portable run loses little by moving, so it waits less. */
const PORTABLE_TIMEOUT_MS = 10_000;
/** One timeout may only mean that the server was down. A second, begun while workers are up, means more. */
const MISSES = 2;

export async function performRemotely({ call, charter, thread, summary }: Request): Promise<Outcome> {
  const { context: run, portable } = charter;
  const patienceMs = Math.min(charter.workspaceTimeoutMs, portable ? PORTABLE_TIMEOUT_MS : Infinity);
  // A portable effect is never begun by a local activity, so its history tells whether any worker has seen it.
  let maybeBegun = !portable;
  let after: RemoteCall['after'];

  for (let misses = 0; ; ) {
    thread.workspace ??= await checkpoint(run);
    const { workspace } = thread;
    const { taskQueue } = workflowInfo();
    const activities = proxyActivities<Activities>({
      taskQueue: after?.fate === 'lost' ? taskQueue : workspaceQueue(taskQueue, workspace),
      scheduleToStartTimeout: patienceMs / MISSES,
      heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
      startToCloseTimeout: '3650 days',
      retry: maybeBegun ? FOR_EVER : { maximumAttempts: 1 },
      summary: clip(summary, 120),
    });
    await reserve(sizeOf(call as unknown as Json), run);
    try {
      const outcome = trusted(await activities.step(...pack({ run, call, after }))) as Outcome;
      taskBegan();
      return outcome;
    } catch (error) {
      if (!(error instanceof ActivityFailure)) throw error;
      if (!wasNeverTaken(error)) {
        maybeBegun = true;
        continue;
      }
    }

    misses = (await commit()) === workspace ? 0 : misses + 1;
    if (misses < MISSES) continue;
    if (maybeBegun) after = { workspace, fate: portable ? 'moved' : 'lost' };
    if (portable) thread.workspace = undefined;
    misses = 0;
  }
}

/** The keys that the next `kill` activity for each workspace will carry. */
const doomed = new Map<string, string[]>();

/** Asks a workspace to kill an effect. The effect's own activity reports what came of it. */
export async function kill({ context: run }: Charter, workspace: string, key: string): Promise<void> {
  if (doomed.get(workspace)?.push(key)) return;
  const keys = [key];
  doomed.set(workspace, keys);
  await condition(() => true);
  doomed.delete(workspace);
  record(EVENTS_PER_CALL, 0);
  await proxyActivities<Activities>({
    taskQueue: workspaceQueue(workflowInfo().taskQueue, workspace),
    startToCloseTimeout: HEARTBEAT_TIMEOUT_MS,
    retry: FOR_EVER,
    summary: 'End the steps in flight',
  }).kill({ run, keys });
}

/** Sees to the commands that a lost workflow task began, and that the stopped run has not asked for again. */
export async function awaitStrays({ charter, thread, stop }: Scope): Promise<void> {
  if (charter.portable || thread.workspace === undefined) return;
  const { strays } = proxyActivities<Activities>({
    taskQueue: workspaceQueue(workflowInfo().taskQueue, thread.workspace),
    scheduleToStartTimeout: PORTABLE_TIMEOUT_MS,
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    startToCloseTimeout: '3650 days',
    retry: FOR_EVER,
    summary: 'Wait for commands still in flight',
  });
  // If the workspace is gone, they stay in doubt.
  const ask = (now: boolean) =>
    strays({ run: charter.context, now }).catch((error) => {
      if (!(error instanceof ActivityFailure)) throw error;
    });
  await ask(stop.now).finally(stop.listen((now) => void ask(now)));
}

function wasNeverTaken({ cause }: ActivityFailure): boolean {
  return cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START';
}
