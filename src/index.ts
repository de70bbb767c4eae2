// It must come before all that loads Temporal's SDK.
import './client/own-protos.ts';
import type { QanatWorker, WorkerOptions } from './worker/index.ts';

export { defineTool, type Tool, type ToolCall, type ToolDefinition } from './activities/tools/define.ts';
export type { Cleaned, CleanOptions } from './client/clean.ts';
export type { EmitOptions, Emitted } from './client/emit.ts';
export type { Item, ItemPage, ItemsOptions } from './client/inspect/items.ts';
export type { LogLine } from './client/inspect/logs.ts';
export type { RunProgress } from './client/inspect/progress.ts';
export type { RunFilter, RunState, RunSummary } from './client/inspect/runs.ts';
export type { RunStep } from './client/inspect/step-reducer.ts';
export type { Qanat, RetryOptions, StartOptions } from './client/qanat.ts';
export type { AnswerOptions, FollowOptions, LogsOptions, Run, RunStatus, StepsOptions } from './client/run.ts';
export { type Diagnostic, type ErrorKind, type Fault, QanatError } from './common/errors.ts';
export type { Json, JsonMap } from './common/json.ts';
export { type ConnectOptions, connect } from './connect.ts';
export type { Outcome } from './protocol/effects.ts';
export type { Question } from './protocol/messages.ts';
export type { StepRecord, StepRecord as StepTrace } from './protocol/records.ts';
export type { RunOptions, RunRequest, RunRequest as Order } from './protocol/request.ts';
export type {
  ClosedRun,
  ClosedRun as Settled,
  Dropped,
  RunFailure,
  RunResult,
  Sample,
  Usage,
} from './protocol/result.ts';
export type { QanatWorker, WorkerOptions };

/**
 * Makes a worker that runs pipelines, beside any other workers of this process. A program that only calls `connect`
 * never loads Temporal's worker.
 *
 * @example
 * const worker = await createWorker({ connection, tools: [refund] });
 * await worker.run();
 */
export async function createWorker(options?: WorkerOptions): Promise<QanatWorker> {
  return (await import('./worker/index.ts')).createWorker(options);
}
