/** What becomes of the result of a run that nobody is waiting for. */
import { condition, ParentClosePolicy, startChild, TemporalFailure } from '@temporalio/workflow';
import { isMap, type JsonMap } from '../dsl/json.ts';
import { isForeign } from '../protocol/foreign.ts';
import { ACKNOWLEDGE_SIGNAL, INBOX_WORKFLOW_TYPE, inboxId } from '../protocol/messages.ts';
import { type Order, WORKFLOW_TASK_TIMEOUT_MS, WORKFLOW_TYPE } from '../protocol/order.ts';
import type { Settled } from '../protocol/result.ts';
import { hear } from './signals.ts';

/** A child is started by the history, so exactly once, and it outlives the run. */
export async function handOn(settled: Settled, order: Order): Promise<void> {
  const { on_settle: wanted = 'drop', identity, trigger } = order;
  if (wanted === 'drop') return;
  // A run that was refused at admission has no accounts. Nothing may run because of it, and it must not be lost.
  const target = settled.data.usage === undefined ? 'deliver' : wanted;
  const id = settled.data.run_id;
  const input = { status: settled.status, output: null, error: null, ...settled.data } as unknown as JsonMap;
  const next: Order = {
    pipeline: target,
    input,
    identity,
    on_settle: 'deliver',
    trigger: { kind: 'run', name: id, depth: (trigger?.depth ?? 0) + 1 },
  };
  const child =
    target === 'deliver'
      ? { type: INBOX_WORKFLOW_TYPE, workflowId: inboxId(id), args: [settled], staticSummary: `Result of ${id}` }
      : { type: WORKFLOW_TYPE, workflowId: `${id}-then`, args: [next], staticSummary: `${target}, after ${id}` };
  const { type, ...options } = child;
  try {
    await startChild(type, {
      ...options,
      parentClosePolicy: ParentClosePolicy.ABANDON,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    });
  } catch (error) {
    // It is there already: an earlier run with this id, refused at admission, left it.
    if (!(error instanceof TemporalFailure)) throw error;
  }
}

/** A delivered result. It stays open, and so listed, until it is acknowledged. */
export async function inboxItem(settled: Settled): Promise<void> {
  let acknowledged = !isMap(settled) || isForeign(settled);
  hear(ACKNOWLEDGE_SIGNAL, () => {
    acknowledged = true;
  });
  await condition(() => acknowledged);
}
