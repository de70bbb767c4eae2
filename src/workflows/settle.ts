/** What becomes of the result of a run that nobody is waiting for. */
import { condition, ParentClosePolicy, startChild, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { isMap, type JsonMap } from '../common/json.ts';
import { LIMITS } from '../common/limits.ts';
import { ACKNOWLEDGE_SIGNAL, INBOX_WORKFLOW_TYPE, inboxId, type RunMemo } from '../protocol/messages.ts';
import { type RunRequest, WORKFLOW_TASK_TIMEOUT_MS, WORKFLOW_TYPE } from '../protocol/request.ts';
import type { ClosedRun } from '../protocol/result.ts';
import {
  DELIVER_FAILURE,
  EVENT_WORKFLOW_TYPE,
  ON_SETTLE_KEYWORDS,
  type QanatEvent,
  RUN_EVENTS,
} from '../protocol/triggers.ts';
import { isUnsigned } from '../protocol/unsigned.ts';
import { hear } from './signals.ts';

export async function handOn(settled: ClosedRun, order: RunRequest): Promise<void> {
  const { on_settle: target = 'drop', identity } = order;
  if (target === 'drop' || (target === DELIVER_FAILURE && settled.status !== 'error')) return;
  const depth = depthAfter(order);
  // A run that was refused at admission has no accounts. Nothing may run because of it, and it must not be lost.
  const wasRefused = settled.data.usage === undefined;
  if (ON_SETTLE_KEYWORDS.includes(target) || wasRefused || depth > LIMITS.chainDepth) return deliver(settled);
  const id = settled.data.run_id;
  const input = { status: settled.status, output: null, error: null, ...settled.data } as unknown as JsonMap;
  const trigger = { kind: 'run', name: id, depth } as const;
  const next: RunRequest = { pipeline: target, input, identity, on_settle: 'deliver', trigger };
  await leave(WORKFLOW_TYPE, `${id}-then`, next, `${target}, after ${id}`);
}

export function deliver(settled: ClosedRun): Promise<void> {
  const id = settled.data.run_id;
  return leave(INBOX_WORKFLOW_TYPE, inboxId(id), settled, `Result of ${id}`);
}

/** Emits those of the events of this end that are `heard`. */
export async function announce({ status, data }: ClosedRun, order: RunRequest, heard: string[] = []): Promise<void> {
  const error = 'error' in data ? data.error : null;
  const types = [RUN_EVENTS[status], ...(error?.escalated ? [RUN_EVENTS.escalated] : [])];
  const { pipeline = order.pipeline ?? null } = (workflowInfo().memo ?? {}) as RunMemo;
  // The stores stay behind: they hold the input, which along a chain would be every earlier payload.
  const { run_id, output = null, usage = null } = data;
  const input = { run_id, pipeline, status, output, error, usage } as JsonMap;
  for (const type of types.filter((each) => heard.includes(each))) {
    const event: QanatEvent = { type, input, depth: depthAfter(order) };
    await leave(EVENT_WORKFLOW_TYPE, `event/${workflowInfo().runId}/${type}`, event, `${type}: ${run_id}`);
  }
}

const depthAfter = ({ trigger }: RunRequest) => (Number(trigger?.depth) || 0) + 1;

/** A child is started by the history, so exactly once, and it outlives the run. */
async function leave(type: string, workflowId: string, argument: object, staticSummary: string): Promise<void> {
  try {
    await startChild(type, {
      workflowId,
      args: [argument],
      staticSummary,
      parentClosePolicy: ParentClosePolicy.ABANDON,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    });
  } catch (error) {
    // It is there already: an earlier run with this id, refused at admission, left it.
    if (!(error instanceof TemporalFailure)) throw error;
  }
}

/** A delivered result. It stays open, and so listed, until it is acknowledged. */
export async function inboxItem(settled: ClosedRun): Promise<void> {
  let acknowledged = !isMap(settled) || isUnsigned(settled);
  hear(ACKNOWLEDGE_SIGNAL, () => {
    acknowledged = true;
  });
  await condition(() => acknowledged);
}
