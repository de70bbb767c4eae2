import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { freePort } from '../../src/embedded/server.ts';
import { EmbeddedProject } from '../embedded/embedded-project.ts';
import { project, type TestProject, until } from '../support/project.ts';
import { config, isListening, notes, PIPELINES, post, SECRET } from './support.ts';

async function schedulesOf(p: TestProject) {
  const { schedule } = await p.temporal();
  const found = [];
  for await (const { scheduleId } of schedule.list()) {
    const described = await schedule
      .getHandle(scheduleId)
      .describe()
      .catch(() => {});
    if (described?.action.taskQueue === p.taskQueue) found.push(described);
  }
  return found;
}

async function retire(p: TestProject) {
  p.write({ 'qanat.yaml': '' });
  await until(async () => (await schedulesOf(p)).length === 0);
}

test("a fleet fires each slot once, follows qanat.yaml, and leaves another project's schedules alone", async () => {
  const files = { ...PIPELINES, 'qanat.yaml': config(['{pipeline: note, schedule: 1s, overlap: allow}']) };
  const yearly = { ...PIPELINES, 'qanat.yaml': config(['{pipeline: note, schedule: "@yearly"}']) };
  const [one, other] = [await project(files), await project(yearly)];
  const two = await project(files, { taskQueue: one.taskQueue });
  const all = () => [...notes(one), ...notes(two)];
  await until(async () => all().length >= 3 && (await one.pollers()) === 2 && (await schedulesOf(other)).length);
  expect(all()[0]).toEqual({ kind: 'schedule', name: 'note', scheduled_at: expect.stringMatching(/^\d{4}-.*:\d\dZ$/) });
  const slots = all().map(({ scheduled_at }) => scheduled_at);
  expect(new Set(slots).size).toBe(slots.length);
  expect(await schedulesOf(one)).toHaveLength(1);

  await two.close();
  one.write({ 'qanat.yaml': config(['{pipeline: note, schedule: "30 4 13 * fri", timezone: Asia/Kolkata}']) });
  const changed = await until(async () =>
    (await schedulesOf(one)).find(({ spec }) => spec.timezone === 'Asia/Calcutta' || spec.timezone === 'Asia/Kolkata'),
  );
  const { triggers } = JSON.parse((await one.cli(['list', '--triggers', '--json'])).stdout).data;
  expect(triggers[0].next.map((time: string) => new Date(time))).toEqual(changed.info.nextActionTimes.slice(0, 3));

  await retire(one);
  expect(await schedulesOf(other)).toHaveLength(1);
  await retire(other);
});

test('a slot is skipped while the last run is open, unless overlap is allowed', async () => {
  const p = await project({
    ...PIPELINES,
    'qanat.yaml': config(['{pipeline: waits, schedule: 1s}', '{pipeline: also, schedule: 1s, overlap: allow}']),
    'pipelines/also.yaml': PIPELINES['pipelines/waits.yaml']!.replace('waits', 'also'),
  });
  const open = async (name: string) =>
    (await p.qanat.runs({ status: 'waiting' })).filter(({ pipeline }) => pipeline === name);
  await until(async () => (await open('also')).length >= 3 && (await open('waits')).length);
  const [only, ...more] = await open('waits');
  expect(more).toEqual([]);
  await (await p.qanat.handle(only!.run_id)).answer('yes');
  await until(async () => (await open('waits')).some(({ run_id }) => run_id !== only!.run_id));
  await retire(p);
});

