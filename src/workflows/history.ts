/**
 * Keeps this workflow inside Temporal's limits and quick to replay. It counts for itself, because what the SDK reports
 * in the middle of a workflow task can differ on replay.
 */
import { proxyActivities, workflowInfo } from '@temporalio/workflow';
import { LIMITS } from '../common/limits.ts';
import type { Activities } from '../protocol/activities.ts';
import type { RunContext } from '../protocol/effects.ts';
import { trusted } from './failure.ts';

const FULL_EVENTS = 1500;
const FULL_BYTES = 16 * 1024 * 1024;
const FULL_WORK = 40_000_000;
/** Evaluation after which the workflow task is ended. */
const TASK_WORK = 4_000_000;
/** What one workflow task may send. One more payload and one more marker then still fit into Temporal's 4 MB. */
const TASK_BYTES = 1024 * 1024;
/** At most what a payload takes in a message, where large ones go to storage. */
const STORED_BYTES = 32 * 1024;

/** An activity or a child, with the workflow task that follows it. */
export const EVENTS_PER_CALL = 6;
export const FOR_EVER = { initialInterval: 100, maximumInterval: 2000 };

/** All evaluation in this workflow. */
export const meter = { work: 0 };

const total = { events: 0, bytes: 0, sent: 0 };
const task = { historyLength: 0, bytes: 0, work: 0 };
let committing: Promise<string> | undefined;

export function record(events: number, bytes: number): void {
  total.events += events;
  total.bytes += bytes;
}

/** From 1 on, loops go on in child workflows. */
export function load(): number {
  return Math.max(total.events / FULL_EVENTS, total.bytes / FULL_BYTES, meter.work / FULL_WORK);
}

/** The workers have no storage in common, so every value lies in the history. */
export function isInline({ maxValueBytes }: RunContext): boolean {
  return maxValueBytes <= LIMITS.inlineValueBytes;
}

export function isOverfull(run: RunContext): boolean {
  return total.events >= 2 * FULL_EVENTS || (isInline(run) && total.bytes >= FULL_BYTES / 2);
}

/** Temporal ends a workflow at 51,200 events or 50 MB. What cannot go on in a child has to stop before that. */
export function isExhausted(): boolean {
  return total.events >= 35_000 || total.sent >= 24 * 1024 * 1024;
}

/** To be called on news that can only arrive in a new workflow task. */
export function taskBegan(): void {
  // Several pieces of news may arrive in one task, and what was sent between them still counts.
  const { historyLength } = workflowInfo();
  if (historyLength !== task.historyLength) Object.assign(task, { historyLength, bytes: 0, work: meter.work });
}

/** The reading of `meter` at which a loop must `commit`. */
export function workDeadline(): number {
  return task.work + TASK_WORK;
}

export function isTaskSpent(): boolean {
  return task.bytes >= TASK_BYTES || meter.work >= workDeadline();
}

/** Counts a payload that this workflow task will send. */
export function send(bytes: number, run: RunContext): void {
  const inline = isInline(run) ? bytes : Math.min(bytes, STORED_BYTES);
  task.bytes += inline;
  total.sent += inline;
}

/** Waits until this workflow task has room for one more activity or child, and counts it. */
export async function reserve(bytes: number, run: RunContext): Promise<void> {
  while (task.bytes >= TASK_BYTES) await commit();
  send(bytes, run);
  record(EVENTS_PER_CALL, bytes);
}

/**
 * Ends the workflow task. What the workflow has decided so far is then in its history, and no crash can change it.
 * Gives the workspace of a worker that is up.
 */
export function commit(): Promise<string> {
  committing ??= checkpoint().finally(() => {
    committing = undefined;
  });
  return committing;
}

/** With `join`, any worker of the fleet may answer, and its workspace takes the run on. */
export async function checkpoint(join?: RunContext): Promise<string> {
  record(EVENTS_PER_CALL, 0);
  const activities = proxyActivities<Activities>({
    startToCloseTimeout: 3000,
    retry: FOR_EVER,
    allowEagerDispatch: join === undefined,
    summary: join ? 'Choose a workspace' : 'Record progress',
  });
  const workspace = trusted(await activities.checkpoint({ join }));
  taskBegan();
  return workspace;
}
