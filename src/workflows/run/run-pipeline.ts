import { allHandlersFinished, CancelledFailure, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { QanatError } from '../../common/errors.ts';
import { isMap, type Json, own } from '../../common/json.ts';
import { checkReadable } from '../../common/masks.ts';
import { sizeOf } from '../../common/size.ts';
import type { Pipeline } from '../../dsl/plan.ts';
import type { Admission } from '../../protocol/activities.ts';
import { lockName } from '../../protocol/coordination.ts';
import { upgradeFault } from '../../protocol/format-1.ts';
import type { RunMemo } from '../../protocol/messages.ts';
import type { RunRequest } from '../../protocol/request.ts';
import {
  type Accounts,
  addSpend,
  type CacheReport,
  type ClosedRun,
  forPeople,
  NO_SPEND,
  type RunResult,
  spendByModel,
} from '../../protocol/result.ts';
import type { Ticket } from '../../protocol/triggers.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { openLedger } from '../budget/ledger.ts';
import type { Body, RunConfig, Scope } from '../engine/engine.ts';
import { asQanatError } from '../engine/errors.ts';
import { checkResult, checkValue, fitDropped } from '../engine/scope.ts';
import type { Stop } from '../engine/stop.ts';
import { type TemporalEngine, toFailure, withEngine } from '../engine/temporal-engine.ts';
import { dotReport } from '../steps/dot/report.ts';
import { runBody } from '../steps/pipeline.ts';
import { sampleResult } from '../steps/sample.ts';
import { awaitTurn } from '../triggers/queue.ts';
import { admit } from './admission.ts';
import { forCaller } from './callee.ts';
import { applyOnSettle, emitRunEvents } from './delivery.ts';
import { startTraceExport } from './trace.ts';

const MAX_MEMO_BYTES = 256 * 1024;

/** The interpreter. It returns the run's result, or fails with the error's kind as the failure's type. */
export function runPipeline(given: RunRequest): Promise<RunResult> {
  return withEngine(async (engine, stop) => {
    const { commands } = engine;
    // Admission decides what an unsigned or malformed request may do. Nothing here may act on one.
    const request: RunRequest = isMap(given as unknown) && !isUnsigned(given) ? given : {};
    const admission = await admit(given, commands);
    if ('run' in admission && admission.traced) {
      const { id, journal } = admission.run;
      await startTraceExport({ id, journal, terminal: request.terminal?.id }, commands);
    }
    const ended: ClosedRun =
      'refusal' in admission
        ? { status: 'error', data: { run_id: workflowInfo().workflowId, error: admission.refusal } }
        : await interpret(request, admission, engine, stop);
    const closed = request.caller ? forCaller(ended) : ended;
    await engine.dispatcher.close();
    // Format 1 told nobody of dropped items, and its histories must replay.
    const dropped = 'run' in admission && admission.run.format ? (closed.data.dropped?.length ?? 0) : 0;
    if (dropped > 0) upsertMemo({ dropped } satisfies RunMemo);
    if ('sample' in closed.data) upsertMemo({ sampled: true } satisfies RunMemo);
    // The end of a test or a sample is no event. The refusal of a sample still goes to the inbox, and starts nothing.
    const isSample = request.sample !== undefined;
    if (request.real === undefined && !isSample) await emitRunEvents(closed, request, admission.heard ?? [], commands);
    if (!isSample || 'refusal' in admission) await applyOnSettle(closed, request, commands, dropped);
    await engine.until(allHandlersFinished);
    const { status, data } = forPeople(closed);
    if (status === 'ok') return data;
    if (status === 'error') throw toFailure(QanatError.from(data.error), data);
    keepAccounts(data);
    throw new CancelledFailure('The run was cancelled.', [data]);
  });
}

async function interpret(
  request: RunRequest,
  admission: Admission,
  engine: TemporalEngine,
  stop: Stop,
): Promise<ClosedRun> {
  const { run: context, plan, workspace, workspaceTimeoutMs } = admission;
  const pipeline = own(plan.pipelines, plan.entry) as Pipeline;
  const launchedAt = workflowInfo().startTime.getTime();
  const config: RunConfig = {
    context,
    name: pipeline.name,
    pipelines: plan.pipelines,
    workspaceTimeoutMs,
    portable: pipeline.portable,
    ...(context.format && { launchedAt, startedAt: context.chain?.startedAt ?? launchedAt }),
    from: request.reuse?.from,
    ...(context.chain && { restarts: admission.restarts, keep: request.reuse?.keep }),
    stubs: request.stubs?.length ? request.stubs : undefined,
    real: request.real,
    ...(request.observe && { observe: request.observe }),
    ...(request.sample !== undefined && { sample: request.sample }),
  };
  const scope: Scope = {
    engine,
    config,
    path: '',
    attempt: '',
    file: pipeline.file,
    depth: 0,
    ctx: { ...admission.input },
    pipe: request.caller?.pipe ?? null,
    run: {
      id: context.chain?.id ?? context.id,
      dir: admission.dir,
      trigger: request.trigger ?? { kind: 'manual' },
      ...(admission.startedAt && { started_at: admission.startedAt }),
    },
    branch: { workspace, since: request.reuse && 0, lineage: '', passes: [], dropped: [] },
    meter: engine.history.meter,
    stop,
  };
  if (admission.afterWrite) scope.afterWrite = admission.afterWrite;
  if (request.caller?.workspace === workspace) scope.afterWrite = request.caller.afterWrite;
  if (request.caller?.locks) scope.locks = request.caller.locks;
  if (context.chain) scope.branch.retry = { changedIn: 0, fromIn: 0 };
  // `--from` keeps all that is before its step.
  if (context.chain && config.from !== undefined) scope.keep = true;
  if (workflowInfo().memo?.pipeline !== pipeline.name) upsertMemo({ pipeline: pipeline.name } satisfies RunMemo);
  engine.details.showPipeline(pipeline.name, pipeline.description);
  engine.questions.serve(config, workspace);
  engine.dispatcher.saveRecordsOf(context);

  const run_id = context.id;
  try {
    const { ticket } = request;
    if (ticket && ticket.trigger === undefined) await awaitTurn({ ...ticket, run: run_id }, stop, engine.commands);
    const closeLedger = await openLedger(context, engine.commands);
    let ending: Pick<RunResult, 'output' | 'sample'>;
    try {
      ending = { output: await runInTurn(ticket, scope, (inner) => runBody(pipeline, inner)).finally(closeLedger) };
    } catch (error) {
      ending = sampleResult(error, scope);
    }
    const { output } = ending;
    checkValue(output, scope, "The run's output");
    checkReadable(output);
    for (const [name, value] of Object.entries(scope.ctx)) checkValue(value, scope, `The store "${name}"`);
    const data = { run_id, ...ending, named_stores: scope.ctx, ...accountsOf(scope), ...dotReport(scope, true) };
    return { status: 'ok', data: checkResult(data, scope, "The run's result, with its stores and dropped items,") };
  } catch (error) {
    const { output, ...fault } = upgradeFault(asQanatError(error).fault);
    fitDropped(scope);
    if (fault.kind === 'cancelled') return { status: 'cancelled', data: { run_id, ...accountsOf(scope) } };
    return {
      status: 'error',
      data: { run_id, error: fault, output, ...accountsOf(scope), ...dotReport(scope, false) },
    };
  }
}

/** `max_parallel_runs` is a lock around the whole run. */
function runInTurn(ticket: Ticket | undefined, scope: Scope, body: Body<Json>): Promise<Json> {
  if (ticket?.trigger === undefined) return body(scope);
  const { queue, limit, at, trigger } = ticket;
  const lock = { name: lockName('trigger', queue), title: `max_parallel_runs of ${trigger}`, limit };
  return scope.engine.withLock({ ...lock, launchedAt: at, after: queue }, scope, body);
}

function accountsOf({
  engine,
  branch,
  config,
}: Scope): Pick<RunResult, keyof Accounts | 'reused' | 'ran'> & CacheReport {
  const { usage, reused, cache } = engine.records;
  return {
    usage: {
      ...usage.reduce(addSpend, NO_SPEND),
      ...(usage.length > 0 && { models: spendByModel(usage) }),
      steps: byPath(usage),
    },
    dropped: byPath(branch.dropped),
    ...(engine.undos.failures.length > 0 && { failed_undos: engine.undos.failures }),
    ...(config.context.chain && { reused }),
    ...(config.observe && { ran: engine.records.ran }),
    ...cache,
  };
}

/** Temporal's SDK drops the details of a cancellation. A memo is listed with every run, so it must stay small. */
function keepAccounts({ usage, dropped = [], failed_undos }: Accounts): void {
  if (!usage || (usage.steps.length + dropped.length === 0 && !failed_undos)) return;
  const whole = { usage, dropped, failed_undos };
  const fits = sizeOf(whole as unknown as Json) <= MAX_MEMO_BYTES;
  upsertMemo({ accounts: fits ? whole : { usage: { ...usage, steps: [] }, failed_undos } } satisfies RunMemo);
}

/** Sorts with indexes in the order of their numbers, so that a result does not depend on which step ended first. */
function byPath<T extends { step: string }>(entries: T[]): T[] {
  const keyed = entries.map((entry) => ({ entry, key: entry.step.replace(/\d+/g, (index) => index.padStart(8, '0')) }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ entry }) => entry);
}
