/**
 * Measures one workflow's history, to keep it inside Temporal's limits and quick to replay. What the SDK reports in the
 * middle of a workflow task can differ on replay, so the engine counts for itself. Every number here decides which
 * commands a replay issues, so none may change for the runs that have begun.
 */
import { LIMITS } from '../../common/limits.ts';
import type { RunContext } from '../../protocol/effects.ts';

const FULL_EVENTS = 1500;
const FULL_BYTES = 16 * 1024 * 1024;
const FULL_WORK = 40_000_000;
/** The evaluation after which a workflow task is ended. */
const TASK_WORK = 4_000_000;
/** What one workflow task may send. One more payload and one more marker then still fit into Temporal's 4 MB. */
const TASK_BYTES = 1024 * 1024;
/** The most that a payload takes in a message, when large ones go to storage. */
const STORED_BYTES = 32 * 1024;

/** An activity, a child, a timer or a signal, with the workflow task that follows it. */
export const EVENTS_PER_CALL = 6;

/** A graph with fewer nodes left than this finishes in its own workflow, even if the history is full. */
export const MIN_CHUNK_NODES = 200;

/** True if the workers have no storage in common, so that every value is in the history itself. */
export function isInline({ maxValueBytes }: RunContext): boolean {
  return maxValueBytes <= LIMITS.inlineValueBytes;
}

export class HistoryUsage {
  /** All evaluation in this workflow. */
  readonly meter = { work: 0 };
  /** A worker has run ahead. The steps follow it in this workflow and this task, so until then neither is full. */
  isBehind = false;
  private readonly total = { events: 0, bytes: 0, sent: 0 };
  private task = { historyLength: 0, bytes: 0, work: 0 };

  add(events: number, bytes = 0): void {
    this.total.events += events;
    this.total.bytes += bytes;
  }

  /** Counts a payload that the current workflow task will send. */
  addSent(bytes: number, run: RunContext): void {
    const sent = isInline(run) ? bytes : Math.min(bytes, STORED_BYTES);
    this.task.bytes += sent;
    this.total.sent += sent;
  }

  /** Several results may arrive in one workflow task. Only the first of them starts the count again. */
  beginTask(historyLength: number): void {
    if (historyLength !== this.task.historyLength) this.task = { historyLength, bytes: 0, work: this.meter.work };
  }

  /** Once it is full, loops go on in child workflows. `share` asks about a part of the room. */
  isFull(share = 1): boolean {
    const { events, bytes } = this.total;
    if (this.isBehind) return false;
    return Math.max(events / FULL_EVENTS, bytes / FULL_BYTES, this.meter.work / FULL_WORK) >= share;
  }

  /** So far past full that even a few steps are worth a child workflow. */
  isOverfull(run: RunContext): boolean {
    if (this.isBehind) return false;
    return this.total.events >= 2 * FULL_EVENTS || (isInline(run) && this.total.bytes >= FULL_BYTES / 2);
  }

  /** Temporal ends a workflow at 51,200 events or 50 MB. What cannot go on in a child has to fail before that. */
  isExhausted(): boolean {
    return this.total.events >= 35_000 || this.total.sent >= 24 * 1024 * 1024;
  }

  /** The reading of `meter` at which the current workflow task must end. */
  get taskWorkLimit(): number {
    return this.isBehind ? Infinity : this.task.work + TASK_WORK;
  }

  get isTaskMessageFull(): boolean {
    return !this.isBehind && this.task.bytes >= TASK_BYTES;
  }

  get isTaskFull(): boolean {
    return this.isTaskMessageFull || this.meter.work >= this.taskWorkLimit;
  }
}
