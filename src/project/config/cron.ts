import { QanatError } from '../../common/errors.ts';

const FIELDS = [
  { name: 'minute', min: 0, max: 59, words: [] },
  { name: 'hour', min: 0, max: 23, words: [] },
  { name: 'day of the month', min: 1, max: 31, words: [] },
  { name: 'month', min: 1, max: 12, words: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { name: 'weekday', min: 0, max: 7, words: 'sun mon tue wed thu fri sat'.split(' ') },
];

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

/** A time matches when each of its fields is listed. Months count from 1, and weekdays from Sunday as 0. */
export interface Calendar {
  minutes: number[];
  hours: number[];
  days: number[];
  months: number[];
  weekdays: number[];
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
  const [minutes = [], hours = [], days = [], months = [], week = []] = FIELDS.map((field, index) =>
    ascending((parts[index] ?? '').split(',').flatMap((item) => expand(item, field))),
  );
  const all = { minutes, hours, days, months, weekdays: ascending(week.map((day) => day % 7)) };

  // As in Vixie cron, a field that starts with a star does not count as set, even with a step.
  const isEither = !parts[2]?.startsWith('*') && !parts[4]?.startsWith('*');
  const calendars = isEither
    ? [
        { ...all, weekdays: range(0, 6) },
        { ...all, days: range(1, 31) },
      ]
    : [all];
  const possible = calendars.filter(({ days: [first = 1] }) =>
    months.some((m) => first <= (LONGEST_MONTHS[m - 1] ?? 0)),
  );
  if (possible.length > 0) return possible;
  throw new QanatError('invalid', 'This schedule never runs: none of its months has such a day.');
}

function expand(item: string, { name, min, max, words }: (typeof FIELDS)[number]): number[] {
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
