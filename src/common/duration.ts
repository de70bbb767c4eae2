/** Durations and times as users write them. */
import type { Json } from './json.ts';
import { LIMITS } from './limits.ts';
import { preview } from './text.ts';

/** Node runs a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const SECONDS = /^\d+(\.\d+)? ?$/;
const WITH_UNITS = /^(\d+(\.\d+)? ?(ms|s|m|h|d) ?)+$/;
const PART = /([\d.]+) ?(ms|s|m|h|d)/g;
const RATE = /^(\d{1,9}(?:\.\d{1,3})?) ?\/ ?([smh])$/;
/** A time without a zone would mean another moment on each machine. */
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d)$/;

/** Milliseconds, from a number of seconds or a text such as `300ms`, `90s`, `15m`, `1h30m` or `1d`; else `undefined`. */
export function parseDuration(value: unknown): number | undefined {
  if (typeof value !== 'number' && typeof value !== 'string') return undefined;
  const text = SECONDS.test(String(value)) ? `${value}s` : String(value);
  if (!WITH_UNITS.test(text)) return undefined;
  let exact = 0;
  for (const [, count, unit] of text.matchAll(PART)) exact += Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS];
  // A short time must not round to 0, which timers read as "none".
  const ms = exact > 0 ? Math.max(1, Math.round(exact)) : 0;
  return Number.isSafeInteger(ms) ? ms : undefined;
}

/** The milliseconds from one start to the next, from a rate such as `20/s`, `100/m` or `1000/h`; else `undefined`. */
export function parseRate(value: unknown): number | undefined {
  const [, count, unit] = (typeof value === 'string' && RATE.exec(value)) || [];
  return Number(count) > 0 ? UNIT_MS[unit as keyof typeof UNIT_MS] / Number(count) : undefined;
}

/** Unix milliseconds, from an ISO 8601 time with its zone; else `undefined`. */
export function parseTime(value: unknown): number | undefined {
  const [, day, time, zone] = (typeof value === 'string' && TIME.exec(value.trim())) || [];
  const ms = Date.parse(`${day}T${time}${zone}`);
  // `Date.parse` reads 30 February as a day in March.
  return !Number.isNaN(ms) && new Date(`${day}T00:00Z`).toISOString().startsWith(day as string) ? ms : undefined;
}

/** A `problem` is the end of a sentence that starts with the name of the key. */
export type ReadTime = { ms: number } | { problem: string };

export function readSleepDuration(value: Json): ReadTime {
  const ms = parseDuration(value);
  if (ms === undefined)
    return { problem: `must be seconds, or a duration such as 90s or 1h30m, not ${preview(value, 60)}.` };
  return withinSleepLimit(ms, ms);
}

export function readSleepTime(value: Json, now: number): ReadTime {
  const ms = parseTime(value);
  if (ms === undefined)
    return { problem: `must be a time with its zone, such as 2030-01-31T09:00:00Z, not ${preview(value, 60)}.` };
  return withinSleepLimit(ms, ms - now);
}

export function withinSleepLimit(ms: number, waitMs: number): ReadTime {
  if (waitMs <= LIMITS.sleepDays * UNIT_MS.d) return { ms };
  return { problem: `is further away than the limit of ${LIMITS.sleepDays} days for one wait.` };
}
