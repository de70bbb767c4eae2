/** What happens with the result of a run: events for triggers, the inbox, and a follow-on run. */
import { ParentClosePolicy, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { isMap, type JsonMap } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { ACKNOWLEDGE_SIGNAL, INBOX_WORKFLOW_TYPE, inboxId, type RunMemo } from '../../protocol/messages.ts';
import { type RunRequest, WORKFLOW_TYPE } from '../../protocol/request.ts';
import { type ClosedRun, forPeople } from '../../protocol/result.ts';
import {
  DELIVER_FAILURE,
  EVENT_WORKFLOW_TYPE,
  ON_SETTLE_KEYWORDS,
  type QanatEvent,
  RUN_EVENTS,
} from '../../protocol/triggers.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { Commands } from '../engine/commands.ts';

/** Does what the request's `on_settle` says. A run that ended `ok` but `dropped` items counts as a failure here. */
export async function applyOnSettle(
  closed: ClosedRun,
  request: RunRequest,
  commands: Commands,
  dropped: number,
): Promise<void> {
  const { on_settle: target = 'drop', identity, terminal } = request;
  const hasFailed = closed.status === 'error' || (closed.status === 'ok' && dropped > 0);
  if (target === 'drop' || (target === DELIVER_FAILURE && !hasFailed)) return;
  const depth = depthAfter(request);
  // A run that was refused at admission has no usage. It must not start another run, and its error must not be lost.
  const wasRefused = closed.data.usage === undefined;
  if (ON_SETTLE_KEYWORDS.includes(target) || wasRefused || depth > LIMITS.chainDepth) return deliver(closed, commands);
  const id = closed.data.run_id;
  const input = { status: closed.status, output: null, error: null, ...closed.data } as unknown as JsonMap;
  const trigger = { kind: 'run', name: id, depth } as const;
  const next: RunRequest = { pipeline: target, input, identity, on_settle: 'deliver', trigger, terminal };
  const memo = terminal?.id ? ({ terminal: terminal.id } satisfies RunMemo) : undefined;
  await startDetached(commands, WORKFLOW_TYPE, `${id}-then`, next, `${target}, after ${id}`, memo);
}

/** Puts a result into the inbox. */
export function deliver(closed: ClosedRun, commands: Commands): Promise<void> {
  const id = closed.data.run_id;
  return startDetached(commands, INBOX_WORKFLOW_TYPE, inboxId(id), forPeople(closed), `Result of ${id}`);
}

/** Emits the events of the run's end to which some trigger is `subscribed`. */
export async function emitRunEvents(
  { status, data }: ClosedRun,
  request: RunRequest,
  subscribed: string[],
  commands: Commands,
): Promise<void> {
  const error = 'error' in data ? data.error : null;
  const types = [RUN_EVENTS[status], ...(error?.escalated ? [RUN_EVENTS.escalated] : [])];
  const { memo, runId } = workflowInfo();
  const { pipeline = request.pipeline ?? null } = (memo ?? {}) as RunMemo;
  // The stores are left out. They hold the input, so each event of a chain would carry every earlier payload.
  const { run_id, output = null, usage = null } = data;
  const input = { run_id, pipeline, status, output, error, usage } as JsonMap;
  for (const type of types.filter((each) => subscribed.includes(each))) {
    const event: QanatEvent = { type, input, depth: depthAfter(request) };
    await startDetached(commands, EVENT_WORKFLOW_TYPE, `event/${runId}/${type}`, event, `${type}: ${run_id}`);
  }
}

const depthAfter = ({ trigger }: RunRequest) => (Number(trigger?.depth) || 0) + 1;

/** Starts a child that outlives the run. Its start is in the history, so it happens exactly once. */
async function startDetached(
  commands: Commands,
  type: string,
  workflowId: string,
  argument: object,
  staticSummary: string,
  memo?: Record<string, unknown>,
): Promise<void> {
  try {
    const parentClosePolicy = ParentClosePolicy.ABANDON;
    await commands.startChild(type, { workflowId, args: [argument], staticSummary, parentClosePolicy, memo });
  } catch (error) {
    // It exists already: an earlier run with this id started it, after it was refused at admission.
    if (!(error instanceof TemporalFailure)) throw error;
  }
}

/** A delivered result. It stays open, and so is listed, until it is acknowledged. */
export async function inboxItem(closed: ClosedRun): Promise<void> {
  const commands = new Commands();
  let acknowledged = !isMap(closed) || isUnsigned(closed);
  commands.onSignal(ACKNOWLEDGE_SIGNAL, () => {
    acknowledged = true;
  });
  await commands.until(() => acknowledged);
}

/** Only its id and its memo matter: they lead from a run to its retry. */
export async function retried(): Promise<void> {}
