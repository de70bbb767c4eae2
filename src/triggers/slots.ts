import type { Client } from '@temporalio/client';
import { msToTs, tsToMs } from '@temporalio/common';
import type { TriggerEntry } from '../project/config/triggers.ts';
import { hasSetHours, isoSeconds, wallClock } from './times.ts';

/** Of the slots from `first` until now, the last. `workflowId` is that of `first`: its schedule's id, and its time. */
export async function latestSlot(client: Client, workflowId: string, first: string): Promise<string> {
  const schedule = { namespace: client.options.namespace, scheduleId: workflowId.slice(0, -first.length - 1) };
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
 * What tells a slot from the others. When the clocks go back, Temporal fires a time of day twice and Unix cron once,
 * so a slot at a set hour goes by its local time.
 */
export function slotName({ timing }: TriggerEntry, due: string): string {
  if (!timing || 'everyMs' in timing || !timing.calendars.some(hasSetHours)) return due;
  return isoSeconds(wallClock(timing.timezone)(Date.parse(due)));
}
