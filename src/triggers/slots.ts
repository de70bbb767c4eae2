/** Which due time of a schedule a `scheduleSlot` workflow stands for. Temporal starts it for the time `first`. */
import type { Client } from '@temporalio/client';
import { msToTs, tsToMs } from '@temporalio/common';
import { unlessGone } from '../client/inspect/runs.ts';
import type { Timing, TriggerEntry } from '../project/config/triggers.ts';
import { hasFixedHours, isoSeconds, nextTimes, wallClock } from './times.ts';

/** How far the start of a workflow may be from its due time, and still be on time. */
const ON_TIME_MS = 1000;

/** The workflow's id is the schedule's, followed by `first`. */
const scheduleOf = (workflowId: string, first: string) => workflowId.slice(0, -first.length - 1);

/**
 * Temporal does not mark a backfill. But it starts a slot late by itself only when it was down at that time. So a late
 * start is a backfill if the schedule did not exist then, is paused, has started another slot since, or has more waiting.
 */
export async function isBackfill(
  { workflowService, options: { namespace } }: Client,
  { workflowId, runId }: { workflowId: string; runId: string },
  first: string,
): Promise<boolean> {
  const scheduleId = scheduleOf(workflowId, first);
  const { schedule, info } = (await unlessGone(workflowService.describeSchedule({ namespace, scheduleId }))) ?? {};
  const due = Date.parse(first);
  const since = (info?.recentActions ?? []).filter(({ actualTime }) => tsToMs(actualTime) >= due);
  const own = since.find(({ startWorkflowResult }) => startWorkflowResult?.runId === runId);
  if (!info || (own && tsToMs(own.actualTime) < due + ON_TIME_MS)) return false;
  const hasOthers = since.some((action) => action !== own) || Number(info.bufferSize) > 0;
  return due < tsToMs(info.createTime) || schedule?.state?.paused === true || hasOthers;
}

/** Whether qanat.yaml has this due time, and had no later one when the workflow started. */
export function isCurrentSlot(timing: Timing, due: string, started: Date): boolean {
  const time = Date.parse(due);
  const [own, next = Infinity] = nextTimes(timing, time - 1, 2);
  return own === time && time <= Date.now() && next > started.getTime() - ON_TIME_MS;
}

/** Whether qanat.yaml has this due time, and the schedule existed then. With `catch_up: all`, such a slot runs anyway. */
export async function isPastSlot(client: Client, workflowId: string, timing: Timing, due: string): Promise<boolean> {
  const time = Date.parse(due);
  const schedule = { namespace: client.options.namespace, scheduleId: scheduleOf(workflowId, due) };
  const { info } = (await unlessGone(client.workflowService.describeSchedule(schedule))) ?? {};
  return !!info && tsToMs(info.createTime) <= time && time <= Date.now() && nextTimes(timing, time - 1, 1)[0] === time;
}

/**
 * A schedule holds a thousand waiting slots, and drops any more. So the workflow for the slot after such a gap first fires
 * the dropped ones. Gives the earliest of those that is after `done`, or else `first`.
 */
export async function nextToCatchUp(
  client: Client,
  workflowId: string,
  timing: Timing,
  first: string,
  done?: string,
): Promise<string> {
  const schedule = { namespace: client.options.namespace, scheduleId: scheduleOf(workflowId, first) };
  const { info } = (await unlessGone(client.workflowService.describeSchedule(schedule))) ?? {};
  const before = info?.recentActions?.findLast((action) => action.startWorkflowResult?.workflowId !== workflowId);
  const dropped = Number(info?.bufferDropped ?? 0);
  if (!before || dropped === 0 || tsToMs(before.scheduleTime) < tsToMs(info?.createTime)) return first;
  // They came due while the slot before them was still waiting. That tells them from the slots of a pause.
  const until = Math.min(tsToMs(before.actualTime), Date.parse(first) - 1);
  const gap = nextTimes(timing, tsToMs(before.scheduleTime), dropped + 1, until);
  const next = gap.length > dropped ? undefined : gap.find((time) => done === undefined || time > Date.parse(done));
  return next === undefined ? first : isoSeconds(next);
}

/** The last due time from `first` until now. */
export async function latestSlot(client: Client, workflowId: string, first: string): Promise<string> {
  const schedule = { namespace: client.options.namespace, scheduleId: scheduleOf(workflowId, first) };
  const [since, now] = [Date.parse(first), Date.now()];
  // The server lists a thousand times at most, so the search goes back from now.
  for (let span = 60_000; ; span *= 8) {
    const window = { startTime: msToTs(Math.max(since, now - span)), endTime: msToTs(now) };
    // A schedule that is gone has no later slot.
    const listed = await client.workflowService.listScheduleMatchingTimes({ ...schedule, ...window }).catch(() => {});
    const last = listed?.startTime.at(-1);
    if (last) return isoSeconds(tsToMs(last));
    if (!listed || now - span <= since) return first;
  }
}

/**
 * The unique name of a due time. When the clocks go back, Temporal fires a time of day twice and Unix cron once,
 * so a schedule with fixed hours uses the local time.
 */
export function slotName({ timing }: TriggerEntry, due: string): string {
  if (!timing || 'everyMs' in timing || !timing.calendars.some(hasFixedHours)) return due;
  return isoSeconds(wallClock(timing.timezone)(Date.parse(due)));
}