test('the embedded server stays up for a trigger, and the slots missed while it was down are one run', async () => {
  const port = await freePort();
  const rest = `idle_timeout: 0.2\nwebhooks: {listen: "127.0.0.1:${port}"}`;
  const triggers = [
    '{pipeline: note, schedule: 1s, overlap: allow}',
    '{pipeline: show, webhook: show, secret_env: HOOK}',
  ];
  const p = new EmbeddedProject({ ...PIPELINES, '.env': `HOOK="${SECRET}"`, 'qanat.yaml': config(triggers, rest) });
  expect((await p.cli(['up'])).code).toBe(0);
  expect((await post(port, 'show', '{}')).status).toBe(202);
  const connection = await Connection.connect({ address: p.status.server!.address });
  const event = { taskQueue: 'qanat', workflowId: 'unsealed', args: [{ type: 'Any' }] };
  const unsealed = new Client({ connection }).workflow.execute('event', event).finally(() => connection.close());
  await expect(unsealed).rejects.toMatchObject({ cause: { type: 'denied' } });
  await until(() => notes(p).length > 0);
  await p.cli(['down']);
  const downAt = Date.now();
  expect(await isListening(port)).toBe(false);
  await sleep(3500);

  const upAt = Date.now();
  await p.cli(['runs']);
  const slots = () => notes(p).map(({ scheduled_at }) => Date.parse(scheduled_at));
  await until(() => slots().filter((slot) => slot > upAt).length >= 2);
  expect(slots().filter((slot) => slot > downAt && slot <= upAt).length).toBeLessThanOrEqual(1);

  p.write({ 'qanat.yaml': config([], rest) });
  await until(() => !p.status.worker && !p.status.server);
});

test.each(['BUFFER_ALL', 'ALLOW_ALL'] as const)('a backfill with %s runs each of its slots, once', async (overlap) => {
  const p = await project({ ...PIPELINES, 'qanat.yaml': config(['{pipeline: note, schedule: "@yearly"}']) });
  const { scheduleId } = await until(async () => (await schedulesOf(p))[0]);
  const client = await p.temporal();
  const schedule = client.schedule.getHandle(scheduleId);
  const slots = [2020, 2021, 2022, 2023].map((year) => `${year}-01-01T00:00:00Z`);
  let started = 0;
  for (const count of [3, 4]) {
    await schedule.backfill({ start: new Date(slots[0]!), end: new Date(slots[count - 1]!), overlap });
    started += count;
    const { recentActions } = await until(async () => {
      const { info } = await schedule.describe();
      return info.recentActions.length === started ? info : undefined;
    });
    for (const { action } of recentActions) await client.workflow.result(action.workflow.workflowId);
    expect(
      notes(p)
        .map(({ scheduled_at }) => scheduled_at)
        .sort(),
    ).toEqual(slots.slice(0, count));
  }
  await retire(p);
});

test('a backfill runs the slots of a pause', async () => {
  const p = await project({ ...PIPELINES, 'qanat.yaml': config(['{pipeline: note, schedule: 2s, overlap: allow}']) });
  const { scheduleId } = await until(async () => (await schedulesOf(p))[0]);
  const schedule = (await p.temporal()).schedule.getHandle(scheduleId);
  await schedule.pause();
  const start = Math.ceil(Date.now() / 2000 + 1) * 2000;
  const missed = [start, start + 2000];
  await until(() => Date.now() > start + 6000);
  await schedule.unpause();
  await schedule.backfill({ start: new Date(start), end: new Date(start + 2000), overlap: 'BUFFER_ALL' });
  await until(() => missed.every((slot) => notes(p).some(({ scheduled_at }) => Date.parse(scheduled_at) === slot)));
  await retire(p);
});

test('with catch_up: all, every missed slot runs in order, and so does a backfill with no policy of its own', async () => {
  const p = await project({ ...PIPELINES, 'qanat.yaml': config(['{pipeline: note, schedule: 1s, catch_up: all}']) });
  await until(() => notes(p).length > 0);
  await p.killWorker();
  await sleep(3000);
  const upAt = Date.now();
  p.startWorker();
  const slots = () => notes(p).map(({ scheduled_at }) => Date.parse(scheduled_at));
  await until(() => slots().some((slot) => slot > upAt));
  const ran = slots();
  expect(ran).toEqual(ran.map((_, index) => ran[0]! + index * 1000));

  const { scheduleId } = await until(async () => (await schedulesOf(p))[0]);
  const past = [0, 1, 2].map((second) => Date.UTC(2020, 0, 1, 0, 0, second));
  await (await p.temporal()).schedule
    .getHandle(scheduleId)
    .backfill({ start: new Date(past[0]!), end: new Date(past[2]!) });
  await until(() => slots().includes(past[2]!));
  expect(slots().filter((slot) => slot < ran[0]!)).toEqual(past);
  await retire(p);
});
