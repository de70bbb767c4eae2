import { expect, test } from '@jest/globals';
import { readConfig } from '../../src/project/config/read.ts';
import { scheduleNamed, timesBetween } from '../../src/triggers/by-hand.ts';
import { project } from '../support/project.ts';
import { config, registered, resultOf } from './support.ts';

const TRIGGERS = [
  '{name: nightly, pipeline: job, schedule: "30 0 * * *", timezone: Europe/Paris, enabled: false}',
  '{name: often, pipeline: job, schedule: 1s, enabled: false}',
  '{pipeline: job, event: Ping}',
];
const { triggers } = readConfig(config(TRIGGERS));
const between = (name: string, from: string, to: string) =>
  timesBetween(scheduleNamed(name, triggers), from, to, Date.parse('2026-06-01T00:00Z'));

test("a span includes both ends, and a date is that whole day in the schedule's zone", () => {
  const times = ['2026-03-27T23:30:00Z', '2026-03-28T23:30:00Z', '2026-03-29T22:30:00Z'];
  expect(between('nightly', '2026-03-28', '2026-03-30')).toEqual(times);
  expect(between('nightly', times[0]!, '2026-03-30T00:30+02:00')).toEqual(times);
});

test.each([
  ['nightly', 'yesterday', '2026-01-02', /--from must be a date or a time/],
  ['nightly', '2026-01-01', '2026-02-30', /--to must be/],
  ['nightly', '2026-01-01T00:00', '2026-01-02', /with its zone/],
  ['nightly', '2026-01-03', '2026-01-02', /before --from/],
  ['nightly', '2026-01-01T10:00Z', '2026-01-01T11:00Z', /has no time/],
  ['nightly', '2026-05-30', '2026-06-05', /still to come/],
  ['nightly', '0001-01-01', '2026-01-01', /limit of 1000/],
  ['often', '2020-01-01', '9999-01-01', /limit of 1000/],
  ['nigthly', '', '', /Did you mean 'nightly'/],
  ['Ping', '', '', /no schedule/],
])('%s from %s to %s is refused', (name, from, to, message) => {
  expect(() => between(name, from, to)).toThrow(message);
});

test('`qanat trigger` runs the slots of a span in turn and once, and fires now as often as it is asked', async () => {
  const command = 'echo "in $T" >> log; sleep 0.1; echo out >> log';
  const job = registered('job', `[{shell: {command: '${command}', env: {T: !expr run.trigger.scheduled_at}}}]`);
  const p = await project({ ...job, 'qanat.yaml': config(TRIGGERS) });
  const trigger = async (...args: string[]) => {
    const { data } = JSON.parse((await p.cli(['trigger', 'nightly', ...args, '--json'])).stdout);
    await Promise.all(data.run_ids.map((id: string) => resultOf(p, id)));
    return data;
  };
  await trigger('--from', '2026-01-02', '--to', '2026-01-04');
  const { slots } = await trigger('--from', '2026-01-04', '--to', '2026-01-05');
  expect(slots.map(({ duplicate }: any) => duplicate)).toEqual([true, false]);
  expect(p.lines('log')).toEqual([1, 2, 3, 4].flatMap((day) => [`in 2026-01-0${day}T23:30:00Z`, 'out']));

  await Promise.all([trigger(), trigger()]);
  expect(p.lines('log')).toHaveLength(12);
  expect(await p.cli(['trigger', 'nightly', '--from', '2026-01-02'])).toMatchObject({ code: 2 });
});
