import { allHandlersFinished, CancelledFailure, condition, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { QanatError } from '../common/errors.ts';
import { isMap, type Json, own } from '../common/json.ts';
import { sizeOf } from '../common/size.ts';
import type { Pipeline } from '../dsl/plan.ts';
import type { Admission } from '../protocol/activities.ts';
import type { RunMemo } from '../protocol/messages.ts';
import type { RunRequest } from '../protocol/request.ts';
import {
  type Accounts,
  addSpend,
  type ClosedRun,
  type Dropped,
  NO_SPEND,
  type RunResult,
  type Usage,
} from '../protocol/result.ts';
import { isUnsigned } from '../protocol/unsigned.ts';
import { admit } from './admission.ts';
import { dotReport } from './dot/report.ts';
import { expected, toFailure } from './failure.ts';
import { meter } from './history.ts';
import { host } from './host.ts';
import { openLedger } from './ledger/ledger.ts';
import { runBody } from './pipeline.ts';
import { serveQuestions } from './questions.ts';
import { type Charter, checkResult, checkValue, type Scope, shedDropped } from './scope.ts';
import { announce, handOn } from './settle.ts';
import type { Stop } from './stop.ts';
import { usage } from './trace.ts';
import { awaitTurn } from './triggers/queue.ts';

const MAX_MEMO_BYTES = 256 * 1024;

/** The interpreter. It returns the run's result, or fails with the error's kind as the failure's type. */
export function runPipeline(given: RunRequest): Promise<RunResult> {
  return host(async (stop) => {
    // Admission judges an order that is foreign or malformed. Nothing here may act on one.
    const order: RunRequest = isMap(given as unknown) && !isUnsigned(given) ? given : {};
    const admission = await admit(given);
    const settled: ClosedRun =
      'refusal' in admission
        ? { status: 'error', data: { run_id: workflowInfo().workflowId, error: admission.refusal } }
        : await interpret(order, admission, stop);
    // The end of a test is no event.
    if (order.real === undefined) await announce(settled, order, admission.heard);
    await handOn(settled, order);
    await condition(allHandlersFinished);
    if (settled.status === 'ok') return settled.data;
    if (settled.status === 'error') throw toFailure(QanatError.from(settled.data.error), settled.data);
    keepAccounts(settled.data);
    throw new CancelledFailure('The run was cancelled.', [settled.data]);
  });
}

async function interpret(order: RunRequest, admission: Admission, stop: Stop): Promise<ClosedRun> {
  const { run: context, plan, workspace, workspaceTimeoutMs } = admission;
  const pipeline = own(plan.pipelines, plan.entry) as Pipeline;
  const charter: Charter = {
    context,
    name: pipeline.name,
    pipelines: plan.pipelines,
    workspaceTimeoutMs,
    portable: pipeline.portable,
    from: order.reuse?.from,
    stubs: order.stubs?.length ? order.stubs : undefined,
    real: order.real,
  };
  const scope: Scope = {
    charter,
    path: '',
    attempt: '',
    file: pipeline.file,
    depth: 0,
    ctx: { ...admission.input },
    pipe: null,
    run: { id: context.id, dir: admission.dir, trigger: order.trigger ?? { kind: 'manual' } },
    thread: { workspace, since: order.reuse && 0, lineage: '', passes: [], dropped: [] },
    meter,
    stop,
  };
  if (workflowInfo().memo?.pipeline !== pipeline.name) upsertMemo({ pipeline: pipeline.name } satisfies RunMemo);
  serveQuestions(charter, { workspace });

  const run_id = context.id;
  const accounts = () => ({ usage: totalUsage(), dropped: inOrder<Dropped>(scope.thread.dropped) });
  try {
    if (order.ticket) await awaitTurn({ ...order.ticket, run: run_id }, stop);
    const closeLedger = await openLedger(context);
    const output = await runBody(pipeline, scope).finally(closeLedger);
    checkValue(output, scope, "The run's output");
    for (const [name, value] of Object.entries(scope.ctx)) checkValue(value, scope, `The store "${name}"`);
    const data = { run_id, output, named_stores: scope.ctx, ...accounts(), ...dotReport(true) };
    return { status: 'ok', data: checkResult(data, scope, "The run's result, with its stores and dropped items,") };
  } catch (error) {
    const { outcome, ...fault } = expected(error).fault;
    shedDropped(scope);
    if (fault.kind === 'cancelled') return { status: 'cancelled', data: { run_id, ...accounts() } };
    return {
      status: 'error',
      data: { run_id, error: fault, output: outcome?.text, ...accounts(), ...dotReport(false) },
    };
  }
}

/** Temporal's SDK drops the details of a cancellation. A memo is listed with every run, so it must stay small. */
function keepAccounts({ usage: spent, dropped = [] }: Accounts): void {
  if (!spent || spent.steps.length + dropped.length === 0) return;
  const whole = { usage: spent, dropped };
  const fits = sizeOf(whole as unknown as Json) <= MAX_MEMO_BYTES;
  upsertMemo({ accounts: fits ? whole : { usage: { ...spent, steps: [] } } } satisfies RunMemo);
}

function totalUsage(): Usage {
  return { ...usage.reduce(addSpend, NO_SPEND), steps: inOrder(usage) };
}

/** By path, with indexes in the order of their numbers: the order in which steps happened to end must not show. */
function inOrder<T extends { step: string }>(entries: T[]): T[] {
  const keyed = entries.map((entry) => ({ entry, key: entry.step.replace(/\d+/g, (index) => index.padStart(8, '0')) }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ entry }) => entry);
}
