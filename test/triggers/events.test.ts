import { beforeAll, expect, test } from '@jest/globals';
import type { Run } from '../../src/client/run.ts';
import { project, type TestProject, until } from '../support/project.ts';
import { config, notes, PIPELINES, registered, resultOf } from './support.ts';

let p: TestProject;

beforeAll(async () => {
  p = await project({
    ...PIPELINES,
    ...registered('triage', '[{transform: {value: ctx.priority + 1}}]', 'inputs: {priority: {type: number}}'),
    ...registered('loop', '[{transform: {value: 1}}]'),
    ...registered(
      'alarm',
      `[{shell: {command: 'echo "$T" >> alarms', env: {T: !expr "str({on: run.trigger, end: ctx})"}}}]`,
    ),
    'pipelines/late.dot': `digraph late { slow [handler=shell, prompt="sleep 30", deadline_secs=0.1, deadline_action=escalate] }`,
    'qanat.yaml': config(
      [
        '{pipeline: triage, event: TicketAssigned, if: "ctx.priority > 2"}',
        '{pipeline: note, event: "any/type: قنات"}',
        '{pipeline: note, event: Guarded, as: reader, on_settle: drop}',
        '{pipeline: waits, event: Job, max_parallel_runs: 2}',
        '{pipeline: waits, event: Alone, max_parallel_runs: 1}',
        `{pipeline: alarm, event: RunFailed, if: "ctx.pipeline == 'broken' or ctx.pipeline == 'absent'"}`,
        '{pipeline: alarm, event: RunEscalated}',
        `{pipeline: loop, event: RunCompleted, if: "ctx.pipeline == 'loop'"}`,
      ],
      'identities: {reader: {tools: [file__read]}}',
    ),
  });
});

const emit = (type: string, payload = {}, key?: string) => p.qanat.emit(type, payload, { key, waitMs: 60_000 });
const alarms = () => p.lines('alarms').map((line) => JSON.parse(line));

test('a client with no qanat.yaml emits, and text takes the type that the pipeline declares', async () => {
  await emit('WorkerIsUp');
  const client = await project({}, { worker: false, taskQueue: p.taskQueue });
  const { code, stdout } = await client.cli(['emit', 'TicketAssigned', '-i', 'priority=3']);
  expect(code).toBe(0);
  expect((await resultOf(p, stdout.trim())).data.output).toBe(4);
  expect(await emit('TicketAssigned', { priority: 1 })).toMatchObject({ run_ids: [], failures: [], pending: false });
});

test('a condition that cannot be evaluated is an error of the command', async () => {
  const { code, stdout } = await p.cli(['emit', 'TicketAssigned', '--json']);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).data.error).toMatchObject({
    kind: 'expression',
    message: expect.stringMatching(/^qanat.yaml:3:/),
  });
});

test('events with one key are one event', async () => {
  const emitted = await Promise.all([1, 2, 3].map(() => emit('any/type: قنات', {}, 'k')));
  const [id] = emitted[0]!.run_ids;
  await resultOf(p, id!);
  emitted.push(await emit('any/type: قنات', {}, 'k'));
  expect(emitted.map(({ run_ids }) => run_ids)).toEqual([[id], [id], [id], [id]]);
  expect(emitted.filter(({ duplicate }) => !duplicate)).toHaveLength(1);
  expect(notes(p)).toEqual([{ kind: 'event', name: 'any/type: قنات', event: 'any/type: قنات' }]);
});

test("a run has no more rights than the trigger's identity", async () => {
  expect((await resultOf(p, (await emit('Guarded')).run_ids[0]!)).data.error.kind).toBe('denied');
});

test('a failure, a refusal and an escalation are each an event, once', async () => {
  const { data } = await p.run({ pipeline: 'broken' });
  await until(() => alarms().length === 1);
  await p.run({ pipeline: 'absent' });
  await until(() => alarms().length === 2);
  await p.run({ pipeline: 'late' });
  await until(() => alarms().length === 3);
  expect(alarms()).toMatchObject([
    { on: { event: 'RunFailed', depth: 1 }, end: { run_id: data.run_id, status: 'error', error: data.error } },
    { on: { event: 'RunFailed' }, end: { pipeline: 'absent', error: { kind: 'invalid' } } },
    { on: { event: 'RunEscalated' }, end: { pipeline: 'late' } },
  ]);
});

test('a chain of runs ends at its limit, and says so in the inbox', async () => {
  await p.run({ pipeline: 'loop' });
  const stopped = await until(async () => (await p.qanat.inbox()).find(({ data }: any) => data.error.kind === 'limit'));
  expect(JSON.stringify(stopped)).toContain('depth limit of 8');
  expect((await p.qanat.runs({ limit: 100 })).filter(({ pipeline }) => pipeline === 'loop')).toHaveLength(9);
});

test('excess runs wait in order, through a crash, and every way of ending gives a place back', async () => {
  const ids: string[] = [];
  for (let index = 0; index < 7; index++) ids.push(...(await emit('Job')).run_ids);
  const runs = await Promise.all(ids.map((id) => p.qanat.handle(id)));
  const active = async () =>
    (await Promise.all(runs.map((run) => run.summary()))).flatMap(({ status }, at) =>
      status === 'waiting' ? [at] : [],
    );
  const expectActive = async (...wanted: number[]) => {
    await until(async () => (await active()).includes(wanted[0]!) && (await active()).includes(wanted[1]!));
    expect(await active()).toEqual(wanted);
  };
  const terminate = async (at: number) => (await p.temporal()).workflow.getHandle(ids[at]!).terminate();

  await expectActive(0, 1);
  await runs[2]!.cancel();
  expect((await runs[2]!.result()).status).toBe('cancelled');
  await terminate(3);
  await runs[0]!.answer('yes');
  await expectActive(1, 4);
  await p.killWorker();
  p.startWorker();
  await terminate(1);
  await expectActive(4, 5);
  await runs[4]!.cancel();
  await expectActive(5, 6);

  // Watching the runs that hold a place does not keep a worker from leaving.
  p.worker.kill('SIGTERM');
  expect((await p.worker.finished).code).toBe(0);
});

test('an event that is emitted while no worker is up is kept', async () => {
  await p.killWorker();
  const options = { key: 'kept', waitMs: 0 };
  expect(await p.qanat.emit('TicketAssigned', { priority: 9 }, options)).toMatchObject({ pending: true, run_ids: [] });
  p.startWorker();
  const { run_ids } = await emit('TicketAssigned', {}, 'kept');
  expect((await resultOf(p, run_ids[0]!)).data.output).toBe(10);
});

test('a retry of a triggered run waits for its turn', async () => {
  const started = async () => p.qanat.handle((await emit('Alone')).run_ids[0]!);
  const isAsking = async (run: Run) => (await run.summary()).status === 'waiting';
  const first = await started();
  await until(() => isAsking(first));
  await first.cancel();
  await first.result();
  const second = await started();
  await until(() => isAsking(second));
  const retry = await p.qanat.retry(first.id);
  // A run that is launched later has asked by now, so the retry has had its chance.
  const later = await p.start({ pipeline: 'waits' });
  await until(() => isAsking(later));
  expect(await isAsking(retry)).toBe(false);
  await second.answer('yes');
  await until(() => isAsking(retry));
  await Promise.all([retry.answer('yes'), later.answer('yes')]);
  expect((await retry.result()).status).toBe('ok');
});
