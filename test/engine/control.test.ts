import { spawnSync } from 'node:child_process';
import { readdirSync, rmSync } from 'node:fs';
import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({
    'pipelines/after.yaml': `pipeline: after\nsteps:\n  - shell: {command: !expr "'echo ' + ctx.status + ' ' + str(ctx.output) + ' >> log'"}`,
  });
});
beforeEach(() => {
  for (const name of readdirSync(p.root)) if (!['.qanat', 'pipelines'].includes(name)) rmSync(p.path(name));
});

const WAIT = 'until [ -e go ]; do sleep 0.05; done';
/** The command and all its children then hold a lock, which only their end releases. */
const LOCK = 'exec 9>> lock; flock -s 9';
const isAnyAlive = () => spawnSync('flock', ['--nonblock', p.path('lock'), 'true']).status !== 0;
const CLEAN_UP = `finally:\n  - shell: {command: !expr "'echo clean-up ' + get(error, 'kind', 'none') + ' >> log'"}`;
const nested = (command: string) => `  - parallel:
      branches:
        only:
          for_each:
            items: [1, 2, 3, 4]
            max_parallel: 2
            on_error: continue
            do:
              steps:
                - shell: {command: "${command}"}
                - shell: {command: echo next >> log}
            collect: {shell: {command: echo collect >> log}}
      collect: {transform: {value: pipe}}`;

test('a cancel lets the steps in flight end, begins no other in any child, and runs `finally`', async () => {
  const run = await p.start(pipeline(nested(`echo began >> log; ${WAIT}; echo ended >> log`), CLEAN_UP));
  await until(() => p.lines('log').length === 2);
  await run.cancel();
  const inner = (await p.temporal()).workflow.getHandle(`${run.id}/1/1`);
  await until(async () =>
    (await inner.fetchHistory()).events?.some((event) => event.workflowExecutionSignaledEventAttributes),
  );
  p.write({ go: '' });
  expect((await run.result()).status).toBe('cancelled');
  expect(p.lines('log')).toEqual(['began', 'began', 'ended', 'ended', 'clean-up cancelled']);
  expect((await (await p.temporal()).workflow.getHandle(run.id).describe()).status.name).toBe('CANCELLED');
});

test('cancelling now ends whole process trees, also those that ignore SIGTERM or have left the session', async () => {
  const stubborn = `${LOCK}; (trap '' TERM; echo began >> log; ${WAIT}) & setsid sh -c 'echo began >> log; ${WAIT}' & wait`;
  const run = await p.start(pipeline(nested(stubborn), CLEAN_UP));
  await until(() => p.lines('log').length === 4);
  expect(isAnyAlive()).toBe(true);
  await run.cancel({ now: true });
  expect((await run.result()).status).toBe('cancelled');
  await until(() => !isAnyAlive());
  expect(p.lines('log')).toEqual(['began', 'began', 'began', 'began', 'clean-up cancelled']);
});

test("a run's timeout kills what is running, is not swallowed by `continue`, and runs `finally`", async () => {
  // No file can hold a timer back, so the timeout grows until it finds both commands running.
  for (let seconds = 1; p.lines('log').length < 3; seconds *= 2) {
    p.write({ log: '' });
    const { data } = await p.run(
      pipeline(nested(`${LOCK}; echo began >> log; ${WAIT}`), `timeout: ${seconds}\n${CLEAN_UP}`),
    );
    expect(data.error).toMatchObject({ kind: 'timeout', message: expect.stringContaining(`timeout of ${seconds} s`) });
  }
  await until(() => !isAnyAlive());
  expect(p.lines('log')).toEqual(['began', 'began', 'clean-up timeout']);
});

test('`finally` sees no error after a success, and its own failure hides no other', async () => {
  expect(await p.output(pipeline('  - transform: {value: "5"}', CLEAN_UP))).toBe(5);
  expect(p.lines('log')).toEqual(['clean-up none']);
  const { data } = await p.run(
    pipeline('  - fail: {message: "first {pipe}"}', 'finally:\n  - shell: {command: exit 3}'),
  );
  expect(data.error).toMatchObject({
    kind: 'rejected',
    step: 'steps[0]',
    message: expect.stringMatching(/^first null\nThen finally\[0\]/),
  });
});

test('a failed item lets its siblings in flight end, and no more begin', async () => {
  const run = await p.start(
    pipeline(`  - for_each:
      items: ["touch began; ${WAIT}; echo ended >> log", "until [ -e began ]; do sleep 0.05; done; exit 1", "echo late >> log"]
      max_parallel: 2
      on_error: abort
      do: {shell: {command: sh, stdin: !expr item}}
      collect: {transform: {value: pipe}}`),
  );
  // The first item ends only once the failure of the second is in the history.
  await until(async () => {
    for await (const { fault } of run.outcomes()) if (fault) return true;
    return false;
  });
  p.write({ go: '' });
  const { data } = (await run.result()) as any;
  expect(data.error).toMatchObject({ kind: 'shell', step: 'steps[0].do[1]', line: 8, code: 1 });
  expect(p.lines('log')).toEqual(['ended']);
});

test('a follow-on pipeline starts once, with the result of the run', async () => {
  const { data } = await p.run({ definition: pipeline('  - transform: {value: "6 * 7"}'), on_settle: 'after' });
  expect((await (await p.qanat.handle(`${data.run_id}-then`)).result()).status).toBe('ok');
  expect(p.lines('log')).toEqual(['ok 42']);
  const refused = await p.run({ definition: pipeline('  - transform: {value: "1"}'), on_settle: 'aftr' });
  expect(refused.data.error).toMatchObject({
    kind: 'invalid',
    message: expect.stringContaining("Did you mean 'after'?"),
  });
});

test.each([[undefined], ['text'], [{}], [{ pipeline: 'after', input: [1] }], [{ pipeline: 'after', colour: 1 }]])(
  'the order %j from a plain Temporal client fails as invalid',
  async (order) => {
    const start = (await p.temporal()).workflow.execute('runPipeline', {
      taskQueue: p.taskQueue,
      workflowId: crypto.randomUUID(),
      args: [order],
    });
    await expect(start).rejects.toMatchObject({ cause: { type: 'invalid' } });
  },
);

test("the Web UI's details name the running step of a run, and the progress of its child", async () => {
  const each = `  - for_each: {items: [1, 2], on_error: abort, do: {shell: {if: item == 2, command: "touch began; ${WAIT}"}}, collect: {transform: {value: pipe}}}`;
  const run = await p.start(pipeline(each));
  await until(() => p.has('began'));
  const details = async (id: string) =>
    (await (await p.temporal()).workflow.getHandle(id).query<any>('__temporal_workflow_metadata')).currentDetails;
  expect(await details(run.id)).toBe(
    'Pipeline `main`\n\nRunning:\n- `steps[0]` for_each: 0 of 2, not counting open children\n\n1 child workflow: 1 open, 0 closed',
  );
  expect(await details(`${run.id}/1`)).toBe('`steps[0]`: 1 done here');
  p.write({ go: '' });
  await run.result();
});
