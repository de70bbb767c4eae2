/** The workflows behind `concurrency` and `max_parallel_runs`. */
import {
  ActivityFailure,
  CancellationScope,
  continueAsNew,
  defineQuery,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import { workspaceQueue } from '../../protocol/activities.ts';
import {
  ACQUIRE_SIGNAL,
  CLOSED_SIGNAL,
  type ClosedWorkflow,
  DISMISS_SIGNAL,
  type EffectsHome,
  HOLDERS_QUERY,
  LOCK_REPLY_SIGNAL,
  type LockReply,
  type LockRequest,
  locksId,
  RESERVE_SIGNAL,
  type Reservation,
  UNLOCK_SIGNAL,
  type Unlock,
} from '../../protocol/coordination.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { Commands } from '../engine/commands.ts';
import { coordinate } from '../engine/coordination.ts';
import { type Holder, type LockState, LockTable, runsOf } from './lock-table.ts';
import { Outbox } from './outbox.ts';

/** A large table is costly to carry over, so its history may be longer. Temporal allows 10,000 signals. */
const MIN_EVENTS = 1000;
const MAX_EVENTS = 8000;

export async function locks(state?: LockState): Promise<void> {
  if (state !== undefined && (!isMap(state as unknown) || isUnsigned(state))) return;
  const commands = new Commands();
  const table = new LockTable(state);
  let hasChanged = true;
  const remove = ({ id }: { id: string }) => {
    table.remove(id);
    hasChanged = true;
  };
  const replies = new Outbox<LockReply>(commands, LOCK_REPLY_SIGNAL, remove);
  const release = (holder: Holder) => void awaitEffects(holder, commands).then(() => remove(holder));
  const on = <T extends object>(name: string, handler: (message: T) => void) =>
    commands.onSignal<T>(name, (message) => {
      handler(message);
      hasChanged = true;
    });

  for (const { holders } of state?.queues ?? []) for (const holder of holders) if (holder.abandoned) release(holder);
  // Signals that came before their handlers are handled in the order of these lines.
  on<Reservation>(RESERVE_SIGNAL, (reservation) => table.reserve(reservation, Date.now()));
  on<LockRequest>(ACQUIRE_SIGNAL, (request) => {
    const circle = table.add(request, Date.now());
    if (circle) replies.send(request.from, { id: request.id, circle });
  });
  on<Unlock>(UNLOCK_SIGNAL, ({ id, guard }) => {
    table.remove(id);
    if (guard !== undefined) void commands.signal(guard, DISMISS_SIGNAL, {});
  });
  on<ClosedWorkflow>(CLOSED_SIGNAL, ({ runId, home }) => table.abandon(runId, home).forEach(release));
  setHandler(defineQuery<string[][], [string[]]>(HOLDERS_QUERY), (names) =>
    Array.isArray(names) ? names.map((name) => runsOf(table.holdersOf(name))) : [],
  );

  const isFull = () => workflowInfo().historyLength >= Math.min(MIN_EVENTS + table.size, MAX_EVENTS);
  await CancellationScope.nonCancellable(async () => {
    while (!isFull()) {
      hasChanged = false;
      const { granted, againAt } = table.grant(Date.now());
      for (const { from, id, epoch } of granted) replies.send(from, { id, epoch });
      await commands.wait(() => hasChanged, againAt && againAt - Date.now(), 'Waits for runs that are starting');
    }
    await commands.until(() => replies.isEmpty);
  });
  await continueAsNew<typeof locks>(table.state);
}

/** If its workspace is gone, nobody can tell any more, and the lock must not stay held. */
async function awaitEffects({ step, abandoned }: Holder, commands: Commands): Promise<void> {
  const { journal, workspace, patienceMs } = abandoned as EffectsHome;
  const taskQueue = workspaceQueue(workflowInfo().taskQueue, workspace);
  try {
    await CancellationScope.nonCancellable(() =>
      coordinate(commands, { taskQueue, scheduleToStartTimeout: patienceMs }).awaitEffects({ journal, step }),
    );
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
  }
}

/** Tells the locks that its parent has closed. A parent that is terminated cannot do that itself. */
export async function lockGuard(home: EffectsHome): Promise<void> {
  const { parent, taskQueue } = workflowInfo();
  if (parent === undefined || !isMap(home as unknown) || isUnsigned(home)) return;
  const commands = new Commands();
  const isDismissed = await new Promise<boolean>((resolve) => {
    commands.onSignal(DISMISS_SIGNAL, () => resolve(true));
    CancellationScope.current().cancelRequested.catch(() => resolve(false));
  });
  if (isDismissed) return;
  await commands.signal(locksId(taskQueue), CLOSED_SIGNAL, {
    runId: parent.runId,
    home,
  } satisfies ClosedWorkflow);
}
