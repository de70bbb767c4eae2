import { beforeAll, expect, test } from '@jest/globals';
import type { Run } from '../../src/client/run.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project();
});

const emit = (type: string, n: number, key = 'k') => p.qanat.emit(type, { n }, { key, waitMs: 60_000 });
const waiting = (run: Run, step = 'steps[0]') =>
  until(async () => (await run.summary()).waits?.find((wait) => wait.step === step));
const resultOf = (run: Run): Promise<any> => run.result();

test.concurrent('an event wakes each run that waits for its type and key, and no other', async () => {
  const start = (id: number) => p.start(pipeline('  - wait: {event: Purged, key: !expr ctx.id}'), { id });
  const runs = await Promise.all([start(7), start(7), start(8)]);
  for (const run of runs) await waiting(run);
  expect((await p.cli(['status', runs[0].id])).stdout).toContain('waits for the event Purged with the key 7');
  expect((await (await p.temporal()).workflow.getHandle(runs[0].id).describe()).raw.pendingActivities).toEqual([]);
  const { stderr } = await p.cli(['emit', 'Purged', '--key', '7', '-i', 'zone=eu']);
  for (const run of runs.slice(0, 2)) {
    expect((await resultOf(run)).data.output).toEqual({ zone: 'eu' });
    expect(stderr).toContain(`Woke the run ${run.id}`);
  }
  await runs[2].cancel();
  expect((await resultOf(runs[2])).status).toBe('cancelled');
});

test.concurrent('events count from the start of the run, in order, one for each wait, also with a key that was used', async () => {
  await emit('Early', 0);
  const run = await p.start(
    pipeline(`  - wait: {event: Go, key: k}
  - wait: {event: Early, key: k, output: first}
  - for_each: {items: [1, 2], on_error: abort, do: {wait: {event: Early, key: k}}, collect: {transform: {value: pipe}}}
  - transform: {value: "[first.n, sort(map(pipe, event -> event.n))]"}`),
  );
  expect(await emit('Early', 1)).toMatchObject({ duplicate: true, woken: [] });
  await emit('Early', 2);
  await emit('Go', 0);
  await emit('Early', 3);
  expect((await resultOf(run)).data.output).toEqual([1, [2, 3]]);
});

test('a retry reuses an event, finds one that came too late, and with --from prefers a newer one', async () => {
  const steps =
    '  - wait: {event: Late, key: k, output: a}\n  - wait: {event: Late, key: k, timeout: 100ms, output: b}';
  const run = await p.start(pipeline(`${steps}\n  - transform: {value: "[a.n, b.n]"}`));
  await emit('Late', 1);
  expect((await resultOf(run)).data.error).toMatchObject({
    kind: 'timeout',
    step: 'steps[1]',
    message: expect.stringContaining('qanat emit Late --key k'),
  });
  await emit('Late', 2);
  const retry = async (from?: string) => (await resultOf(await p.qanat.retry(run.id, { from }))).data.output;
  expect(await retry()).toEqual([1, 2]);
  expect(await retry('b')).toEqual([1, 2]);
  await emit('Late', 3);
  expect(await retry('b')).toEqual([1, 3]);
});

test.concurrent('an event that is sent in time while no worker is up is not missed', async () => {
  const own = await project();
  const run = await own.start(pipeline('  - wait: {event: Down, timeout: 3s}'));
  await waiting(run);
  await own.killWorker();
  await own.qanat.emit('Down', { n: 1 }, { waitMs: 0 });
  const handle = (await own.temporal()).workflow.getHandle(run.id);
  await until(async () => (await handle.fetchHistory()).events!.some((event) => event.timerFiredEventAttributes));
  own.startWorker();
  expect((await resultOf(run)).data.output).toEqual({ n: 1 });
});

test.concurrent('a test has to stub a wait', async () => {
  const definition = pipeline('  - wait: {event: Never}');
  expect((await p.run({ definition, real: [] })).data.error.reason).toBe('unstubbed');
  expect(await p.output({ definition, real: [], stubs: [{ tool: 'wait', result: 5 }] })).toBe(5);
});

test.concurrent.each([
  ['{key: k}', "'event' is missing"],
  ["{event: ''}", '1 to 200 characters'],
  ['{event: E, key: [1]}', 'must be text'],
  ['{event: E, timeout: soon}', 'a duration such as'],
  ['{event: E, timeout: 99999d}', 'limit of 3660 days'],
])('wait: %s is refused before anything runs', async (body, message) => {
  const { data } = await p.run(pipeline(`  - shell: {command: touch ran}\n  - wait: ${body}`));
  expect(data.error).toMatchObject({ kind: 'invalid', message: expect.stringContaining(message) });
  expect(p.has('ran')).toBe(false);
});
