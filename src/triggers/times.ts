/** When a schedule comes due, worked out with no server. */
import type { Calendar } from '../project/cron.ts';
import type { Timing } from '../project/trigger-config.ts';

const DAY_MS = 86_400_000;
/** The 29th of February falls on a given weekday at least this often. */
const HORIZON_DAYS = 41 * 366;

export const isoSeconds = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

/** Gives what the clocks of a time zone show at an instant, as if that were a time in UTC. */
export function wallClock(timeZone: string): (ms: number) => number {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return (ms) => {
    const [, sign, hours = 0, minutes = 0] = /GMT(\D)(\d+):(\d+)/.exec(format.format(ms)) ?? [];
    return ms + (sign === '+' ? 1 : -1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  };
}

/** The first `count` times after `after`. An interval counts from the epoch, as Temporal's does. */
export function nextTimes(timing: Timing, after: number, count: number): number[] {
  if ('everyMs' in timing) {
    const passed = Math.floor(after / timing.everyMs);
    return Array.from({ length: count }, (_, index) => (passed + index + 1) * timing.everyMs);
  }
  const wall = wallClock(timing.timezone);
  const firstDay = Math.floor(wall(after) / DAY_MS) - 1;
  const times: number[] = [];
  for (let day = firstDay; times.length < count && day < firstDay + count * HORIZON_DAYS; day++) {
    const calendar = timing.calendars.find((each) => hasDay(each, new Date(day * DAY_MS)));
    if (calendar) times.push(...timesOn(day * DAY_MS, calendar, wall).filter((time) => time > after));
  }
  return times.slice(0, count);
}

function hasDay({ days, months, weekdays }: Calendar, date: Date): boolean {
  return (
    days.includes(date.getUTCDate()) && months.includes(date.getUTCMonth() + 1) && weekdays.includes(date.getUTCDay())
  );
}

/** On the day that the clocks change, a time of day may come twice or not at all. */
function timesOn(midnight: number, { hours, minutes }: Calendar, wall: (ms: number) => number): number[] {
  const offsets = [...new Set([midnight - DAY_MS, midnight + 2 * DAY_MS].map((near) => wall(near) - near))];
  return hours
    .flatMap((hour) => minutes.map((minute) => midnight + (hour * 60 + minute) * 60_000))
    .flatMap((local) =>
      offsets
        .map((offset) => local - offset)
        .filter((time) => offsets.length === 1 || wall(time) === local)
        .slice(0, hours.length === 24 ? 2 : 1),
    )
    .sort((a, b) => a - b);
}
