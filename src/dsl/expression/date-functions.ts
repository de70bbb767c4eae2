/** Times are ISO 8601 text. Each is read on the clock of its own zone, so the worker's zone changes nothing. */
import type { Dayjs } from 'dayjs';
import { parseDuration, parseTime } from '../../common/duration.ts';
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import libraries from './libraries.cts';
import { checkUnmasked } from './masked.ts';
import { expectString, mismatch } from './values.ts';
import { charge } from './work.ts';

const TIME = /^([1-9]\d{3}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(\.\d{1,9})?)?) ?(Z|[+-]\d\d:\d\d)?)?$/;
const CALENDAR_SPAN = /^(\d{1,6}) ?(w|mo|y)$/;
const CALENDAR_UNITS = { w: 'week', mo: 'month', y: 'year' } as const;
const TOKENS = 'YYYY YY MMMM MMM MM M DD D dddd ddd HH H hh h mm m ss s SSS A a Z'.split(' ');
/** Text in brackets, or a run of one letter. */
const PIECE = /\[[^[\]]+\]|([A-Za-z])\1*|[%[]/g;
const WORK = 120;

interface Time {
  /** What the clock in its zone shows. */
  clock: Dayjs;
  /** As it is written. */
  zone?: string;
  hasTime: boolean;
  hasFraction: boolean;
}

function readTime(who: string, value: Json): Time {
  const text = expectString(who, value, '');
  charge(WORK + (text.length >> 3));
  checkUnmasked(who, text);
  const [, day, time, fraction, zone] = TIME.exec(text.trim()) ?? [];
  const ms = parseTime(`${day}T${time ?? '00:00'}Z`);
  if (ms === undefined || parseTime(`${day}T00:00${zone ?? 'Z'}`) === undefined)
    throw mismatch(who, 'an ISO 8601 time such as 2030-01-31T09:00:00Z, or a date such as 2030-01-31', value);
  return { clock: libraries.dayjs().utc(ms), zone, hasTime: time !== undefined, hasFraction: fraction !== undefined };
}

/** The result has the form and the zone of the time that was given. */
export function dateAdd(time: Json, duration: Json): string {
  const { clock, zone = '', hasTime, hasFraction } = readTime('date_add()', time);
  const written = typeof duration === 'object' ? '' : String(duration);
  const [sign, span] = [written.startsWith('-') ? -1 : 1, written.replace(/^[+-]/, '')];
  charge(span.length);
  const [, count, unit] = CALENDAR_SPAN.exec(span) ?? [];
  const amount = unit ? Number(count) : parseDuration(span);
  if (amount === undefined) throw mismatch('date_add()', 'a duration such as 90s, 1h30m, -7d, 2w, 1mo or 1y', duration);
  const sum = clock.add(sign * amount, CALENDAR_UNITS[unit as keyof typeof CALENDAR_UNITS] ?? 'millisecond');
  if (!(sum.year() >= 1000 && sum.year() <= 9999))
    throw new QanatError('expression', 'The result of date_add() is outside the years 1000 to 9999.');
  const iso = sum.toISOString();
  if (!hasTime && iso.endsWith('T00:00:00.000Z')) return iso.slice(0, 10);
  return iso.slice(0, hasFraction || sum.millisecond() > 0 ? -1 : -5) + zone;
}

export function dateFormat(time: Json, pattern: Json): string {
  const { clock, zone } = readTime('date_format()', time);
  const source = expectString("date_format()'s pattern", pattern);
  charge(8 * source.length);
  checkPattern(source);
  return source.replace(PIECE, (piece) => {
    if (piece !== 'Z') return piece === 'T' ? piece : clock.format(piece);
    if (zone === undefined) throw mismatch("date_format()'s Z", 'a time with a zone', time);
    return zone === 'Z' ? '+00:00' : zone;
  });
}

/** The library would copy what it does not know, such as `yyyy` or `%`, into the result. */
export function checkPattern(pattern: string): void {
  const wrong = pattern.match(PIECE)?.find((piece) => !/^(\[.|T$)/s.test(piece) && !TOKENS.includes(piece));
  if (wrong === undefined) return;
  throw new QanatError(
    'expression',
    `'${wrong}' has no meaning in a pattern of date_format(), such as 'YYYY-MM-DD HH:mm:ss'. ` +
      `The letters are ${TOKENS.join(' ')}. Put other text in [brackets].`,
  );
}
