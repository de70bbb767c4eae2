/** Which due time of a schedule a `scheduleSlot` workflow stands for. Temporal starts it for the time `first`. */
import type { Client } from '@temporalio/client';
import { msToTs, tsToMs } from '@temporalio/common';
import { GRPC, grpcCodeOf } from '../client/connection/errors.ts';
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
  const { schedule, info } = await workflowService
    .describeSchedule({ namespace, scheduleId: scheduleOf(workflowId, first) })
    .catch((error) => (grpcCodeOf(error) === GRPC.notFound ? { schedule: null, info: null } : Promise.reject(error)));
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
