/** Calculates the due times of a schedule, without a server. */
import type { Calendar } from '../project/config/cron.ts';
import type { Timing } from '../project/config/triggers.ts';

const DAY_MS = 86_400_000;
/** The 29th of February falls on a given weekday at least this often. */
const HORIZON_DAYS = 41 * 366;
const REPLACEMENT_DAYS = 3 * 366;

type Clock = (ms: number) => number;

export const isoSeconds = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

/** Gives what the clocks of a time zone show at an instant, as if that were a time in UTC. */
export function wallClock(timeZone: string): Clock {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return (ms) => {
    const [, sign, hours = 0, minutes = 0] = /GMT(\D)(\d+):(\d+)/.exec(format.format(ms)) ?? [];
    return ms + (sign === '+' ? 1 : -1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  };
}

/** The first `count` times after `after`, and not after `until`. An interval counts from 1970, as Temporal's does. */
export function nextTimes(timing: Timing, after: number, count: number, until = Infinity): number[] {
  if ('everyMs' in timing) {
    const passed = Math.floor(after / timing.everyMs);
    const times = Array.from({ length: count }, (_, index) => (passed + index + 1) * timing.everyMs);
    return times.filter((time) => time <= until);
  }
  const wall = wallClock(timing.timezone);
  const firstDay = Math.floor(wall(after) / DAY_MS) - 1;
  const times: number[] = [];
  const lastDay = Math.min(firstDay + count * HORIZON_DAYS, until / DAY_MS + 1);
  for (let day = firstDay; times.length < count && day <= lastDay; day++) {
    const calendar = timing.calendars.find((each) => hasDay(each, new Date(day * DAY_MS)));
    if (calendar) times.push(...timesOn(day * DAY_MS, calendar, wall).filter((time) => time > after && time <= until));
  }
  return times.slice(0, count);
}

function hasDay({ days, months, weekdays, skipsLeapYears }: Calendar, date: Date): boolean {
  if (skipsLeapYears && new Date(Date.UTC(date.getUTCFullYear(), 1, 29)).getUTCDate() === 29) return false;
  return (
    days.includes(date.getUTCDate()) && months.includes(date.getUTCMonth() + 1) && weekdays.includes(date.getUTCDay())
  );
}

/** When the clocks go back, a fixed hour is due once. When they jump over it, a replacement time is due. */
function timesOn(midnight: number, calendar: Calendar, wall: Clock): number[] {
  const offsets = [...new Set(offsetsAround(midnight, wall))];
  const times = localTimes(midnight, calendar).flatMap((local) =>
    offsets
      .map((offset) => local - offset)
      .filter((time) => offsets.length === 1 || wall(time) === local)
      .slice(0, hasFixedHours(calendar) ? 1 : 2),
  );
  return [...new Set([...times, ...replacementOn(midnight, calendar, wall)])].sort((a, b) => a - b);
}

/** The first time of this day that the clocks jump over, if any, as the instant that it would have been. */
function replacementOn(midnight: number, calendar: Calendar, wall: Clock): number[] {
  const [before, after] = offsetsAround(midnight, wall);
  if (after <= before || !hasFixedHours(calendar)) return [];
  const isSkipped = (local: number) => wall(local - before) !== local && wall(local - after) !== local;
  const skipped = localTimes(midnight, calendar).find(isSkipped);
  return skipped === undefined ? [] : [skipped - before];
}

/** The local times, in this year and the next few, that replace the times that the clocks jump over. */
export function replacementTimes(calendars: Calendar[], timezone: string): Date[] {
  const wall = wallClock(timezone);
  const start = Date.UTC(new Date().getUTCFullYear());
  return Array.from({ length: REPLACEMENT_DAYS }, (_, day) => start + day * DAY_MS).flatMap((midnight) => {
    const calendar = calendars.find((each) => hasDay(each, new Date(midnight)));
    return calendar ? replacementOn(midnight, calendar, wall).map((time) => new Date(wall(time))) : [];
  });
}

export const hasFixedHours = ({ hours }: Calendar): boolean => hours.length < 24;

function offsetsAround(midnight: number, wall: Clock): [before: number, after: number] {
  const [before, after] = [midnight - DAY_MS, midnight + 2 * DAY_MS];
  return [wall(before) - before, wall(after) - after];
}

function localTimes(midnight: number, { hours, minutes }: Calendar): number[] {
  return hours.flatMap((hour) => minutes.map((minute) => midnight + (hour * 60 + minute) * 60_000));
}
