import { randomUUID } from 'node:crypto';
import { beforeAll, expect, test } from '@jest/globals';
import { msToTs, tsToMs } from '@temporalio/common';
import fc from 'fast-check';
import { parseCron } from '../../src/project/config/cron.ts';
import type { Timing } from '../../src/project/config/triggers.ts';
import { specOf } from '../../src/triggers/schedules.ts';
import { nextTimes } from '../../src/triggers/times.ts';
import { project, type TestProject } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({}, { worker: false });
});

type Field = { text: string; has(value: number): boolean };

/** A field as it is written, beside what it means. */
function field(min: number, max: number, words: string[] = []): fc.Arbitrary<Field> {
  const value = fc.integer({ min, max });
  const item = fc
    .tuple(fc.nat(3), value, value, fc.integer({ min: 1, max: 9 }), fc.boolean())
    .map(([form, a, b, step, named]) => {
      const [from, to] = [Math.min(a, b), Math.max(a, b)];
      const word = (number: number) => (named && words[number - min]) || String(number);
      return [
        { text: word(a), has: (n: number) => n === a },
        { text: `${word(from)}-${word(to)}`, has: (n: number) => n >= from && n <= to },
        { text: `${from}-${to}/${step}`, has: (n: number) => n >= from && n <= to && (n - from) % step === 0 },
        { text: step === 1 ? '*' : `*/${step}`, has: (n: number) => (n - min) % step === 0 },
      ][form]!;
    });
  return fc.array(item, { minLength: 1, maxLength: 3 }).map((items) => ({
    text: items.map(({ text }) => text).join(','),
    has: (n) => items.some(({ has }) => has(n)),
  }));
}

const MONTHS = 'JAN Feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const WEEKDAYS = 'SUN Mon tue wed thu fri sat'.split(' ');
const lines = fc.tuple(field(0, 59), field(0, 23), field(1, 28), field(1, 12, MONTHS), field(0, 7, WEEKDAYS));
const textOf = (fields: Field[]) => fields.map(({ text }) => text).join(' ');

/** The next times in UTC, by trying one after another. */
function reference([minute, hour, day, month, weekday]: Field[], after: number, count: number): number[] {
  const times: number[] = [];
  for (let time = after - (after % 60_000) + 60_000; times.length < count; time += 60_000) {
    const date = new Date(time);
    const onDay = day!.has(date.getUTCDate());
    const onWeekday = weekday!.has(date.getUTCDay()) || (date.getUTCDay() === 0 && weekday!.has(7));
    const isDue = day!.text[0] === '*' || weekday!.text[0] === '*' ? onDay && onWeekday : onDay || onWeekday;
    if (!isDue || !month!.has(date.getUTCMonth() + 1)) time += 86_340_000 - (time % 86_400_000);
    else if (hour!.has(date.getUTCHours()) && minute!.has(date.getUTCMinutes())) times.push(time);
  }
  return times;
}

const timing = (line: string, timezone = 'UTC') => ({ calendars: parseCron(line), timezone });
const next = (line: string, after: string, timezone?: string) =>
  nextTimes(timing(line, timezone), Date.parse(after), 3).map((time) => new Date(time).toISOString().slice(0, 16));

test('the next times of any cron line are those of a plain matcher', () => {
  const property = fc.property(lines, fc.integer({ min: 1.7e12, max: 2e12 }), (fields, after) => {
    expect(nextTimes(timing(textOf(fields)), after, 40)).toEqual(reference(fields, after, 40));
  });
  fc.assert(property, { seed: 6, numRuns: 300 });
});

/** When the server would fire a schedule, between two times. */
async function temporalTimes(given: Timing, from: number, to: number): Promise<number[]> {
  const client = await p.temporal();
  const scheduleId = randomUUID();
  const action = { type: 'startWorkflow', workflowType: 'none', taskQueue: p.taskQueue } as const;
  const handle = await client.schedule.create({ scheduleId, spec: specOf(given), action, state: { paused: true } });
  const window = { startTime: msToTs(from), endTime: msToTs(to) };
  const listed = await client.workflowService.listScheduleMatchingTimes({
    namespace: 'default',
    scheduleId,
    ...window,
  });
  await handle.delete();
  return listed.startTime.map((time) => tsToMs(time));
}

test('Temporal fires any cron line at the times of a plain matcher', async () => {
  const after = Date.parse('2040-01-01T00:00:30Z');
  for (const fields of fc.sample(lines, { seed: 7, numRuns: 12 })) {
    const expected = reference(fields, after, 200);
    expect(await temporalTimes(timing(textOf(fields)), after, expected.at(-1)! + 1000)).toEqual(expected);
  }
});

test('a nightly run is not lost when the clocks go forward over its time', async () => {
  const nightly = timing('30 2 * * *', 'Europe/Paris');
  const march = Date.UTC(new Date().getUTCFullYear() + 1, 2);
  const fired = await temporalTimes(nightly, march, march + 40 * 86_400_000);
  expect(fired).toHaveLength(40);
  expect(nextTimes(nightly, march, 40)).toEqual(fired);
});

test('a time of day follows its zone when the clocks change, and comes once when they go back', () => {
  expect(next('0 9 * * *', '2027-03-27', 'Europe/Paris')).toEqual([
    '2027-03-27T08:00',
    '2027-03-28T07:00',
    '2027-03-29T07:00',
  ]);
  expect(next('30 2 * * *', '2027-10-30', 'Europe/Paris')).toEqual([
    '2027-10-30T00:30',
    '2027-10-31T00:30',
    '2027-11-01T01:30',
  ]);
  expect(next('0 0 * * fri-sun', '2027-01-01', 'America/New_York')).toEqual([
    '2027-01-01T05:00',
    '2027-01-02T05:00',
    '2027-01-03T05:00',
  ]);
});

test.each([
  ['0 0 L * *', (date: Date) => new Date(date.getTime() + 86_400_000).getUTCDate() === 1],
  ['0 0 * * 2#2', (date: Date) => date.getUTCDay() === 2 && Math.ceil(date.getUTCDate() / 7) === 2],
  ['0 0 * * Sun#5,7#1', (date: Date) => date.getUTCDay() === 0 && [1, 5].includes(Math.ceil(date.getUTCDate() / 7))],
  [
    '0 0 15,l feb mon#1',
    (date: Date) =>
      date.getUTCMonth() === 1 &&
      (date.getUTCDate() === 15 ||
        new Date(date.getTime() + 86_400_000).getUTCDate() === 1 ||
        (date.getUTCDay() === 1 && date.getUTCDate() <= 7)),
  ],
])('%s fires on the right days of five years, here and in Temporal', async (line, isDue) => {
  const days = Array.from({ length: 5 * 365 }, (_, day) => Date.UTC(2039, 0, 1 + day));
  const expected = days.filter((day) => isDue(new Date(day)));
  expect(nextTimes(timing(line), days[0]! - 1, 1000, days.at(-1))).toEqual(expected);
  expect(await temporalTimes(timing(line), days[0]! - 1000, days.at(-1)! + 1000)).toEqual(expected);
});
