/**
 * Makes Temporal's Schedules match qanat.yaml. A project is identified by its task queue, which every worker of its
 * fleet shares and no other project does.
 */

import {
  DAYS_OF_WEEK,
  type DayOfWeek,
  MONTHS,
  type Month,
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  type ScheduleSpec,
} from '@temporalio/client';
import { digest, newRunId } from '../client/start.ts';
import type { Timing, TriggerEntry } from '../project/config/triggers.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/request.ts';
import { SCHEDULE_PREFIX, SLOT_WORKFLOW_TYPE, type Slot } from '../protocol/triggers.ts';
import type { TriggerClient } from './fire.ts';
import { replacementTimes } from './times.ts';

const CATCH_UP_WINDOW = '3650 days';
/** Temporal's calendars end with this century. */
const COMMON_YEARS = [2001, 2002, 2003].map((start) => ({ start, end: 2099, step: 4 }));

export class Schedules {
  /** Temporal's list of schedules lags, so those that this process has made are remembered. */
  private readonly made = new Set<string>();
  private readonly prefix: string;

  constructor(private readonly temporal: TriggerClient) {
    this.prefix = `${SCHEDULE_PREFIX}${digest(temporal.endpoint.taskQueue).slice(0, 12)}/`;
  }

  /** Any number of workers may do this at once. */
  async reconcile(triggers: TriggerEntry[]): Promise<void> {
    const { schedule } = this.temporal.client;
    const wanted = new Set<string>();
    for (const { key, name, timing, catch_up } of triggers) {
      if (!timing) continue;
      const id = this.prefix + newRunId({ pipeline: name }, digest(key).slice(0, 8));
      wanted.add(id);
      this.made.add(id);
      const spec = specOf(timing);
      const slot: Slot =
        catch_up === 'all'
          ? { trigger: key, digest: digest(spec, catch_up), runsAll: true }
          : { trigger: key, digest: digest(spec) };
      await this.put(id, spec, slot);
    }
    const present = new Set(this.made);
    for await (const { scheduleId } of schedule.list()) if (scheduleId.startsWith(this.prefix)) present.add(scheduleId);
    for (const id of [...present].filter((each) => !wanted.has(each))) {
      await schedule.getHandle(id).delete().catch(ignoring(ScheduleNotFoundError));
      this.made.delete(id);
    }
  }

  private async put(scheduleId: string, spec: ScheduleSpec, slot: Slot): Promise<void> {
    const { client, endpoint } = this.temporal;
    const action = {
      type: 'startWorkflow' as const,
      workflowType: SLOT_WORKFLOW_TYPE,
      workflowId: scheduleId,
      taskQueue: endpoint.taskQueue,
      args: [slot],
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    };
    // This decides which times get a `scheduleSlot` workflow. That applies the trigger's own `overlap`.
    const policies = { overlap: slot.runsAll ? 'BUFFER_ALL' : 'SKIP', catchupWindow: CATCH_UP_WINDOW } as const;
    const options = { spec, action, policies };
    const handle = client.schedule.getHandle(scheduleId);
    const found = await handle.describe().catch(ignoring(ScheduleNotFoundError));
    if (!found) await client.schedule.create({ scheduleId, ...options }).catch(ignoring(ScheduleAlreadyRunning));
    // An operator's pause is in `state`, and stays.
    else if ((found.action.args?.[0] as Slot | undefined)?.digest !== slot.digest)
      await handle.update(({ state }) => ({ ...options, state }));
  }
}

/** Temporal joins the fields of one calendar with "and", and its calendars with "or". */
export function specOf(timing: Timing): ScheduleSpec {
  if ('everyMs' in timing) return { intervals: [{ every: timing.everyMs }] };
  const calendars = timing.calendars.map(({ minutes, hours, days, months, weekdays, skipsLeapYears }) => ({
    minute: minutes,
    hour: hours,
    dayOfMonth: days,
    month: months.map((month) => MONTHS[month - 1] as Month),
    dayOfWeek: weekdays.map((day) => DAYS_OF_WEEK[day] as DayOfWeek),
    ...(skipsLeapYears && { year: COMMON_YEARS }),
  }));
  // Temporal leaves out a time that the clocks jump over, and Unix cron does not.
  const replacements = replacementTimes(timing.calendars, timing.timezone).map((local) => ({
    minute: local.getUTCMinutes(),
    hour: local.getUTCHours(),
    dayOfMonth: local.getUTCDate(),
    month: MONTHS[local.getUTCMonth()],
    year: local.getUTCFullYear(),
  }));
  return { calendars: [...calendars, ...replacements], timezone: timing.timezone };
}

const ignoring = (expected: abstract new (...args: never) => Error) => (error: unknown) => {
  if (!(error instanceof expected)) throw error;
};
