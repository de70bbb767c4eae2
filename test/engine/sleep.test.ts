import { beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseDuration, parseTime } from '../../src/common/duration.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project();
});

const NOW = "shell: {command: 'node -p Date.now\\(\\)'}";
const sleeping = (run: any, count = 1) =>
  until(async () => {
    const { steps = [], active = [] } = (await run.progress()) ?? {};
    return [...steps, ...active].filter(({ kind, state }) => kind === 'sleep' && state === 'running').length === count;
  });
const timersOf = async (id: string) =>
  (await (await p.temporal()).workflow.getHandle(id).fetchHistory()).events!.filter(
    (event) => event.timerStartedEventAttributes,
  );

test('it waits at least as long as it says, and passes pipe on', async () => {
  const { data } = await p.run(
    pipeline(`  - ${NOW}
  - sleep: {for: 0.4, output: before}
  - ${NOW}`),
  );
  expect(data.output - data.named_stores.before).toBeGreaterThanOrEqual(400);
});

test('until waits for a time, and does not wait for one that has passed', async () => {
  const end = Date.now() + 1500;
  const steps = `  - sleep: {until: 2001-02-03T04:05:06+01:00}\n  - sleep: {until: !expr ctx.end}\n  - ${NOW}`;
  expect(await p.output(pipeline(steps), { end: new Date(end).toISOString() })).toBeGreaterThanOrEqual(end);
});

test('the items of a fan-out sleep side by side, and a cancel wakes them all', async () => {
  const run = await p.start(
    pipeline(`  - for_each:
      items: [1, 2, 3, 4, 5]
      max_parallel: 3
      on_error: abort
      do: {sleep: {for: 1d}}
      collect: {shell: {command: touch collected}}`),
  );
  await sleeping(run, 3);
  await run.cancel();
  expect((await run.result()).status).toBe('cancelled');
  expect(p.has('collected')).toBe(false);
  const sleeps = (await run.steps()).filter(({ kind }) => kind === 'sleep');
  expect(sleeps.map(({ state }) => state)).toEqual(['cancelled', 'cancelled', 'cancelled']);
});

test('the shorter sleep wins a join: any, and wins again in a retry, where neither has time left', async () => {
  const definition = pipeline(`  - graph:
      nodes:
        slow: {do: {sleep: {for: 3s}}}
        quick: {do: {sleep: {for: 100ms}}}
        first: {needs: [slow, quick], join: any, do: {shell: {command: "cat >> winners; echo >> winners"}}}
  - shell: {command: test -e fixed}`);
  const { data } = await p.run(definition);
  p.write({ fixed: '' });
  const retry = await p.qanat.retry(data.run_id);
  expect((await retry.result()).status).toBe('ok');
  expect(p.lines('winners')).toEqual(['{"quick":null}']);
  expect(await timersOf(retry.id)).toEqual([]);
});

test('a node with end cuts a sleep short', async () => {
  const steps = `  - graph:
      nodes:
        patience: {do: {sleep: {for: 1d}}}
        work: {do: {shell: {command: echo 7}}, end: true}`;
  expect(await p.output(pipeline(steps))).toBe(7);
});

test("it keeps its first deadline through the worker's death, a cancel and a retry", async () => {
  const run = await p.start(pipeline('  - sleep: {for: 1h}'));
  const [first] = await until(async () => ((await timersOf(run.id)).length > 0 ? timersOf(run.id) : undefined));
  await p.killWorker();
  p.startWorker();
  await run.cancel();
  await run.result();
  expect(await timersOf(run.id)).toHaveLength(1);

  const retry = await p.qanat.retry(run.id);
  const [second] = await until(async () => ((await timersOf(retry.id)).length > 0 ? timersOf(retry.id) : undefined));
  const msOf = ({ timerStartedEventAttributes: { startToFireTimeout: time } }: any) =>
    Number(time.seconds) * 1000 + (time.nanos ?? 0) / 1e6;
  expect(msOf(second)).toBeLessThan(msOf(first) - 100);
  await retry.cancel();
});

test("a pipeline's timeout ends a sleep", async () => {
  const { data } = await p.run(pipeline('  - sleep: {for: 1h}', 'timeout: 300ms'));
  expect(data.error).toMatchObject({ kind: 'timeout', step: 'steps[0]' });
});

test('a test does not wait', async () => {
  expect((await p.run({ definition: pipeline('  - sleep: {for: 1d}'), real: [] })).status).toBe('ok');
});

test.each([
  ['{}', "either 'for' or 'until'"],
  ['{for: 1s, until: 2001-01-01T00:00:00Z}', "either 'for' or 'until'"],
  ['{for: soon}', 'a duration such as'],
  ['{for: -5}', 'a duration such as'],
  ['{for: 99999d}', 'limit of 3660 days'],
  ['{until: 2030-01-01T09:00:00}', 'with its zone'],
  ['{until: 2030-02-30T09:00:00Z}', 'with its zone'],
  ['{until: 9999-01-01T00:00:00Z}', 'limit of 3660 days'],
])('sleep: %s is refused before anything runs', async (body, message) => {
  const { data } = await p.run(pipeline(`  - shell: {command: touch ran}\n  - sleep: ${body}`));
  expect(data.error).toMatchObject({ kind: 'invalid', message: expect.stringContaining(message) });
  expect(p.has('ran')).toBe(false);
});

test('a computed duration that is none fails its step', async () => {
  const { data } = await p.run(pipeline('  - sleep: {for: !expr ctx.wait}'), { wait: [1] });
  expect(data.error).toMatchObject({ kind: 'expression', message: expect.stringContaining('`for` must be') });
});

test('a compound duration is the sum of its parts, and a time is read as the moment that it names', () => {
  const part = fc.nat(500);
  fc.assert(
    fc.property(part, part, part, part, part, (d, h, m, s, ms) => {
      expect(parseDuration(`${d}d${h}h ${m}m${s}s${ms}ms`)).toBe((((d * 24 + h) * 60 + m) * 60 + s) * 1000 + ms);
    }),
    { seed: 11 },
  );
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 2e14 }), (ms) => parseTime(new Date(ms).toISOString()) === ms),
    { seed: 11 },
  );
  expect(['1h30', 'h', '1x', '', '1.h'].map(parseDuration)).toEqual(Array(5).fill(undefined));
});
