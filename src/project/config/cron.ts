import { QanatError } from '../../common/errors.ts';

const FIELDS = [
  { name: 'minute', min: 0, max: 59, words: [] },
  { name: 'hour', min: 0, max: 23, words: [] },
  { name: 'day of the month', min: 1, max: 31, words: [] },
  { name: 'month', min: 1, max: 12, words: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { name: 'weekday', min: 0, max: 7, words: 'sun mon tue wed thu fri sat'.split(' ') },
];

type Field = (typeof FIELDS)[number];

const SHORTHANDS = new Map([
  ['@hourly', '0 * * * *'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@weekly', '0 0 * * 0'],
  ['@monthly', '0 0 1 * *'],
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
]);

const LONGEST_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** `L`, the last day of the month. */
const LAST_DAYS: Partial<Calendar>[] = [
  { days: [31] },
  { days: [30], months: [4, 6, 9, 11] },
  { days: [29], months: [2] },
  { days: [28], months: [2], skipsLeapYears: true },
];

/** A time matches when each of its fields is listed. Months count from 1, and weekdays from Sunday as 0. */
export interface Calendar {
  minutes: number[];
  hours: number[];
  days: number[];
  months: number[];
  weekdays: number[];
  skipsLeapYears?: true;
}

/** Reads a Unix cron line. A time matches the line if it matches any of the calendars. Throws `invalid`. */
export function parseCron(line: string): Calendar[] {
  const text = line.trim().toLowerCase();
  const parts = (SHORTHANDS.get(text) ?? text).split(/\s+/);
  if (parts.length !== FIELDS.length)
    throw new QanatError(
      'invalid',
      'A schedule is an interval such as 15m, or five cron fields (minute hour day month weekday) such as "0 9 * * 1-5".',
    );
  const items = parts.map((part) => part.split(','));
  const [minutes = [], hours = [], days = [], months = [], week = []] = FIELDS.map((field, index) =>
    ascending((items[index] ?? []).flatMap((item) => (isSpecial(item, field) ? [] : expand(item, field)))),
  );
  const always = { minutes, hours, days: range(1, 31), months, weekdays: range(0, 6) };
  const byDay = [{ days }, ...(items[2]?.includes('l') ? LAST_DAYS : [])].map((part) => narrow(always, part));
  const nth = (items[4] ?? []).filter((item) => item.includes('#')).map(nthWeekday);
  const byWeekday = [{ weekdays: week.map((day) => day % 7) }, ...nth].map((part) => narrow(always, part));

  // As in Vixie cron, a field that starts with a star does not count as set, even with a step.
  const isEither = !parts[2]?.startsWith('*') && !parts[4]?.startsWith('*');
  const calendars = isEither
    ? [...byDay, ...byWeekday]
    : byDay.flatMap((calendar) => byWeekday.map((other) => narrow(calendar, other)));
  const possible = calendars.filter(
    ({ days: [first = Infinity], months, weekdays }) =>
      weekdays.length > 0 && months.some((month) => first <= (LONGEST_MONTHS[month - 1] ?? 0)),
  );
  if (possible.length > 0) return possible;
  throw new QanatError('invalid', 'This schedule never runs: none of its months has such a day.');
}

/** Keeps the days that `part` has too. */
function narrow(calendar: Calendar, part: Partial<Calendar>): Calendar {
  const common = (key: 'days' | 'months' | 'weekdays') =>
    calendar[key].filter((each) => part[key]?.includes(each) ?? true);
  return { ...calendar, ...part, days: common('days'), months: common('months'), weekdays: common('weekdays') };
}

function isSpecial(item: string, field: Field): boolean {
  return field === FIELDS[2] ? item === 'l' : field === FIELDS[4] && item.includes('#');
}

/** The second Tuesday, `2#2`, is the Tuesday among the days 8 to 14. */
function nthWeekday(item: string): Partial<Calendar> {
  const [, weekday, nth] = /^(\w+)#([1-5])$/.exec(item) ?? [];
  if (weekday === undefined)
    throw new QanatError(
      'invalid',
      `'${item}' is not a valid weekday in a cron line: expected one weekday and #1 to #5.`,
    );
  const weekdays = expand(weekday, FIELDS[4] as Field).map((day) => day % 7);
  return { weekdays, days: range(7 * Number(nth) - 6, 7 * Number(nth)) };
}

function expand(item: string, { name, min, max, words }: Field): number[] {
  const wrong = (why: string) => new QanatError('invalid', `'${item}' is not a valid ${name} in a cron line: ${why}.`);
  const numberOf = (word: string) => {
    const value = /^\d+$/.test(word) ? Number(word) : min + (words as string[]).indexOf(word);
    if (value >= min && value <= max) return value;
    throw wrong(`expected ${min} to ${max}${words.length > 0 ? `, or ${words[0]} to ${words.at(-1)}` : ''}`);
  };
  const [whole, first, last, step] = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(item) ?? [];
  if (!whole) throw wrong('expected *, a value or a range such as 1-5, with an optional step such as /2');
  if (Number(step) === 0) throw wrong('a step is at least 1');
  const from = first ? numberOf(first) : min;
  const to =
    last === 'sun' && words.includes(last) && from > 0 ? max : last ? numberOf(last) : first && !step ? from : max;
  if (to < from) throw wrong('the range runs backwards. Write two ranges, with a comma between them');
  return range(from, to).filter((value) => (value - from) % Number(step ?? 1) === 0);
}

const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const ascending = (values: number[]) => [...new Set(values)].sort((a, b) => a - b);
